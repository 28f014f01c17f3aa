//! Runs that fork, snapshot and restore sandboxes at E2B.

use zeitlich::prelude::*;
use zeitlich::sandbox::E2b;

use super::Hosted;
use super::fakes::{Fault, Status};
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
