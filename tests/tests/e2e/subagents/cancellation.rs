//! A cancel reaches every run below, and their commands.

use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use zeitlich::prelude::*;
use zeitlich::testing::{Operation, fake_provider};
use zeitlich::{Error, RunFilter, RunStatus, RuntimeBuilder, sandbox_slot};
use zeitlich_tests::{result_texts, until};

use crate::stage::*;

fake_provider!(Lab, caps = [], features = [files, exec, persistent]);

#[sandbox_slot(caps = [], features = [files, exec])]
struct Anywhere;

subagent! {
    /// Works, or passes the work on.
    Worker { system: "", tools: [Bash, wait_at_gate], subagents: [Worker], sandbox: Anywhere }
}

agent! { Lead { system: "", subagents: [Worker] } }

fn team(stage: &Stage, lab: &Lab) -> RuntimeBuilder {
    stage.builder().agent::<Lead>().slot::<Anywhere>(lab.clone())
}

/// A child and a grandchild that wait, which takes four replies.
fn busy_tree() -> RunRequest {
    play("r", [together([ask("Worker", [wait()]), ask("Worker", [ask("Worker", [wait()])])])])
}

/// Checks that both children were cancelled, and that the thread can go on.
async fn assert_wound_up(runtime: &Runtime) {
    let children = runtime.runs(RunFilter::new().children_of("r")).await.unwrap();
    let statuses = Vec::from_iter(children.into_iter().map(|child| child.status));
    assert_eq!(statuses, vec![RunStatus::Stopped(Exit::Cancelled); 2]);
    assert!(runtime.resume_all().await.unwrap().handles.is_empty());
    let next = runtime.run::<Lead>(play("next", []).continue_thread("r")).await.unwrap();
    assert_eq!(next.exit, Exit::Completed);
}

#[tokio::test]
async fn the_commands_of_children_end() {
    let stage = Stage::new();
    let local = Local::new(stage.world.path("sandboxes")).shell(ShellKind::Host);
    let builder = stage.builder().agent::<Lead>().slot::<Anywhere>(local.clone());
    let runtime = stage.world.open(builder).await;
    let files = ["a.pid", "b.pid"].map(|name| stage.world.path(name));
    let commands = files.iter().map(|file| format!("echo $$ > {file:?}; exec sleep 600"));
    let calls = together(commands.map(|command| ask("Worker", [bash(&command)])));
    runtime.start::<Lead>(play("r", [calls])).await.unwrap();
    let pid = |file| Pid::from_raw(std::fs::read_to_string(file).ok()?.trim().parse().ok()?);
    until(async || files.iter().all(|file| pid(file).is_some())).await;
    let children = runtime.runs(RunFilter::new().children_of("r")).await.unwrap();
    let paths = Vec::from_iter(children.into_iter().map(|it| local.path(&it.sandbox_id.unwrap())));
    assert!(paths.iter().all(|path| path.exists()));

    // Sooner than the commands' own time-out.
    let cancelled = tokio::time::timeout(Duration::from_secs(60), runtime.cancel("r")).await;
    assert_eq!(cancelled.unwrap().unwrap().exit, Exit::Cancelled);

    until(async || files.iter().all(|file| test_kill_process(pid(file).unwrap()).is_err())).await;
    assert!(!paths.iter().any(|path| path.exists()));
    assert_eq!(stage.model.requests(), 3);
    assert_wound_up(&runtime).await;
}

#[tokio::test]
async fn a_crash_after_the_cancel_revives_nothing() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let survivor = stage.world.client(team(&stage, &lab)).await;
    lab.hang_after(Operation::Destroy);
    let cleaning_up = async || lab.calls().contains(&Operation::Destroy);
    let crash = async {
        stage.world.crash::<Lead>(team(&stage, &lab), busy_tree(), cleaning_up).await;
        stage.world.open(team(&stage, &lab)).await
    };
    let cancel = async {
        stage.gate.reached_by(2).await;
        survivor.cancel("r").await.unwrap()
    };
    let (_restarted, outcome) = tokio::join!(crash, cancel);

    assert_eq!(outcome.exit, Exit::Cancelled);
    assert_eq!((stage.model.requests(), stage.gate.arrivals()), (4, 2));
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
    assert_wound_up(&survivor).await;
}

#[tokio::test]
async fn a_cancel_that_was_only_accepted_outlasts_a_crash() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let survivor = stage.world.client(team(&stage, &lab)).await;
    let cancelled = async || {
        stage.gate.reached_by(2).await;
        survivor.follow("r").await.unwrap().cancel().await.unwrap();
        true
    };
    stage.world.crash::<Lead>(team(&stage, &lab), busy_tree(), cancelled).await;
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();

    assert_eq!(outcome.exit, Exit::Cancelled);
    assert_eq!((stage.model.requests(), stage.gate.arrivals()), (4, 2));
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
    assert_wound_up(&runtime).await;
}

#[tokio::test]
async fn resuming_a_run_that_cleans_up_after_a_cancel_follows_it() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let run = runtime.start::<Lead>(busy_tree()).await.unwrap();
    stage.gate.reached_by(2).await;
    lab.hang_after(Operation::Destroy);
    run.cancel().await.unwrap();
    until(async || lab.calls().contains(&Operation::Destroy)).await;

    assert_eq!(runtime.resume("r").await.unwrap().run_id(), run.run_id());
}

#[tokio::test]
async fn a_cancel_after_a_crash_revives_nothing() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let busy = async || stage.gate.arrivals() == 2;
    stage.world.crash::<Lead>(team(&stage, &lab), busy_tree(), busy).await;
    let (runtime, outcome) = stage.world.cancel_after_crash(team(&stage, &lab), "r").await;

    assert_eq!(outcome.exit, Exit::Cancelled);
    assert_eq!((stage.model.requests(), stage.gate.arrivals()), (4, 2));
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
    assert_wound_up(&runtime).await;
}

#[tokio::test]
async fn a_call_that_waits_for_its_turn_never_starts() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab).parallel_subagents(1)).await;
    runtime.start::<Lead>(busy_tree()).await.unwrap();
    stage.gate.reached_by(1).await;
    let child = runtime.runs(RunFilter::new().children_of("r")).await.unwrap().remove(0).run_id;
    let refusal = runtime.cancel(child).await.unwrap_err();
    assert!(
        matches!(&refusal, Error::Request(why) if why.message().contains("name its root, `r`"))
    );
    runtime.cancel("r").await.unwrap();

    let results = result_texts(&runtime, "r").await;
    assert!(results[0].starts_with("!the subagent was cancelled"), "{results:?}");
    assert!(results[1].ends_with("it was not run"), "{results:?}");
    assert_eq!(lab.calls(), [Operation::Create, Operation::Destroy]);
}
