//! `--sandbox`, against fakes of the services.

use rustix::process::Signal;
use serde_json::json;
use zeitlich_tests::on_temporal;

use super::process::{Launch, eventually};
use super::scene::{AGENTS, CODER, Scene, results};
use super::steps::{bash, call, then_done};
use crate::hosted::fakes::{Cloud, KEY, Service, Status};

struct Subject {
    scene: Scene,
    cloud: Cloud,
    flag: String,
    /// What a run leaves its sandbox as.
    left: Status,
}

impl Subject {
    fn new(service: Service, flag: &str, left: Status) -> Self {
        Self { scene: Scene::new(CODER), cloud: Cloud::start(service), flag: flag.to_owned(), left }
    }

    fn with_keys(&self, launch: Launch) -> Launch {
        let launch = launch.args(if on_temporal() { &["--lease", "2s"] } else { &[] });
        self.cloud.variables().into_iter().fold(launch, |it, (name, value)| it.env(name, value))
    }

    fn run(&self, id: &str, prompt: &str) -> Launch {
        self.with_keys(self.scene.run(id, prompt).args(&["--sandbox", &self.flag]))
    }

    fn command(&self, args: &[&str]) -> Launch {
        self.with_keys(self.scene.command(args))
    }

    /// SIGKILL after seeded numbers of requests to the service, from the first to the last.
    fn survives_kills(&self, seed: u64) {
        let prompt = then_done([
            bash("echo a >>log"),
            bash("echo b >>log"),
            call("FileRead", json!({"path": "log"})),
        ]);
        self.run("whole", &prompt).exits(0);
        let (requests, mut random) = (self.cloud.count(""), fastrand::Rng::with_seed(seed));
        let kills = if on_temporal() { 1 } else { 4 };
        for kill in 0..kills {
            let (id, before) = (format!("k{kill}"), self.cloud.count(""));
            let instant = 1 + (kill * requests + random.usize(..requests)) / kills;
            let mut running = self.run(&id, &prompt).start();
            eventually(|| self.cloud.count("") >= before + instant || running.has_ended());
            drop(running);
            assert_eq!(self.command(&["resume", &id]).exits(0).stdout, "done\n");

            let all = results(&self.scene.show(&id));
            for (result, line) in all.iter().zip(["\ta", "\tb"]) {
                let least = usize::from(!result.contains("outcome is unknown"));
                assert!((least..=1).contains(&all[2].matches(line).count()), "{instant}: {all:?}");
            }
            assert_eq!(self.cloud.statuses(), vec![self.left; kill + 2], "{instant}");
        }
        assert!(!self.scene.stored("k0").contains(KEY));
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn kills_at_e2b() {
    Subject::new(Service::E2b, "e2b", Status::Paused).survives_kills(1);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn kills_at_daytona() {
    let subject = Subject::new(Service::Daytona, "daytona:python", Status::Running);
    subject.survives_kills(2);
    let made = subject.cloud.count("POST /sandboxes$");
    subject.command(&["fork", "whole", "again"]).exits(2).says(&["`daytona` cannot"]);
    assert_eq!(subject.cloud.count("POST /sandboxes$"), made);
    subject.cloud.advance(300);
    assert!(subject.cloud.statuses().iter().all(|status| *status == Status::Paused));
}

#[cfg(feature = "bedrock")]
#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn kills_at_bedrock() {
    let subject = Subject::new(Service::Bedrock, "bedrock-code-interpreter", Status::Gone);
    subject.survives_kills(3);
    subject.command(&["fork", "whole", &then_done([bash("test -e log")]), "--id", "f"]).exits(0);
    assert_eq!(results(&subject.scene.show("f")).pop().unwrap(), "exit code 1");
    let flag = format!("bedrock-runtime:{}", crate::hosted::fakes::ARN);
    Subject::new(Service::Bedrock, &flag, Status::Stopped).survives_kills(4);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_thread_and_its_forks_stay_at_their_service() {
    let subject = Subject::new(Service::E2b, "e2b:python", Status::Paused);
    let ended = subject.run("r", &then_done([bash("echo first >log")])).exits(0);
    assert!(!ended.says(&["at e2b, left paused"]).stderr.contains("files:"));
    let shown = subject.scene.show("r");
    let id = shown["kept"].to_string();
    assert!(shown["files"].is_null() && id.contains("e2b"), "{shown}");

    let more = then_done([bash("echo more >>log; cat log")]);
    subject.command(&["fork", "r", &more, "--turn", "1"]).exits(2).says(&["no checkpoints"]);
    subject.command(&["fork", "r", &more, "--id", "f"]).exits(0);
    let thread = shown["thread_id"].as_str().unwrap();
    subject.command(&["run", &more, "--thread", thread, "--id", "t"]).exits(0);
    for run in ["f", "t"] {
        assert!(results(&subject.scene.show(run)).pop().unwrap().contains("first\nmore\n<"));
    }
    assert_eq!(subject.cloud.statuses(), [Status::Paused; 2]);
    let moved = subject.command(&["run", &more, "--thread", thread, "--sandbox", "local"]);
    moved.exits(2).says(&["files are with the provider `e2b`"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn ctrl_c_ends_the_command_in_a_sandbox_that_is_kept() {
    let subject = Subject::new(Service::Daytona, "daytona", Status::Running);
    let running = subject.run("r", &then_done([bash("touch begun; sleep 600")])).start();
    eventually(|| !subject.cloud.files("begun").is_empty());
    running.signal(Signal::INT);
    running.exits(130).says(&["at daytona, left running"]);
    eventually(|| subject.cloud.processes() == 0);
}

#[cfg(feature = "temporal")]
#[test]
#[ignore = "needs bubblewrap, Node.js, Temporal and Redis"]
fn a_worker_takes_the_sandbox_from_the_run() {
    let subject = Subject::new(Service::E2b, "e2b", Status::Paused);
    let subject = Subject { scene: subject.scene.temporal(), ..subject };
    let question = call("AskUserQuestion", json!({"questions": [{"question": "Go on?"}]}));
    subject.run("r", &then_done([question, bash("echo worked >log")])).exits(3);
    let _worker = subject.command(&["worker"]).start();
    // Neither `show` nor `temporal` takes a step, so the clean-up is the worker's.
    subject.scene.workflow("cancel", "r", &[]);
    eventually(|| subject.scene.show("r")["status"] == "cancelled");
    assert_eq!(
        (subject.cloud.count("/pause"), subject.cloud.statuses()),
        (2, vec![Status::Paused])
    );
}

#[test]
fn a_wrong_choice_says_what_to_do() {
    let scene = Scene::offline(CODER).embedded();
    let run = |flags: &[&str]| scene.run("r", "hi").args(&["--sandbox"]).args(flags);
    run(&["modal"]).exits(2).says(&["choose among: local, e2b, daytona, bedrock-code"]);
    run(&["e2b", "--workspace", "project"]).exits(2).says(&["cannot be used with"]);
    run(&["e2b", "--copy", "project"]).exits(2).says(&["on this machine"]);
    run(&["e2b", "--shell", "host"]).exits(2).says(&["on this machine"]);
    let lack =
        if cfg!(feature = "bedrock") { "ARN[,MOUNT]" } else { "the feature `bedrock-runtime`" };
    run(&["bedrock-runtime"]).exits(2).says(&[lack]);
    run(&["e2b"]).env("E2B_API_URL", &scene.url()).exits(1).says(&["E2B_API_KEY"]);
    scene.done(&["describe"]).prints(&[
        "provider e2b",
        "provider daytona",
        "e2bE2bCoderForkSandbox",
    ]);
    let own = Scene::offline(AGENTS).embedded();
    own.run("r", "hi").args(&["--sandbox", "e2b"]).exits(2).says(&["built-in coding agent"]);
}
