//! Two processes that want the same run or the same thread.

use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::process::{Running, assert_has, eventually};
use super::scene::{AGENTS, CODER, Scene, messages, results};
use super::steps::{bash, call, slow_charge, then_done};

/// Two processes on one run, of which the first is in the middle of the tool.
fn workers(scene: &Scene) -> [Running; 2] {
    let run = || scene.run("r", &then_done([slow_charge("tea")])).args(&["--agent", "Clerk"]);
    let first = run().args(&["--lease", "2s"]).start();
    scene.wait_for("ledger", "tea\n");
    let second = run().start();
    second.wait_until_it_says("run r");
    [first, second]
}

#[test]
#[ignore = "needs Node.js"]
fn a_tool_that_is_silent_past_the_lease_is_not_taken_for_dead() {
    let scene = Scene::new(AGENTS);
    let workers = workers(&scene);
    thread::sleep(Duration::from_secs(5));
    scene.write("gate", "");
    for worker in workers {
        assert_eq!(worker.exits(0).stdout, "done\n");
    }
    assert_eq!(results(&scene.show("r")), ["charged tea"]);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("tea\n", 2));
}

#[test]
#[ignore = "needs Node.js"]
fn a_process_that_was_frozen_past_its_lease_writes_nothing_more() {
    let scene = Scene::new(AGENTS);
    let [frozen, second] = workers(&scene);
    frozen.signal(Signal::STOP);
    second.exits(0);
    let before = scene.show("r");
    assert_has(&results(&before).concat(), &["outcome is unknown"]);

    scene.write("gate", "");
    frozen.signal(Signal::CONT);
    assert_eq!(frozen.exits(0).stdout, "done\n");
    assert_eq!(scene.show("r"), before);
    assert_eq!((scene.read("ledger").as_str(), scene.requests()), ("tea\n", 2));
}

#[test]
#[ignore = "needs Node.js"]
fn a_process_that_wakes_after_a_take_over_ends_its_command_and_its_job() {
    let scene = Scene::new(CODER).embedded();
    let endless = |name| format!("echo $$ > {name}; exec sleep 600");
    let job = call("Bash", json!({"command": endless("job"), "background": true}));
    let steps = then_done([job, bash(&endless("command")), bash(&endless("next"))]);
    let run = || scene.run("r", &steps).args(&["--workspace", "project", "--shell", "host"]);
    let process = |name| {
        let id = || scene.read(format!("project/{name}"));
        eventually(|| id().ends_with('\n'));
        format!("/proc/{}/cwd", id().trim())
    };
    let frozen = run().args(&["--lease", "500ms"]).start();
    let its_own = ["job", "command"].map(process);
    frozen.signal(Signal::STOP);
    let _second = run().start();
    let seconds = process("next");

    assert!(its_own.iter().all(|it| std::fs::exists(it).unwrap()));
    frozen.signal(Signal::CONT);
    eventually(|| its_own.iter().all(|it| std::fs::read_link(it).is_err()));
    assert!(std::fs::exists(seconds).unwrap());
}

#[test]
#[ignore = "needs Node.js"]
fn of_two_runs_on_one_thread_one_is_refused() {
    let scene = Scene::new(AGENTS);
    let first = scene.run("first", &then_done([])).args(&["--agent", "Clerk", "--json"]);
    let first = first.exits(0).json();
    let thread = ["--thread", first["thread_id"].as_str().unwrap()];
    let start = |id| (id, scene.run(id, &then_done([slow_charge(id)])).args(&thread).start());
    let mut runs = ["a", "b"].map(start);
    eventually(|| {
        runs.reverse();
        runs[0].1.has_ended()
    });
    let [(_, refused), (id, accepted)] = runs;
    refused.exits(1).says(&[&format!("belongs to the run `{id}`"), "wait for that"]);
    scene.write("gate", "");
    accepted.exits(0);

    assert_eq!(scene.read("ledger"), format!("{id}\n"));
    assert_eq!(messages(&scene.show(id)).len(), 4);
    assert_eq!(scene.service().last_request()["messages"].as_array().unwrap().len(), 5);
    scene.service().assert_nothing_refused();
}

#[test]
fn processes_that_start_together_on_an_empty_store_all_succeed() {
    let scene = Scene::offline(AGENTS);
    let ids = ["a", "b", "c", "same", "same", "same"];
    for run in ids.map(|id| scene.command(&["run", "hi", "--agent", "Clerk", "--id", id]).start()) {
        run.exits(0);
    }
    assert_eq!(scene.done(&["runs", "--json"]).json().as_array().unwrap().len(), 4);
}
