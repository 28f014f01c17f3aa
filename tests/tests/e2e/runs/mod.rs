//! Runs and threads, without sandboxes or subagents.

mod calls;
mod configured;
mod crashes;
mod documents;
mod endings;
mod journal;
mod replies;
mod requests;
mod retries;
mod sizes;
mod stalls;
mod threads;
mod unread_events;
mod used_ids;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use zeitlich::RuntimeBuilder;
use zeitlich::model::{ModelError, ModelErrorKind};
use zeitlich::prelude::*;
use zeitlich::testing::ScriptedModel;

const FOREVER: Duration = Duration::from_secs(3600);

/// Gets a line each time a tool really runs.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Vec<String>>>);

impl Ledger {
    /// Returns how often the line is there now.
    fn add(&self, line: impl Into<String>) -> usize {
        let (line, mut lines) = (line.into(), self.0.lock().unwrap());
        lines.push(line.clone());
        lines.iter().filter(|it| **it == line).count()
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Notes(Vec<String>);

/// Adds two numbers.
#[tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// Has an effect.
#[tool]
async fn mark(line: Option<String>, ledger: &Resource<Ledger>) -> String {
    let line = line.unwrap_or_else(|| "default".to_owned());
    ledger.add(&line);
    line
}

/// Has an effect, and never returns.
#[tool]
async fn hang(ledger: &Resource<Ledger>) {
    ledger.add("hang");
    tokio::time::sleep(FOREVER).await;
}

/// Never returns the first time.
#[tool(idempotent)]
async fn hang_once(call: &CallContext, ledger: &Resource<Ledger>) -> &'static str {
    if ledger.add(call.idempotency_key()) == 1 {
        tokio::time::sleep(FOREVER).await;
    }
    "again"
}

/// Changes the state, and may then fail.
#[tool]
async fn note(text: String, notes: &mut State<Notes>) -> Result<String, &'static str> {
    tokio::time::sleep(Duration::from_millis(20 / (notes.0.0.len() as u64 + 1))).await;
    notes.0.0.push(text.clone());
    if text == "bad" { Err("refused") } else { Ok(notes.0.0.join(",")) }
}

/// Returns many bytes.
#[tool]
async fn fill(bytes: usize) -> String {
    format!("start{}end", "x".repeat(bytes))
}

agent! {
    Worker {
        system: "You work.",
        tools: [add, mark, hang, hang_once, note, fill],
        state: Notes,
    }
}

fn worker(model: &ScriptedModel, ledger: &Ledger) -> RuntimeBuilder {
    zeitlich_tests::builder().agent::<Worker>().model(model.clone()).resource(ledger.clone())
}

fn error(kind: ModelErrorKind) -> ModelError {
    ModelError::new(kind, format!("a {kind:?} error"))
}

fn named(id: &str) -> RunRequest {
    RunRequest::new("Go.").id(id).thread("t")
}
