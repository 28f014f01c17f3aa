//! The embedded engine on PostgreSQL, on several machines with a disk each.

use std::time::Duration;

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::{Embedded, FailureKind, RunStatus};
use zeitlich_tests::{server, until};

use crate::stage::{Stage, ask, call, leave_mark, mark, play, sights};

/// Needs a person.
#[tool(approval)]
async fn refund() {}

subagent! {
    /// Works in its parent's sandbox.
    Guest { system: "", tools: [leave_mark], sandbox: Local { source: inherit } }
}

agent! {
    Resident {
        system: "",
        tools: [leave_mark, refund],
        subagents: [Guest],
        sandbox: Local { mode: continue, shutdown: keep },
    }
}

async fn open(
    stage: &Stage,
    machine: &str,
    settings: impl FnOnce(Embedded) -> Embedded,
) -> Runtime {
    let database = Embedded::from(stage.world.schema_at(&server("POSTGRES"))).machine(machine);
    let builder =
        stage.builder().agent::<Resident>().provider(Local::new(stage.world.path(machine)));
    builder.embedded(settings(database)).await.unwrap()
}

fn pause() -> crate::stage::Act {
    call("refund", json!({}))
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_thread_s_runs_forks_and_approvals_stay_with_its_files() {
    let stage = Stage::new();
    let (north, south) =
        (open(&stage, "north", |it| it).await, open(&stage, "south", |it| it).await);
    let _workers = [north.recover(), south.recover()];
    let first = north.run::<Resident>(play("r", [mark("a")])).await.unwrap();

    let acts = [mark("b"), pause(), ask("Guest", [mark("c")]), mark("d")];
    let asked = south.run::<Resident>(play("next", acts).continue_thread("r")).await.unwrap();
    south.approve("next", &asked.pending[0].id).await.unwrap().outcome().await.unwrap();
    assert_eq!(sights(&south, "next").await, "[a] [a b c]");
    south.run::<Resident>(play("fork", [mark("e")]).fork_thread("r")).await.unwrap();
    assert_eq!(sights(&south, "fork").await, "[a b c d]");
    let sandbox = first.kept[0].sandbox_id().unwrap();
    south.run::<Resident>(play("named", [mark("f")]).sandbox(sandbox)).await.unwrap();
    assert_eq!(sights(&south, "named").await, "[a b c d]");
    assert!(!stage.world.path("south").exists());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_whose_machine_stays_away_stalls_and_keeps_its_files() {
    let stage = Stage::new();
    let north = open(&stage, "north", |it| it).await;
    let asked = north.run::<Resident>(play("r", [mark("a"), pause(), mark("b")])).await.unwrap();
    let south = open(&stage, "south", |it| it.machine_wait(Duration::ZERO)).await;
    let mut approved = south.approve("r", &asked.pending[0].id).await.unwrap();
    assert!(format!("{:?}", approved.next_event().await).contains("on the machine `north`"));
    until(async || south.run_info("r").await.unwrap().status == RunStatus::Queued).await;

    drop(north);
    let stalled = approved.outcome().await.unwrap().exit;
    let cause = stalled.failure().unwrap();
    assert!(
        cause.kind() == FailureKind::Sandbox && cause.to_string().contains("`north`"),
        "{cause}"
    );
    let north = open(&stage, "north", |it| it).await;
    assert_eq!(north.resume("r").await.unwrap().outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(sights(&north, "r").await, "[] [a]");
}
