//! Replays recorded histories, so that a change that would strand runs in flight fails the build.
//!
//! `docs/temporal.md` says how to record new ones.

mod shown;

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use shown::Shown;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_sdk::workflow_replayer::{
    WorkflowReplayError, WorkflowReplayFailure, WorkflowReplayer, WorkflowReplayerOptions,
};

use super::commands::Signals;
use super::protocol::{ActivityInput, ActivityOutput};
use super::sdk::named;

const SCHEDULED: &str = "activityTaskScheduledEventAttributes";

/// The events of each history, with the name of its file.
fn histories() -> Vec<(String, Vec<Value>)> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/histories");
    let read = |file: std::fs::DirEntry| {
        let mut history: Value =
            serde_json::from_slice(&std::fs::read(file.path()).unwrap()).unwrap();
        let events = serde_json::from_value(history["events"].take()).unwrap();
        (file.file_name().into_string().unwrap(), events)
    };
    let all: Vec<_> = directory.read_dir().unwrap().map(|file| read(file.unwrap())).collect();
    assert!(!all.is_empty());
    all
}

async fn replay(events: &[Value]) -> Result<(), WorkflowReplayError> {
    let agent = &events[0]["workflowExecutionStartedEventAttributes"]["workflowType"]["name"];
    let mut options = WorkflowReplayerOptions::new().build();
    named(agent.as_str().unwrap(), || options.register_workflow::<Signals>().map(drop)).unwrap();
    let history = History::deserialize(Shown(&json!({"events": events}))).unwrap();
    WorkflowReplayer::new(options)?.replay_workflow(history.into()).await.map(drop)
}

#[tokio::test]
async fn the_workflow_gives_the_commands_of_every_history() {
    for (name, events) in histories() {
        replay(&events).await.unwrap_or_else(|why| panic!("{name}: {why}"));
    }
}

#[tokio::test]
async fn a_replay_notices_a_command_that_differs() {
    for (name, mut events) in histories() {
        let last = events.iter_mut().rfind(|event| event.get(SCHEDULED).is_some()).unwrap();
        last[SCHEDULED]["activityType"]["name"] = json!("Other");
        let Err(WorkflowReplayError::Replay(failure)) = replay(&events).await else {
            panic!("{name} was replayed");
        };
        assert!(matches!(failure, WorkflowReplayFailure::Nondeterminism { .. }), "{failure}");
    }
}

/// A replay does not look at an activity's input, which a worker may yet be given.
#[test]
fn recorded_inputs_and_outputs_can_be_read() {
    for (name, events) in histories() {
        let payloads = |kind: &str, field: &str| -> Vec<_> {
            let data =
                events.iter().filter_map(|it| it[kind][field]["payloads"][0]["data"].as_str());
            data.map(|data| BASE64_STANDARD.decode(data).unwrap()).collect()
        };
        let inputs = payloads(SCHEDULED, "input");
        let outputs = payloads("activityTaskCompletedEventAttributes", "result");
        assert!(!inputs.is_empty() && !outputs.is_empty(), "{name}");
        for input in inputs {
            serde_json::from_slice::<ActivityInput>(&input).expect(&name);
        }
        for output in outputs {
            serde_json::from_slice::<ActivityOutput>(&output).expect(&name);
        }
    }
}
