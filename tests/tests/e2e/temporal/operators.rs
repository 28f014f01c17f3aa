//! Cancelling, terminating and waking runs with the `temporal` command.

use zeitlich::RunStatus;
use zeitlich_tests::{result_texts, until};

use super::*;

/// Starts the run `r`, and waits until it is at the gate.
async fn waiting_in(act: Act) -> (Site, Runtime, zeitlich::RunHandle) {
    let site = Site::new();
    let runtime = site.worker().await;
    let run = runtime.start::<Lead>(play("r", [act])).await.unwrap();
    site.stage.gate.reached_by(1).await;
    (site, runtime, run)
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_cancel_cleans_up() {
    let (site, runtime, run) = waiting_in(ask("Helper", [wait()])).await;
    site.workflow("r").command(&["cancel"]).await;

    let outcome = run.outcome().await.unwrap();
    assert_eq!(outcome.exit, Exit::Cancelled);
    assert_eq!(Alive::listed(&site.lab, &outcome), Alive::NOTHING);
    assert_eq!(site.workflow("r").ending().await, "CANCELED");
    assert_eq!(runtime.thread("r").await.unwrap().open_run, None);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_terminated_run_is_resumed_and_keeps_the_call_that_was_under_way() {
    let (site, runtime, run) = waiting_in(wait()).await;
    site.workflow("r").command(&["terminate"]).await;
    let error = run.outcome().await.unwrap_err().to_string();
    assert!(error.contains("terminated") && error.contains("resume or cancel"), "{error}");
    assert_eq!(runtime.run_info("r").await.unwrap().status, RunStatus::Interrupted);

    let resumed = runtime.resume("r").await.unwrap();
    until(async || site.workflow("r").history().await.activities().len() == 2).await;
    site.stage.gate.open();
    assert_eq!(resumed.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["passed"]);
    assert_eq!((site.stage.gate.arrivals(), site.stage.model.requests()), (1, 2));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_terminated_run_can_be_cancelled() {
    let (site, runtime, _) = waiting_in(wait()).await;
    site.workflow("r").command(&["terminate"]).await;

    assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
    assert_eq!(site.workflow("r").ending().await, "CANCELED");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn the_children_of_a_terminated_run_clean_up_and_it_is_told_when_it_resumes() {
    let (site, runtime, _) = waiting_in(ask("Helper", [wait()])).await;
    site.workflow("r").command(&["terminate"]).await;
    assert_eq!(site.children(&runtime).await[0].ending().await, "CANCELED");
    assert_eq!(Alive::at(&site.lab), Alive::NOTHING);

    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(outcome.exit, Exit::Completed);
    assert!(result_texts(&runtime, "r").await[0].starts_with("!the subagent was cancelled"));
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_terminated_child_is_started_again_where_it_was() {
    let (site, runtime, run) = waiting_in(ask("Helper", [mark("a"), wait(), mark("b")])).await;
    site.children(&runtime).await[0].command(&["terminate"]).await;
    site.stage.gate.open();

    assert_eq!(Alive::listed(&site.lab, &run.outcome().await.unwrap()), Alive::NOTHING);
    assert_eq!(sights_of_children(&runtime, "r").await, ["[] [a]"]);
    assert_eq!(site.stage.model.requests(), 6);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_stalled_run_shows_its_cause_and_a_signal_wakes_it() {
    let site = Site::new();
    let (runtime, workflow) = (site.worker().await, site.workflow("r"));
    runtime.run::<Lead>(play("r", [echoing(1), Act::Outage])).await.unwrap();
    until(async || {
        workflow.command(&["metadata"]).await["queryResult"][0]["currentDetails"]
            == "Standing still: outage"
    })
    .await;

    site.stage.gate.open();
    workflow.command(&["signal", "--name", "resume"]).await;
    assert_eq!(workflow.ending().await, "COMPLETED");
    assert_eq!(runtime.run_info("r").await.unwrap().text, "mended");
}
