//! `run --queue`, and `worker` on the embedded engine.

use serde_json::json;

use super::process::{assert_has, eventually};
use super::scene::{AGENTS, Scene};
use super::steps::{call, slow_charge, then_done};

const QUEUE: [&str; 4] = ["--agent", "Clerk", "--queue", "--json"];

#[test]
#[ignore = "needs Node.js"]
fn a_worker_takes_queued_runs_within_its_limit() {
    let scene = Scene::new(AGENTS).embedded();
    for id in ["a", "b"] {
        let queued = scene.run(id, &then_done([slow_charge("tea")])).args(&QUEUE).exits(0);
        assert_eq!(queued.json()["status"], "queued");
    }
    let _worker = scene.worker().args(&["--runs-per-process", "1"]).works();
    scene.wait_for("ledger", "tea\n");
    scene.done(&["runs"]).prints(&["queued", "running"]);
    scene.write("gate", "");
    for id in ["a", "b"] {
        assert_eq!(scene.at_rest(id)["exit_reason"], "completed");
    }
    assert_eq!(scene.read("ledger"), "tea\ntea\n");
}

#[test]
#[ignore = "needs Node.js"]
fn a_run_that_kills_each_worker_is_stalled_with_that_reason() {
    let scene = Scene::new(AGENTS).embedded();
    let fatal = (0..20).map(|_| call("charge", json!({"item": "poison"})));
    scene.run("r", &then_done(fatal)).args(&QUEUE).exits(0);
    let (mut worker, mut deaths) = (scene.worker().start(), 0);
    eventually(|| {
        if worker.has_ended() {
            (worker, deaths) = (scene.worker().start(), deaths + 1);
        }
        scene.show("r")["status"] == "stalled"
    });
    let error = &scene.show("r")["error"];
    assert_has(&error.to_string(), &["crashes", "6 processes in a row have died"]);
    assert_eq!((deaths, scene.read("ledger").lines().count()), (6, 6));
    scene.command(&["resume", "r"]).exits(137);
}
