//! Runs that end without knowing what a service has made for them.

use std::time::Duration;

use zeitlich::prelude::*;
use zeitlich::sandbox::{Daytona, E2b};
use zeitlich::{Kept, Outcome, Prune};

use super::Hosted;
use super::fakes::{Cloud, Fault, Status};
use super::lifecycle::{Solo, open};
use crate::stage::*;

on!(all: a_sandbox_from_before_an_outage_is_listed_and_then_removed);

#[track_caller]
fn assert_one_request(outcome: &Outcome) {
    assert!(matches!(outcome.kept[..], [Kept::Request { .. }]), "{outcome:?}");
}

/// Prunes nothing by its age.
async fn assert_prune_closes(runtime: &Runtime) {
    let pruned = runtime.prune(Prune::older_than(Duration::MAX)).await.unwrap();
    assert!(pruned.kept.len() == 1 && pruned.failures.is_empty(), "{pruned:?}");
    assert!(runtime.kept().await.unwrap().is_empty());
}

async fn a_sandbox_from_before_an_outage_is_listed_and_then_removed<P: Hosted>() {
    let ((cloud, provider), stage) = (P::start(), Stage::new());
    // E2B looks for the sandbox first.
    cloud.inject("GET /v2/sandboxes$", 1, Fault::Spare);
    cloud.inject("", 999, Fault::Lose);
    let runtime = open(&stage, provider).await;
    assert_one_request(&runtime.run::<Solo>(play("r", [])).await.unwrap());
    assert_eq!(runtime.close_requests().await.unwrap().failures.len(), 1);
    assert_eq!((runtime.kept().await.unwrap().len(), cloud.statuses().len()), (1, 1));

    cloud.mend();
    runtime.resume_all().await.unwrap();
    assert_eq!((runtime.kept().await.unwrap().len(), cloud.statuses()), (0, vec![P::DESTROYED]));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_sandbox_that_the_search_lacks_is_removed() {
    let ((cloud, daytona), stage) = (Daytona::start(), Stage::new());
    cloud.hold_search_back();
    let runtime = open(&stage, daytona).await;
    cloud.inject(Daytona::COMMAND, 1, Fault::Refuse(400, ""));
    let unfit = runtime.run::<Solo>(play("unfit", [])).await.unwrap();
    assert_eq!((unfit.kept.len(), cloud.statuses()), (0, vec![Status::Gone]), "{unfit:?}");

    cloud.inject(Daytona::CREATE, 9, Fault::Lose);
    assert_one_request(&runtime.run::<Solo>(play("lost", [])).await.unwrap());
    assert_prune_closes(&runtime).await;
    assert_eq!(cloud.statuses(), [Status::Gone; 2]);
}

subagent! {
    /// Works on a fork of its parent's sandbox.
    Forker { system: "", sandbox: E2b { source: inherit, continuation: fork } }
}

agent! { Lead { system: "", subagents: [Forker], sandbox: E2b } }

agent! { Saver { system: "", sandbox: E2b { checkpoint: latest } } }

async fn open_on_e2b(stage: &Stage) -> (Cloud, Runtime) {
    let (cloud, e2b) = E2b::start();
    let builder = stage.builder().agent::<Lead>().agent::<Saver>().provider(e2b);
    (cloud, stage.world.open(builder).await)
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fork_is_removed_after_its_source_has_gone() {
    let stage = Stage::new();
    let (cloud, runtime) = open_on_e2b(&stage).await;
    cloud.inject("GET /v2/sandboxes$", 1, Fault::Spare);
    for part in ["/fork$", "GET /v2/sandboxes$"] {
        cloud.inject(part, 999, Fault::Lose);
    }
    let stalled = runtime.run::<Lead>(play("r", [ask("Forker", [])])).await.unwrap();
    assert_eq!(stalled.exit.reason(), "stalled");
    runtime.cancel("r").await.unwrap();
    assert_one_request(&runtime.follow("r").await.unwrap().outcome().await.unwrap());
    assert!(
        cloud.statuses().contains(&Status::Gone) && cloud.statuses().contains(&Status::Running)
    );

    cloud.mend();
    cloud.advance(3600);
    cloud.forget_idempotency_keys();
    assert_prune_closes(&runtime).await;
    assert_eq!(cloud.statuses(), [Status::Gone; 2]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_snapshot_is_removed_after_its_source_has_gone() {
    let stage = Stage::new();
    let (cloud, runtime) = open_on_e2b(&stage).await;
    cloud.inject("/snapshots", 999, Fault::Lose);
    assert_one_request(&runtime.run::<Saver>(play("r", [])).await.unwrap());
    assert_eq!((cloud.statuses(), cloud.snapshots()), (vec![Status::Gone], 1));
    cloud.mend();
    assert_prune_closes(&runtime).await;
    assert_eq!(cloud.snapshots(), 0);
}

agent! { Chat { system: "", sandbox: E2b { mode: continue } } }

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fork_is_not_taken_for_what_its_source_s_request_has_made() {
    let ((cloud, e2b), stage) = (E2b::start(), Stage::new());
    let builder = || stage.builder().agent::<Chat>().provider(e2b.clone());
    cloud.inject(E2b::CREATE, 1, Fault::Hang);
    stage
        .world
        .crash::<Chat>(builder(), play("r", []), async || !cloud.statuses().is_empty())
        .await;
    let runtime = stage.world.open(builder()).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    runtime.run::<Chat>(play("fork", []).fork_thread("r")).await.unwrap();
    runtime.delete_thread("r").await.unwrap();

    runtime.close_requests().await.unwrap();
    let statuses = cloud.statuses();
    assert!(statuses.contains(&Status::Gone) && statuses.contains(&Status::Paused), "{statuses:?}");
}
