//! Workflows and their histories, read through the `temporal` command.

use std::process::Output;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use zeitlich_tests::{server, until};

pub(super) struct Workflow {
    pub(super) id: String,
}

impl Workflow {
    /// Runs `temporal workflow ARGUMENTS` on it.
    pub(super) async fn try_command(&self, arguments: &[&str]) -> Output {
        let mut command = tokio::process::Command::new("temporal");
        command.arg("workflow").args(arguments).args(["--workflow-id", &self.id]);
        command.args(["--address", &server("TEMPORAL"), "--output", "json"]);
        command.args(["--command-timeout", "100s"]).kill_on_drop(true);
        command.output().await.expect("`temporal` is not on the PATH")
    }

    pub(super) async fn command(&self, arguments: &[&str]) -> Value {
        let output = self.try_command(arguments).await;
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap_or_default()
    }

    pub(super) async fn info(&self) -> Value {
        self.command(&["describe"]).await["workflowExecutionInfo"].take()
    }

    /// Waits until it has closed, and gives a status such as `COMPLETED`.
    pub(super) async fn ending(&self) -> String {
        let mut status = String::new();
        until(async || {
            status = text(&self.info().await["status"]).replace("WORKFLOW_EXECUTION_STATUS_", "");
            status != "RUNNING"
        })
        .await;
        status
    }

    /// That of its newest execution.
    pub(super) async fn history(&self) -> History {
        History::from(self.command(&["show"]).await)
    }

    /// One for each time that it continued as new and one more, oldest first.
    pub(super) async fn histories(&self) -> Vec<History> {
        let mut all = vec![self.history().await];
        while let Some(run) = all[0].start()["continuedExecutionRunId"].as_str() {
            all.insert(0, History::from(self.command(&["show", "--run-id", run]).await));
        }
        all
    }

    /// The value of the search attribute `Customer`.
    pub(super) async fn customer(&self) -> Option<String> {
        self.info().await["searchAttributes"]["indexedFields"].get("Customer").map(payload_text)
    }
}

pub(super) struct History {
    pub(super) events: Vec<Value>,
}

impl History {
    fn from(mut shown: Value) -> Self {
        Self { events: serde_json::from_value(shown["events"].take()).unwrap() }
    }

    /// The attributes of the events of a kind such as `timerStarted`.
    pub(super) fn all(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter_map(|it| it.get(format!("{kind}EventAttributes"))).collect()
    }

    pub(super) fn start(&self) -> &Value {
        self.all("workflowExecutionStarted")[0]
    }

    /// The message of the workflow's failure.
    pub(super) fn failure(&self) -> String {
        text(&self.all("workflowExecutionFailed")[0]["failure"]["message"])
    }

    /// The name of each activity.
    pub(super) fn activities(&self) -> Vec<String> {
        let scheduled = self.all("activityTaskScheduled").into_iter();
        scheduled.map(|it| text(&it["activityType"]["name"])).collect()
    }

    /// The summary of each event that has one.
    pub(super) fn summaries(&self) -> Vec<String> {
        self.events
            .iter()
            .filter_map(|it| it["userMetadata"].get("summary"))
            .map(payload_text)
            .collect()
    }

    /// All of it, with its payloads decoded.
    pub(super) fn plain_text(&self) -> String {
        self.events.iter().map(decoded).collect()
    }
}

fn decoded(value: &Value) -> String {
    match value {
        Value::Object(fields) if fields.contains_key("data") => data(value),
        Value::Object(fields) => fields.values().map(decoded).collect(),
        Value::Array(items) => items.iter().map(decoded).collect(),
        other => other.to_string(),
    }
}

fn data(payload: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(&payload["data"])).unwrap()).unwrap()
}

fn payload_text(payload: &Value) -> String {
    serde_json::from_str(&data(payload)).unwrap()
}

#[track_caller]
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
