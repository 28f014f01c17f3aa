//! Children that fail, time out, stall or crash.

use std::time::Duration;

use zeitlich::prelude::*;
use zeitlich::testing::{Operation, fake_provider};
use zeitlich::{FailureKind, RunFilter, RunStatus, RuntimeBuilder, Usage};
use zeitlich_tests::{paced, result_texts, until};

use crate::stage::*;

fake_provider!(Lab, caps = [], features = [files, exec, persistent]);

subagent! {
    /// Works, or passes the work on.
    Worker { system: "", tools: [leave_mark, wait_at_gate], subagents: [Worker], sandbox: Lab, max_turns: 4 }
}

subagent! {
    /// Has little time.
    Hasty { system: "", subagents: [Worker], sandbox: Lab, timeout: little_time() }
}

agent! { Lead { system: "", subagents: [Worker, Hasty] } }

fn little_time() -> Duration {
    paced(Duration::from_millis(200))
}

fn team(stage: &Stage, lab: &Lab) -> RuntimeBuilder {
    stage.builder().agent::<Lead>().provider(lab.clone())
}

#[tokio::test]
async fn a_child_that_fails_or_spends_its_turns_is_a_failed_call() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let calls = [vec![Act::Fail], vec![mark("a"); 5], vec![]].map(|acts| ask("Worker", acts));
    let outcome = runtime.run::<Lead>(play("r", [together(calls)])).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    assert_eq!(
        result_texts(&runtime, "r").await,
        [
            "!the subagent failed: rejected",
            "!the subagent used all its turns\nIts last words: .",
            "done"
        ]
    );
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn a_time_out_ends_all_below_the_child_and_the_parent_goes_on() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let acts = [ask("Hasty", [ask("Worker", [wait()])])];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    let result = result_texts(&runtime, "r").await.remove(0);
    let late = format!("!the subagent failed: it passed its time-out of {:?}", little_time());
    assert!(result.starts_with(&late), "{result}");
    let child = children(&runtime, "r").await.remove(0).run_id;
    assert!(runtime.runs(RunFilter::new().children_of(child).open()).await.unwrap().is_empty());
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn a_stalled_grandchild_stalls_the_root_and_goes_on_where_it_was() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let stalls = ask("Worker", [mark("a"), ask("Worker", [Act::Outage]), mark("b")]);
    let acts = [together([stalls, ask("Worker", [say("sibling")])])];
    let stalled = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert!(matches!(&stalled.exit, Exit::Stalled(cause) if cause.kind() == FailureKind::Model));
    assert_eq!(Alive::at(&lab), Alive::running(2));

    stage.gate.open();
    let (asked, restarted) = (stage.model.requests(), stage.world.open(team(&stage, &lab)).await);
    let outcome = restarted.resume("r").await.unwrap().outcome().await.unwrap();

    assert_eq!((&outcome.exit, outcome.usage), (&Exit::Completed, Usage::new(80, 40)));
    assert_eq!(stage.model.requests() - asked, 4);
    assert_eq!(result_texts(&runtime, "r").await, ["done", "sibling"]);
    assert_eq!(sights_of_children(&runtime, "r").await, ["[] [a]", ""]);
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn cancelling_a_stalled_tree_cleans_it_up() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab)).await;
    runtime.run::<Lead>(play("r", [ask("Worker", [ask("Worker", [Act::Outage])])])).await.unwrap();
    let asked = stage.model.requests();
    let outcome = runtime.cancel("r").await.unwrap();

    assert_eq!((&outcome.exit, stage.model.requests()), (&Exit::Cancelled, asked));
    assert_eq!(outcome.usage, Usage::new(20, 10));
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
}

#[tokio::test]
async fn a_stalled_tree_cleans_up_at_its_deadline() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let runtime = stage.world.open(team(&stage, &lab).stall_deadline(Duration::ZERO)).await;
    runtime.run::<Lead>(play("r", [ask("Worker", [Act::Outage])])).await.unwrap();

    until(async || {
        let status = runtime.run_info("r").await.unwrap().status;
        matches!(status, RunStatus::Stopped(Exit::Failed(why)) if why.kind() == FailureKind::Timeout)
    })
    .await;
    assert_eq!(Alive::at(&lab), Alive::NOTHING);
}

#[tokio::test]
async fn a_crash_inside_a_grandchild_repeats_no_turn() {
    let (stage, lab) = (Stage::new(), Lab::new());
    let grandchild = ask("Worker", [mark("a"), wait(), mark("b")]);
    let request = play("r", [ask("Worker", [mark("c"), grandchild, mark("d")])]);
    stage
        .world
        .crash::<Lead>(team(&stage, &lab), request, async || stage.gate.arrivals() == 1)
        .await;

    stage.gate.open();
    let runtime = stage.world.open(team(&stage, &lab)).await;
    let mut resumed = runtime.resume_all().await.unwrap().handles;
    assert_eq!(resumed.len(), 1);
    let outcome = resumed.remove(0).outcome().await.unwrap();

    assert_eq!((&outcome.exit, outcome.usage), (&Exit::Completed, Usage::new(100, 50)));
    assert_eq!(stage.model.requests(), 10);
    assert_eq!(sights_of_children(&runtime, "r").await, ["[] [c]"]);
    let child = children(&runtime, "r").await.remove(0).thread_id;
    assert_eq!(sights_of_children(&runtime, child).await, ["[] [a]"]);
    assert_eq!(lab.calls().iter().filter(|it| **it == Operation::Create).count(), 2);
    assert_eq!(Alive::listed(&lab, &outcome), Alive::NOTHING);
}
