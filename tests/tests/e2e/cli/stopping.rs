//! Signals and `cancel`.

use rustix::process::Signal;
use serde_json::json;
use zeitlich_tests::on_temporal;

use super::process::{Running, assert_has, eventually};
use super::scene::{AGENTS, CODER, Scene, results};
use super::steps::{bash, slow_charge, then_done};

/// A run in the middle of a command that has a child of its own.
fn in_a_command(scene: &Scene, flags: &[&str]) -> Running {
    let started = scene.path("project/started");
    let command = format!("sleep 600 & printf yes > '{}'; wait", started.display());
    let running =
        scene.run("r", &then_done([bash(&command)])).args(flags).args(&["--json"]).start();
    scene.wait_for("project/started", "yes");
    eventually(|| scene.processes() >= 3);
    running
}

#[track_caller]
fn assert_cleaned_up(scene: &Scene) {
    eventually(|| scene.processes() == 0);
    assert!(scene.files("local").is_empty());
    let shown = scene.show("r");
    assert_eq!(shown["status"], "cancelled");
    assert_has(&results(&shown)[0], &["!", "unknown"]);
    scene.done(&["resume"]).says(&["no run is interrupted"]);
    assert_eq!(scene.requests(), 1);

    scene.done(&["run", &then_done([]), "--thread", shown["thread_id"].as_str().unwrap()]);
    scene.service().assert_nothing_refused();
}

fn ctrl_c_cleans_up(scene: &Scene, flags: &[&str]) {
    let running = in_a_command(scene, flags);
    running.signal(Signal::INT);
    assert_eq!(running.exits(130).says(&["cancelling"]).json()["exit_reason"], "cancelled");
    assert_cleaned_up(scene);
}

#[test]
#[ignore = "needs Node.js"]
fn ctrl_c_ends_the_command_and_destroys_the_sandbox() {
    ctrl_c_cleans_up(&Scene::new(AGENTS), &["--agent", "Builder"]);
}

#[test]
#[ignore = "needs bubblewrap and Node.js"]
fn ctrl_c_ends_an_isolated_command() {
    ctrl_c_cleans_up(&Scene::new(CODER), &["--workspace", "project"]);
}

#[test]
#[ignore = "needs Node.js"]
fn cancel_reaches_another_process_and_needs_no_key() {
    let scene = Scene::new(AGENTS);
    let running = in_a_command(&scene, &["--agent", "Builder"]);
    assert_eq!(scene.show("r")["status"], "running");
    // On Temporal it joins in, and on the embedded engine it is refused.
    let (status, words) = match on_temporal() {
        true => (130, ["run r on thread", "run r was cancelled"]),
        false => (1, ["being worked on", "cancel it"]),
    };
    let resume = scene.command(&["resume", "r"]).start();
    resume.wait_until_it_says(words[0]);
    let cancel = scene.command(&["cancel", "r", "--json"]).env("ANTHROPIC_API_KEY", "");
    assert_eq!(cancel.exits(0).json()["exit_reason"], "cancelled");
    running.exits(130);
    resume.exits(status).says(&words);
    assert_cleaned_up(&scene);
}

#[test]
#[ignore = "needs Node.js"]
fn cancel_cleans_up_after_a_process_that_is_gone() {
    let scene = Scene::new(AGENTS);
    drop(in_a_command(&scene, &["--agent", "Builder"]));
    assert!(!scene.files("local").is_empty());
    let cancel = scene.command(&["cancel", "r"]).env("ANTHROPIC_API_KEY", "");
    cancel.exits(0).says(&["run r was cancelled"]);
    assert_cleaned_up(&scene);
}

#[test]
fn cancel_leaves_a_run_that_has_ended_as_it_is() {
    let scene = Scene::offline(AGENTS);
    scene.done(&["run", "hi", "--id", "r", "--agent", "Clerk"]);
    scene.done(&["cancel", "r"]).says(&["run r completed"]);
}

#[test]
#[ignore = "needs Node.js"]
fn sigterm_ends_resume_also_after_its_first_run() {
    let scene = Scene::new(AGENTS);
    let refused = json!({"fail": [401], "calls": slow_charge("tea")["calls"]});
    for (id, second) in [("first", json!({"fail": [401], "text": "ok"})), ("second", refused)] {
        let prompt = then_done([bash("true"), second]);
        scene.run(id, &prompt).args(&["--agent", "Clerk"]).exits(5);
    }
    let mut resume = scene.command(&["resume"]).start();
    resume.wait_until_it_says("run second on thread");
    scene.wait_for("ledger", "tea\n");
    resume.signal(Signal::TERM);
    eventually(|| resume.has_ended());
    assert_eq!(resume.stdout(), "ok\n");
}
