//! A program's workflows behind `cli::main`.

use std::time::{Duration, Instant};

use serde_json::json;
use zeitlich_tests::on_temporal;

use super::process::{Launch, eventually};
use super::scene::{AGENTS, Scene};

fn command(scene: &Scene, args: &[&str]) -> Launch {
    scene.command(args).env("WITH_WORKFLOWS", "1")
}

#[test]
fn a_workflow_is_started_with_json_and_goes_on_with_a_signal() {
    let scene = Scene::offline(AGENTS);
    let run = |args: &[&str]| command(&scene, args);
    run(&["describe"]).exits(0).prints(&["workflow checkout"]);
    run(&["run", "7", "--agent", "checkout"]).exits(2).says(&["expected a string"]);
    run(&["run", "\"tea\"", "--agent", "checkout", "--id", "r"])
        .exits(3)
        .says(&["`signal r booked JSON`"]);
    run(&["signal", "r", "booked", "soon"]).exits(2).says(&["not JSON"]);
    run(&["signal", "r", "booked", "-1"]).exits(2).says(&["expected u64"]);
    run(&["signal", "r", "booked", "-"])
        .stdin("\u{feff}1\r\n")
        .exits(0)
        .prints(&["\"charged tea\""]);
    run(&["show", "r"]).exits(0).prints(&[
        "> charge: charge {",
        "> booked: flow.signal",
        "output\n  \"charged tea\"",
    ]);
    run(&["record", "r"]).exits(2).says(&["workflow"]);
    assert_eq!(scene.read("ledger"), "tea\n");
}

#[test]
fn a_long_sleep_and_a_later_start_end_the_command_and_can_be_cancelled() {
    let scene = Scene::offline(AGENTS);
    let run = |args: &[&str]| command(&scene, args);
    let start = |id| run(&["run", "\"tea\"", "--agent", "checkout", "--id", id]);
    start("late").args(&["--at", "2999-03-01 09:00"]).exits(2).says(&["offset"]);
    start("late")
        .args(&["--at", "2999-03-01T09:00:00+01:00"])
        .exits(3)
        .says(&["until 2999-03-01T08:00"]);
    start("r").args(&["--after", "1s"]).exits(3).says(&["waits for a signal"]);
    assert_eq!(
        run(&["signal", "r", "booked", "3600", "--json"]).exits(3).json()["exit_reason"],
        "sleeping"
    );
    for id in ["late", "r"] {
        run(&["cancel", id]).exits(0).says(&["was cancelled"]);
    }
    assert_eq!(scene.read("ledger"), "tea\n");
}

#[test]
fn a_kill_at_any_point_leaves_no_fork_behind() {
    let scene = Scene::offline(AGENTS);
    let start = |id: &str| {
        let args = ["run", r#"["a", "longest", "bc"]"#, "--agent", "best_of", "--id", id];
        command(&scene, &args).args(&["--json", "--lease", "2s"])
    };
    let began = Instant::now();
    start("whole").exits(0);
    let (took, mut random) = (began.elapsed(), fastrand::Rng::with_seed(1));
    let kills = if on_temporal() { 2 } else { 25 };
    for number in 0..kills {
        let (id, share) =
            (format!("r{number}"), (f64::from(number) + random.f64()) / f64::from(kills));
        let running = start(&id).start();
        std::thread::sleep(Duration::mul_f64(took, share));
        drop(running);
        assert_eq!(start(&id).exits(0).json()["text"], json!("base\nlongest\n").to_string());
        let left =
            Vec::from_iter(scene.files("local").into_iter().filter(|it| it.ends_with("base")));
        assert_eq!(left, [""; 0].map(std::path::PathBuf::from));
    }
}

#[test]
fn an_approval_after_the_race_is_lost_makes_no_call() {
    let scene = Scene::offline(AGENTS);
    let run = |args: &[&str]| command(&scene, args);
    let waiting = run(&["run", "--agent", "hurry", "--id", "r", "--json"]).exits(3).json();
    let item = waiting["pending"].as_array().unwrap().iter().find(|it| it["kind"] == "approval");
    std::thread::sleep(Duration::from_millis(4100));
    run(&["approve", "r", "--item", item.unwrap()["id"].as_str().unwrap()])
        .exits(0)
        .prints(&["false"]);
    assert!(!scene.files("").iter().any(|it| it.ends_with("tipped")));
}

#[test]
fn serve_keeps_the_schedules() {
    let scene = Scene::offline(AGENTS);
    let server = super::serve::serve(&scene, &[]).env("WITH_WORKFLOWS", "1").start();
    eventually(|| server.stdout().contains("token: "));
    eventually(|| {
        command(&scene, &["runs", "--json"]).exits(0).json().to_string().contains("tick@")
    });
}
