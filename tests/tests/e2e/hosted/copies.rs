//! Runs that fork, snapshot and restore sandboxes at E2B.

use zeitlich::prelude::*;
use zeitlich::sandbox::E2b;
use zeitlich::{Kept, Outcome, Prune};

use super::fakes::{Cloud, Fault, Status};
use super::{Hosted, request};
use crate::stage::*;

subagent! {
    /// Works on a fork of its parent's sandbox.
    Forker { system: "", tools: [leave_mark], sandbox: E2b { source: inherit, continuation: fork } }
}

subagent! {
    /// Forks a paused base.
    Based { system: "", tools: [leave_mark], sandbox: E2b { source: own, continuation: fork, init: once } }
}

subagent! {
    /// Goes on from snapshots.
    Saver {
        system: "",
        tools: [leave_mark],
        thread: continue,
        sandbox: E2b { source: own, continuation: snapshot, init: once },
    }
}

agent! {
    Lead {
        system: "",
        tools: [leave_mark, wait_at_gate],
        subagents: [Forker, Based, Saver],
        sandbox: E2b { checkpoint: latest },
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn subagents_leave_nothing_whatever_answers_are_lost() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    for part in ["/fork", "/snapshots", "/pause", "DELETE /templates", "DELETE /sandboxes"] {
        cloud.inject(part, 1, Fault::Lose);
    }
    let runtime = stage.world.open(stage.builder().agent::<Lead>().provider(e2b)).await;
    let acts = [
        ask("Saver", [mark("s")]),
        ask_on("Saver", 0, [mark("t")]),
        mark("a"),
        ask("Forker", [mark("f")]),
        ask("Based", [mark("b")]),
        together([ask("Based", [mark("c")]), ask("Based", [mark("d")])]),
        mark("z"),
    ];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();
    assert_eq!((outcome.exit.reason(), outcome.kept.len()), ("completed", 0), "{outcome:?}");
    assert_eq!(sights_of_children(&runtime, "r").await, ["[]", "[s]", "[a]", "[]", "[b]", "[b]"]);
    assert_eq!(sights(&runtime, "r").await, "[] [a]");
    assert_eq!((cloud.statuses(), cloud.snapshots()), (vec![Status::Gone; 7], 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_lost_sandbox_comes_back_from_its_checkpoint() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let runtime = stage.world.open(stage.builder().agent::<Lead>().provider(e2b)).await;
    let run = runtime.start::<Lead>(play("r", [mark("a"), wait(), mark("b"), mark("c")])).await;
    stage.gate.reached_by(1).await;
    cloud.lose_all();
    stage.gate.open();
    let outcome = run.unwrap().outcome().await.unwrap();
    assert_eq!((outcome.exit.reason(), outcome.kept.len()), ("completed", 0), "{outcome:?}");
    assert_eq!(sights(&runtime, "r").await, "[] restored [a]");
    assert_eq!((cloud.statuses(), cloud.snapshots()), (vec![Status::Gone; 2], 0));
}

agent! {
    Pauser {
        system: "",
        tools: [leave_mark, wait_at_gate],
        sandbox: E2b { mode: continue, shutdown: pause, checkpoint: latest },
    }
}

agent! {
    Historian {
        system: "",
        tools: [leave_mark, wait_at_gate],
        sandbox: E2b { mode: continue, shutdown: keep, checkpoint: every_turn },
    }
}

subagent! {
    /// Its sandbox stays until its parent ends.
    Stayer {
        system: "",
        tools: [leave_mark, wait_at_gate],
        thread: continue,
        sandbox: E2b { source: own, continuation: continue, checkpoint: latest },
    }
}

agent! { Host { system: "", subagents: [Stayer] } }

fn interrupted() -> [Act; 3] {
    [mark("a"), wait(), mark("b")]
}

/// Completes the run `r`, whose sandboxes are lost while it waits at the gate.
async fn restored<A: zeitlich::agent::Agent<Output = String>>(
    stage: &Stage,
    acts: impl IntoIterator<Item = Act>,
) -> (Cloud, Runtime, Outcome) {
    let (cloud, e2b) = E2b::start();
    let runtime = stage.world.open(stage.builder().agent::<A>().provider(e2b)).await;
    let run = runtime.start::<A>(play("r", acts)).await.unwrap();
    stage.gate.reached_by(1).await;
    cloud.lose_all();
    stage.gate.open();
    let outcome = run.outcome().await.unwrap();
    assert_eq!(outcome.exit.reason(), "completed", "{outcome:?}");
    (cloud, runtime, outcome)
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_restored_sandbox_that_is_kept_keeps_its_snapshot_until_it_goes() {
    let stage = Stage::new();
    let (cloud, runtime, outcome) = restored::<Pauser>(&stage, interrupted()).await;
    assert!(
        matches!(outcome.kept[..], [Kept::Sandbox { paused: true, .. }, Kept::Snapshot { .. }]),
        "{outcome:?}"
    );
    runtime.run::<Pauser>(play("next", [mark("c")]).continue_thread("r")).await.unwrap();
    assert_eq!((sights(&runtime, "next").await.as_str(), cloud.snapshots()), ("[a]", 1));

    let pruned = runtime.prune(Prune::thread("r").with_kept(true)).await.unwrap();
    assert_eq!((pruned.kept.len(), pruned.failures.len()), (2, 0), "{pruned:?}");
    assert_eq!((cloud.statuses(), cloud.snapshots()), (vec![Status::Gone; 2], 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_checkpoint_in_use_fails_no_delete() {
    let stage = Stage::new();
    let (cloud, runtime, outcome) = restored::<Historian>(&stage, interrupted()).await;
    runtime.delete_thread("r").await.unwrap();
    assert_eq!((runtime.kept().await.unwrap().len(), cloud.snapshots()), (2, 1));
    runtime.remove_kept(outcome.sandbox_id.unwrap().as_str()).await.unwrap();
    runtime.prune(Prune::older_than(std::time::Duration::MAX)).await.unwrap();
    assert_eq!((runtime.kept().await.unwrap().len(), cloud.snapshots()), (0, 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_parent_removes_the_snapshot_of_a_restored_sandbox_that_it_holds() {
    let stage = Stage::new();
    let (cloud, _, outcome) = restored::<Host>(&stage, [ask("Stayer", interrupted())]).await;
    assert_eq!(outcome.kept, []);
    assert_eq!((cloud.statuses(), cloud.snapshots()), (vec![Status::Gone; 2], 0));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_snapshot_whose_every_answer_is_lost_is_found_by_its_name() {
    let (cloud, e2b, sandbox) = E2b::with_sandbox().await;
    sandbox.files().unwrap().write("file", "saved").await.unwrap();
    cloud.inject("/snapshots", 3, Fault::Lose);
    let snapshot = e2b.snapshot(sandbox.id(), &request()).await.unwrap();
    let copy = e2b.restore(&snapshot, &request()).await.unwrap();
    assert_eq!(copy.files().unwrap().read("file").await.unwrap(), b"saved");

    cloud.inject("/snapshots", 3, Fault::Refuse(503, ""));
    let error = e2b.snapshot(sandbox.id(), &request()).await.unwrap_err();
    assert!(error.to_string().contains("E2B answered 503"), "{error}");
    assert_eq!((cloud.count("GET /snapshots"), cloud.snapshots()), (2, 1));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fork_that_cannot_be_reached_is_removed() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let runtime = stage.world.open(stage.builder().agent::<Pauser>().provider(e2b)).await;
    runtime.run::<Pauser>(play("r", [mark("a")])).await.unwrap();
    cloud.inject(E2b::COMMAND, 1, Fault::Spare);
    cloud.inject(E2b::COMMAND, 99, Fault::Refuse(503, ""));
    let outcome = runtime.run::<Pauser>(RunRequest::new("[]").fork_thread("r")).await.unwrap();
    assert_eq!((outcome.exit.reason(), outcome.kept.len()), ("failed", 0), "{outcome:?}");
    let statuses = cloud.statuses();
    assert!(matches!(
        statuses[..],
        [Status::Gone, Status::Paused] | [Status::Paused, Status::Gone]
    ));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_run_does_not_repeat_a_request_that_the_service_puts_off_for_an_hour() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let builder = stage.builder().retry(super::RETRY).agent::<Pauser>().provider(e2b);
    let runtime = stage.world.open(builder).await;
    cloud.inject(E2b::CREATE, 99, Fault::Refuse(429, "slow"));
    let outcome = runtime.run::<Pauser>(play("r", [mark("a")])).await.unwrap();
    assert_eq!((outcome.exit.reason(), cloud.count(E2b::CREATE)), ("failed", 1), "{outcome:?}");
}
