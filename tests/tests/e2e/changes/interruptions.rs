//! Runs that crash, are cancelled, fail or wait.

use std::time::Duration;

use serde_json::json;
use zeitlich::Exit;
use zeitlich_tests::until;

use super::{InPlace, Project, done, listed, names};
use crate::stage::{Act, bash, call, play};

const HANGS: &str = "echo run | tee changed both; rm removed; touch ../reached; sleep 60";

async fn crashed() -> Project {
    let project = Project::new("echo old | tee changed both removed theirs");
    let request = play("r", [bash(HANGS), bash("touch next")]);
    let reached = async || project.stage.world.path("reached").exists();
    project.stage.world.crash::<InPlace>(project.builder(), request, reached).await;
    // The two are told apart by the file system's clock.
    tokio::time::sleep(Duration::from_millis(100)).await;
    project.sh("echo mine | tee both theirs; ln -s theirs link");
    project
}

#[tokio::test]
async fn after_a_crash_the_calls_changes_are_told_from_later_ones() {
    let project = crashed().await;
    let (runtime, _) = project.stage.world.cancel_after_crash(project.builder(), "r").await;
    let diff = runtime.diff("r").await.unwrap();
    assert_eq!(listed(&diff), "modified changed [1], deleted removed [1]");
    assert_eq!(names(&diff.others), "both link theirs");
    assert_eq!(done(runtime.undo("r").await), ["changed removed", "both link theirs"]);
    assert_eq!(project.sh("cat changed removed both link"), "old\nold\nmine\nmine\n");
}

#[tokio::test]
async fn a_directory_that_was_moved_in_after_a_crash_is_not_the_runs() {
    let project = Project::new("touch removed");
    let request =
        play("r", [bash(&format!("mkdir -p ../photos/may; echo 1 > ../photos/may/a; {HANGS}"))]);
    let reached = async || project.stage.world.path("reached").exists();
    project.stage.world.crash::<InPlace>(project.builder(), request, reached).await;
    tokio::time::sleep(Duration::from_millis(100)).await;
    project.sh("mv ../photos .");
    let (runtime, _) = project.stage.world.cancel_after_crash(project.builder(), "r").await;
    assert_eq!(done(runtime.undo("r").await), ["both changed removed", "photos/may/a"]);
    assert_eq!(project.sh("cat photos/may/a"), "1\n");
}

#[tokio::test]
async fn a_resumed_run_goes_on_with_its_history() {
    let project = crashed().await;
    let runtime = project.open().await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(done(runtime.undo("r").await), ["changed next removed", "both link theirs"]);
}

#[tokio::test]
async fn a_cancelled_call_is_taken_back_and_is_not_shown_while_it_works() {
    let project = Project::new("echo old | tee changed both removed");
    let (runtime, before) = (project.open().await, project.files());
    runtime.start::<InPlace>(play("r", [bash(HANGS)])).await.unwrap();
    until(async || project.stage.world.path("reached").exists()).await;
    assert_eq!(listed(&runtime.diff("r").await.unwrap()), "");
    assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
    assert_eq!(done(runtime.undo("r").await), ["both changed removed", ""]);
    assert_eq!(project.files(), before);
}

#[tokio::test]
async fn a_run_that_failed_or_waits_is_taken_back() {
    let options = ["a", "b"].map(|it| json!({"label": it, "description": it}));
    let question = json!({"question": "Which?", "header": "Which", "options": options});
    let asks = call("AskUserQuestion", json!({"questions": [question]}));
    for (last, reason) in [(Act::Fail, "failed"), (asks, "waiting_for_input")] {
        let project = Project::new("");
        let runtime = project.open().await;
        let outcome = runtime.run::<InPlace>(play("r", [bash("touch a"), last])).await.unwrap();
        assert_eq!(outcome.exit.reason(), reason);
        project.sh("touch mine");
        assert_eq!(done(runtime.undo("r").await), ["a", ""]);
        assert_eq!(project.sh("ls"), "mine\n");
    }
}
