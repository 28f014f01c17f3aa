//! Makes the histories that the library's unit tests replay.
//!
//! With `ZEITLICH_RECORD=LABEL`, they are added to `zeitlich/tests/histories` as `LABEL-NAME.json`.

use std::io::Write;

use serde_json::{Value, json};
use zeitlich_tests::until;

use super::server::History;
use super::*;

/// Fields that name the machine, or that a replay does not read.
const LEFT_OUT: [&str; 9] = [
    "identity",
    "taskQueue",
    "taskId",
    "requestId",
    "namespaceId",
    "workerVersion",
    "meteringMetadata",
    "prevAutoResetPoints",
    "stackTrace",
];

fn scrub(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|name, _| !LEFT_OUT.contains(&name.as_str()));
        fields.values_mut().for_each(scrub);
    }
}

/// `event` is the kind of event that the history is there for.
fn record(name: &str, event: &str, mut history: History) {
    assert!(!history.all(event).is_empty(), "{name} has no {event}");
    history.events.iter_mut().for_each(scrub);
    // The one queue that a replay needs.
    let start = &mut history.events[0]["workflowExecutionStartedEventAttributes"];
    start["taskQueue"] = json!({"name": "zeitlich"});
    // A worker's identity is `PID@HOST`.
    let text = history.plain_text();
    assert!(!text.contains(['@', '/']), "{name} names a host or a path: {text}");
    if let Ok(label) = std::env::var("ZEITLICH_RECORD") {
        let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../zeitlich/tests/histories");
        let file = std::fs::File::create_new(format!("{directory}/{label}-{name}.json"));
        let mut file = file.expect("choose a label that no history has");
        let lines = Vec::from_iter(history.events.iter().map(Value::to_string));
        writeln!(file, "{{\"events\": [\n{}\n]}}", lines.join(",\n")).unwrap();
    }
}

async fn closed(workflow: &Workflow) -> History {
    workflow.ending().await;
    workflow.history().await
}

/// The histories of the run `r` and of its first child.
async fn family(site: &Site, runtime: &Runtime) -> (History, History) {
    (closed(&site.workflow("r")).await, closed(&site.children(runtime).await[0]).await)
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn tools() {
    let site = Site::new();
    let acts = [together([echoing(1), echoing(2)])];
    site.worker().await.run::<Lead>(play("r", acts)).await.unwrap();
    record("tools", "workflowExecutionCompleted", closed(&site.workflow("r")).await);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_subagent_with_a_sandbox() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.run::<Lead>(play("r", [ask("Helper", [mark("a")])])).await.unwrap();
    let (parent, child) = family(&site, &runtime).await;
    record("subagent", "childWorkflowExecutionCompleted", parent);
    record("sandbox", "workflowExecutionCompleted", child);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_stall_and_a_resume() {
    let site = Site::new();
    let (runtime, workflow) = (site.worker().await, site.workflow("r"));
    runtime.run::<Lead>(play("r", [echoing(1), Act::Outage])).await.unwrap();
    until(async || !workflow.history().await.all("timerStarted").is_empty()).await;
    site.stage.gate.open();
    runtime.resume("r").await.unwrap();
    record("stall-and-resume", "timerCanceled", closed(&workflow).await);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_stall_until_the_deadline() {
    let site = Site::new();
    let runtime = site.open(site.builder().stall_deadline(Duration::ZERO), site.settings()).await;
    runtime.start::<Lead>(play("r", [echoing(1), Act::Outage])).await.unwrap();
    record("stall-and-deadline", "timerFired", closed(&site.workflow("r")).await);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_cancel() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.start::<Lead>(play("r", [ask("Helper", [wait()])])).await.unwrap();
    site.stage.gate.reached_by(1).await;
    runtime.cancel("r").await.unwrap();
    let (parent, child) = family(&site, &runtime).await;
    record("cancel-parent", "childWorkflowExecutionCanceled", parent);
    record("cancel-child", "workflowExecutionCanceled", child);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn a_time_out() {
    let site = Site::new();
    let runtime = site.worker().await;
    runtime.run::<Lead>(play("r", [ask("Hasty", [wait()])])).await.unwrap();
    let (parent, child) = family(&site, &runtime).await;
    record("time-out-parent", "childWorkflowExecutionFailed", parent);
    record("time-out-child", "timerFired", child);
}

#[tokio::test]
#[ignore = "needs Temporal and Redis"]
async fn continue_as_new() {
    let site = Site::new();
    let runtime = site.open(site.builder(), site.settings().history_limit(30)).await;
    runtime.run::<Lead>(play("r", [echoing(1), echoing(2)])).await.unwrap();
    site.workflow("r").ending().await;
    let mut histories = site.workflow("r").histories().await;
    record("continue-as-new", "workflowExecutionContinuedAsNew", histories.remove(0));
    record("continued", "workflowExecutionCompleted", histories.pop().unwrap());
}
