//! What a turn, a lost worker and a cancel cost on Temporal, with real processes and default limits.
//!
//! `docs/benchmarks.md` has the command and the figures.

#[path = "../tests/e2e/cli"]
#[expect(dead_code, reason = "the tests of the command line use the rest")]
mod cli {
    pub mod process;
    pub mod scene;
    pub mod steps;
    pub mod temporal;
    pub mod workers;
}

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cli::process::eventually;
use cli::scene::{AGENTS, Scene, results};
use cli::steps::{bash, call, slow_charge, then_done};
use serde_json::{Value, json};

const SAMPLES: usize = 5;

fn main() {
    println!("profile: {}", if cfg!(debug_assertions) { "dev" } else { "release" });
    history("small", 0, 3);
    history("large", 3_000_000, 200_000);
    seconds("SIGKILL in a tool, until the run goes on", |_| kill_in_a_tool());
    seconds("SIGKILL at a random instant, until the run goes on", kill_at_random);
    seconds("cancel, until the command has ended", cancel);
    let mut times: Vec<_> = (0..SAMPLES).map(|_| run(50, 0, 3).1).collect();
    times.sort();
    println!("a run of 50 turns: {:.0?} a turn", times[SAMPLES / 2] / 50);
    let (_, time) = run(2000, 0, 3);
    println!("a run of 2,000 turns: ends after {time:.0?}, {:.0?} a turn", time / 2000);
}

fn charges(turns: u32, item: &str) -> String {
    let mut step = call("charge", json!({"item": item}));
    step["repeat"] = json!(turns);
    then_done([step])
}

/// Runs one-tool turns, and then an answer, in one `run` command.
fn run(turns: u32, prompt_bytes: usize, item_bytes: usize) -> (Scene, Duration) {
    let (scene, item) = (Scene::new(AGENTS).temporal(), "i".repeat(item_bytes));
    let prompt = "p".repeat(prompt_bytes) + &charges(turns, &item);
    let flags = ["--agent", "Clerk", "--max-turns", &(turns + 1).to_string()];
    let (launch, began) = (scene.run("r", "-").args(&flags).stdin(prompt), Instant::now());
    let mut running = launch.start();
    while !running.has_ended() {
        sleep(Duration::from_millis(10));
    }
    let time = began.elapsed();
    assert_eq!(running.exits(0).stdout, "done\n");
    assert_eq!(scene.read("ledger").lines().count(), turns as usize);
    assert_eq!(scene.requests(), u64::from(turns) + 1);
    (scene, time)
}

/// The difference between a run of 12 turns and one of 2, which leaves out the start and the end.
fn history(name: &str, prompt_bytes: usize, item_bytes: usize) {
    let [short, long] = [2, 12].map(|turns| run(turns, prompt_bytes, item_bytes).0);
    let [events, bytes] = ["historyLength", "historySizeBytes"].map(|field| {
        let read = |scene: &Scene| -> f64 {
            let described: Value =
                serde_json::from_str(&scene.workflow("describe", "r", &["-o", "json"])).unwrap();
            described["workflowExecutionInfo"][field].as_str().unwrap().parse().unwrap()
        };
        (read(&long) - read(&short)) / 10.0
    });
    let thread = long.service().last_request()["messages"].to_string().len() / 1000;
    let result = results(&long.show("r"))[0].len();
    println!(
        "{name} (a thread of {thread} KB, results of {result} bytes): \
         {events:.1} events and {bytes:.0} bytes a turn"
    );
}

fn seconds(name: &str, sample: impl Fn(Duration) -> Duration) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut times = [(); SAMPLES].map(|()| sample(Duration::from_millis(random.u64(..1000))));
    times.sort();
    println!("{name}: median {:.2?}, longest {:.2?}", times[SAMPLES / 2], times[SAMPLES - 1]);
}

fn time_until(happened: impl FnMut() -> bool) -> Duration {
    let began = Instant::now();
    eventually(happened);
    began.elapsed()
}

fn kill_in_a_tool() -> Duration {
    let scene = Scene::new(AGENTS).temporal();
    let first = scene.worker().works();
    scene.start_plainly("r", "Clerk", then_done([slow_charge("tea")]));
    scene.wait_for("ledger", "tea\n");
    let _second = scene.worker().works();
    drop(first);
    time_until(|| scene.requests() == 2)
}

/// Until two more tools have run, since one may have been under way on the other worker.
fn kill_at_random(delay: Duration) -> Duration {
    let scene = Scene::new(AGENTS).temporal();
    let charged = || scene.read("ledger").lines().count();
    let first = scene.worker().works();
    scene.start_plainly("r", "Clerk", json!({"prompt": charges(500, "tea"), "max_turns": 501}));
    eventually(|| charged() > 0);
    let _second = scene.worker().works();
    sleep(delay);
    drop(first);
    let before = charged();
    time_until(|| charged() >= before + 2)
}

fn cancel(delay: Duration) -> Duration {
    let scene = Scene::new(AGENTS).temporal();
    let _worker = scene.worker().works();
    let command = format!("echo $$ > '{}'; exec sleep 600", scene.path("id").display());
    scene.start_plainly("r", "Builder", then_done([bash(&command)]));
    eventually(|| scene.read("id").ends_with('\n'));
    sleep(delay);
    let process = Path::new("/proc").join(scene.read("id").trim());
    assert!(process.exists());
    let cancel = scene.command(&["cancel", "r"]).start();
    let time = time_until(|| !process.exists());
    cancel.exits(0);
    assert!(scene.files("local").is_empty());
    time
}
