//! Runtimes that take no steps.

use zeitlich::RunStatus;

use super::*;

#[sandbox_slot(caps = [fork])]
struct Machine;

agent! {
    Slotted { system: "", tools: [leave_mark, wait_at_gate], sandbox: Machine { mode: continue, shutdown: keep } }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_run_that_is_started_while_no_worker_is_up_waits_for_one() {
    let site = Site::new();
    let client = site.client().await;
    site.stage.gate.open();
    let mut run =
        client.start::<Lead>(play("r", [wait(), ask("Helper", [mark("a")])])).await.unwrap();
    assert_eq!(client.run_info("r").await.unwrap().status, RunStatus::Running);
    assert!(site.workflow("r").history().await.activities().is_empty());

    let _worker = site.worker().await;
    let mut depths = Vec::new();
    while let Some(event) = run.next_event().await {
        depths.extend(matches!(event.kind, EventKind::Replied { .. }).then_some(event.depth));
    }
    assert_eq!(depths, [0, 0, 1, 1, 0]);
    assert_eq!(run.outcome().await.unwrap().into_output().unwrap(), "done");
    assert_eq!(sights_of_children(&client, "r").await, ["[]"]);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_run_that_is_cancelled_before_a_worker_is_up_does_nothing() {
    let site = Site::new();
    let run = site.client().await.start::<Lead>(play("r", [])).await.unwrap();
    run.cancel().await.unwrap();

    let _worker = site.worker().await;
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Cancelled);
    assert_eq!(site.workflow("r").ending().await, "CANCELED");
    assert_eq!(site.stage.model.requests(), 0);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_client_need_not_know_what_fills_a_slot() {
    let site = Site::new();
    let filled = site.stage.builder().agent::<Slotted>().slot::<Machine>(site.lab.clone());
    let _worker = site.open(filled, site.settings()).await;
    let client =
        site.open(Runtime::builder().agent::<Slotted>(), site.settings().client_only()).await;

    let first = play("a", [mark("a")]);
    let next = play("b", [mark("b")]).continue_thread("a");
    let fork = play("c", [mark("c")]).fork_thread("a");
    for (request, sight) in [(first, "[]"), (next, "[a]"), (fork, "[a b]")] {
        let outcome = client.run::<Slotted>(request).await.unwrap();
        assert_eq!(outcome.exit, Exit::Completed);
        assert_eq!(sights(&client, outcome.run_id).await, sight);
    }
    assert_eq!(Alive::at(&site.lab), Alive::running(2));
}
