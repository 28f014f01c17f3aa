//! Another program's workflow has a run's id.

use zeitlich::{Error, RequestErrorKind, RunStatus};

use super::*;

/// Another application, and another deployment with an agent of the same name.
const TYPES: [&str; 2] = ["FulfilOrder", "Lead"];

async fn start_foreign(site: &Site, run: &str, kind: &str) -> Workflow {
    let workflow = site.workflow(run);
    workflow.command(&["start", "--type", kind, "--task-queue", "shop"]).await;
    workflow
}

async fn assert_untouched(workflow: &Workflow) {
    assert_eq!(workflow.info().await["status"], "WORKFLOW_EXECUTION_STATUS_RUNNING");
    // Its start, and the task that no worker takes.
    assert_eq!(workflow.history().await.events.len(), 2);
}

#[track_caller]
fn assert_refused(error: Error, kind: &str) {
    let Error::Request(error) = error else { panic!("{error:#?}") };
    assert_eq!(error.kind(), RequestErrorKind::RunIdTaken);
    assert!(error.message().contains(kind) && error.message().contains("`shop`"), "{error}");
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_new_run_is_refused_before_anything_is_stored() {
    let site = Site::new();
    let runtime = site.worker().await;
    for kind in TYPES {
        let foreign = start_foreign(&site, kind, kind).await;
        assert_refused(runtime.start::<Lead>(play(kind, [])).await.unwrap_err(), kind);
        assert!(matches!(runtime.cancel(kind).await, Err(Error::UnknownRun(_))));
        assert_untouched(&foreign).await;

        foreign.command(&["terminate"]).await;
        assert_refused(runtime.start::<Lead>(play(kind, [])).await.unwrap_err(), kind);
    }
    assert!(runtime.runs(RunFilter::new()).await.unwrap().is_empty());
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn one_that_took_the_id_of_an_open_run_is_neither_woken_nor_cancelled() {
    let site = Site::new();
    let client = site.client().await;
    for kind in TYPES {
        client.start::<Lead>(play(kind, [])).await.unwrap();
        site.workflow(kind).command(&["terminate"]).await;
        let foreign = start_foreign(&site, kind, kind).await;

        assert_eq!(client.run_info(kind).await.unwrap().status, RunStatus::Interrupted);
        client.follow(kind).await.unwrap().outcome().await.unwrap_err();
        assert_refused(client.resume(kind).await.unwrap_err(), kind);
        assert_refused(client.send(kind, "hello").await.unwrap_err(), kind);
        assert_refused(client.cancel(kind).await.unwrap_err(), kind);
        assert_untouched(&foreign).await;
    }
    site.workflow("Lead").command(&["terminate"]).await;
    assert_eq!(site.worker().await.cancel("Lead").await.unwrap().exit, Exit::Cancelled);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn one_that_took_the_id_of_an_ended_run_is_not_deleted_with_it() {
    let site = Site::new();
    let runtime = site.worker().await;
    for kind in TYPES {
        runtime.run::<Lead>(play(kind, [])).await.unwrap();
        assert_eq!(site.workflow(kind).ending().await, "COMPLETED");
        let foreign = start_foreign(&site, kind, kind).await;
        runtime.delete_thread(kind).await.unwrap();
        assert_untouched(&foreign).await;
    }
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_client_of_another_queue_still_knows_the_run_s_workflow() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.start::<Lead>(play("r", [wait()])).await.unwrap();
    site.stage.gate.reached_by(1).await;
    let other = site.open(site.builder(), site.settings().task_queue("other").client_only()).await;
    assert_eq!(other.cancel("r").await.unwrap().exit, Exit::Cancelled);
}
