//! Workflows, on the engine under test.

mod changes;
mod children;
mod crashes;
mod mistakes;
mod parallel;
mod sandboxes;
mod signals;
mod steps;
mod times;
mod unknown;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use zeitlich::prelude::*;
use zeitlich::{Error, FailureKind, Outcome, RequestErrorKind, RuntimeBuilder};

use crate::stage::Stage;

const DAY: Duration = Duration::from_secs(86_400);
const MOMENT: Duration = Duration::from_millis(50);

/// What tools have done.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Receipt {
    cents: u64,
}

#[tool]
async fn pay(log: &Resource<Log>, cents: u64) -> Result<Receipt, ToolError> {
    if cents == 0 {
        return Err("there is nothing to pay".into());
    }
    log.add(format!("pay {cents}"));
    Ok(Receipt { cents })
}

#[tool(approval)]
async fn refund(log: &Resource<Log>, cents: u64) {
    log.add(format!("refund {cents}"));
}

#[tool(idempotent)]
async fn echo(number: u32) -> u32 {
    number
}

agent! {
    /// Plays its prompt.
    Player { system: "Play.", tools: [refund, crate::stage::wait_at_gate] }
}

struct Desk {
    stage: Stage,
    log: Log,
}

impl Desk {
    fn new() -> Self {
        Self { stage: Stage::new(), log: Log::default() }
    }

    fn builder(&self) -> RuntimeBuilder {
        self.stage.builder().resource(self.log.clone())
    }

    async fn open<A: zeitlich::agent::Agent>(&self) -> Runtime {
        self.stage.world.open(self.builder().agent::<A>()).await
    }
}

#[track_caller]
fn stall<T>(outcome: &Outcome<T>, kind: FailureKind) -> String {
    match &outcome.exit {
        Exit::Stalled(why) if why.kind() == kind => why.to_string(),
        _ => panic!("{outcome:#?}"),
    }
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T, Error>, kind: RequestErrorKind) -> String {
    match result {
        Err(Error::Request(why)) if why.kind() == kind => why.to_string(),
        other => panic!("{other:?}"),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}

/// The output of the run that a decision or a signal has set going, as JSON.
async fn end(handle: Result<zeitlich::RunHandle, Error>) -> String {
    handle.unwrap().end().await.unwrap().into_output().unwrap()
}
