//! `--sandbox`, against fakes of the services.

use rustix::process::Signal;
use serde_json::json;
use zeitlich_tests::on_temporal;

use super::process::{Launch, eventually};
use super::scene::{AGENTS, CODER, Scene, results};
use super::serve::{MODEL, client, serve};
use super::steps::{bash, call, then_done};
use crate::hosted::fakes::{Cloud, Fault, KEY, Service, Status};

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
    subject
        .command(&["fork", "r", &more, "--turn", "0"])
        .exits(2)
        .says(&["no checkpoint", "inexact"]);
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

#[tokio::test]
#[ignore = "needs bubblewrap and Node.js"]
async fn a_server_starts_its_runs_at_the_service() {
    let subject = Subject::new(Service::E2b, "e2b:python", Status::Paused);
    let launch = || {
        let launch = serve(&subject.scene, &["--sandbox", &subject.flag]).args(&MODEL);
        subject.with_keys(launch)
    };
    launch().env("E2B_API_KEY", "").exits(1).says(&["E2B_API_KEY"]);
    launch().args(&["--shell", "host"]).exits(2).says(&["on this machine"]);

    let server = launch().start();
    let (api, prompt) = (client(&server), then_done([bash("echo line >>log")]));
    let first = api.post("runs?wait=true", json!({"prompt": prompt})).await.ok();
    let next = json!({"thread_id": first["thread_id"], "prompt": prompt});
    assert_eq!(api.post("runs?wait=true", next).await.ok()["status"], "completed");
    assert_eq!(subject.cloud.files("log"), ["line\nline\n"]);
    assert_eq!(subject.cloud.statuses(), [Status::Paused]);
    let id = subject.command(&["kept", "--json"]).exits(0).json()[0]["kept"]["sandbox_id"].take();
    assert_eq!(subject.cloud.spec(&id.as_str().unwrap().into())["templateID"], "python");
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn a_cancel_says_why_its_clean_up_waits() {
    let subject = Subject::new(Service::E2b, "e2b", Status::Paused);
    let running = subject.run("r", &then_done([bash("touch begun; sleep 60")])).start();
    eventually(|| !subject.cloud.files("begun").is_empty());
    drop(running);
    // As many as the provider tries by itself.
    subject.cloud.inject("pause", 4, Fault::Refuse(503, ""));
    subject.command(&["cancel", "r"]).exits(0).says(&["trying again", "answered 503"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn what_is_kept_at_a_service_is_listed_and_removed() {
    let runtime = format!("bedrock-runtime:{}", crate::hosted::fakes::ARN);
    let subjects = [
        (Service::E2b, "e2b", Status::Paused, Status::Gone),
        (Service::Daytona, "daytona", Status::Running, Status::Gone),
        (Service::Bedrock, &runtime, Status::Stopped, Status::Stopped),
    ];
    let built = subjects.into_iter().filter(|it| cfg!(feature = "bedrock") || it.1 != runtime);
    for (service, flag, left, destroyed) in built {
        let subject = Subject::new(service, flag, left);
        for run in ["one", "two"] {
            subject.run(run, &then_done([bash("touch mine")])).exits(0);
        }
        // Listing takes no key.
        let listed = subject.scene.done(&["kept", "--json"]).json();
        let id = listed[0]["kept"]["sandbox_id"].as_str().unwrap();
        subject.scene.done(&["kept"]).prints(&[listed[0]["id"].as_str().unwrap(), "sandbox", id]);
        assert_eq!(subject.cloud.statuses(), [left; 2]);

        subject.command(&["remove", id]).exits(2).says(&["force the removal"]);
        subject.cloud.inject("", 1, Fault::Refuse(403, ""));
        subject.command(&["remove", id, "--force"]).exits(1).says(&["answered 403"]);
        subject.command(&["remove", id, "--force"]).exits(0).prints(&["deleted sandbox"]);
        let thread = listed[1]["thread_id"].as_str().unwrap();
        subject.command(&["delete", thread]).exits(0).prints(&["deleted sandbox"]);
        subject.scene.done(&["kept"]).says(&["nothing is kept"]);
        assert_eq!(subject.cloud.statuses(), [destroyed; 2]);
        assert!(
            destroyed == Status::Gone
                || subject.cloud.files("/mnt/workspace/SESSION/files/mine").is_empty()
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn what_another_key_made_leaves_the_list_only_when_it_is_forgotten() {
    let subject = Subject::new(Service::E2b, "e2b", Status::Paused);
    subject.run("r", &then_done([bash("true")])).exits(0);
    let listed = subject.scene.done(&["kept", "--json"]).json();
    let id = listed[0]["id"].as_str().unwrap();
    let stranger = subject.command(&["remove", id, "--force"]);
    let stranger = stranger.env("E2B_API_KEY", crate::hosted::fakes::OTHER_TEAMS_KEY);
    stranger.exits(1).says(&["another key", "--forget"]);
    subject.scene.done(&["remove", id, "--forget"]).prints(&["forgot sandbox"]);
    subject.scene.done(&["kept"]).says(&["nothing is kept"]);
    assert_eq!(subject.cloud.statuses(), [Status::Paused]);
}

#[cfg(feature = "bedrock")]
#[test]
fn what_aws_lacks_is_named_before_any_request() {
    let (scene, cloud) = (Scene::offline(CODER).embedded(), Cloud::start(Service::Bedrock));
    let runtime = format!("bedrock-runtime:{}", crate::hosted::fakes::ARN);
    let lacks: [(&[&str], _); 2] = [
        (&["AWS_REGION"], "needs a region; set AWS_REGION"),
        (&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "found no AWS credentials"),
    ];
    for (number, flag) in ["bedrock-code-interpreter", &runtime].into_iter().enumerate() {
        for (unset, says) in lacks {
            let run = scene.run(&format!("{number}{}", unset[0]), "hi").args(&["--sandbox", flag]);
            let set = cloud.variables().into_iter().filter(|(name, _)| !unset.contains(name));
            set.fold(run, |run, (name, value)| run.env(name, value)).exits(1).says(&[says]);
        }
    }
    assert_eq!(cloud.count(""), 0);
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
        if cfg!(feature = "bedrock") { "ARN[,MOUNT]" } else { "--features cli,bedrock-runtime" };
    run(&["bedrock-runtime"]).exits(2).says(&[lack]);
    run(&["e2b"]).env("E2B_API_URL", &scene.url()).exits(1).says(&["E2B_API_KEY"]);
    scene.command(&["show", "r"]).exits(1).says(&["no run"]);
    scene.done(&["describe"]).prints(&[
        "provider e2b",
        "provider daytona",
        "e2bE2bCoderForkSandbox",
    ]);
    let own = Scene::offline(AGENTS).embedded();
    own.run("r", "hi").args(&["--sandbox", "e2b"]).exits(2).says(&["built-in coding agent"]);
}
