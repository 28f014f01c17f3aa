//! What happens inside a run: waiting, messages, hooks, rewinds, tasks, budgets and compaction.

mod approvals;
mod compaction;
mod deploys;
mod forks;
mod hand_overs;
mod hooks;
mod jobs;
mod limits;
mod long_runs;
mod messages;
mod misfits;
mod money;
mod rewind;
mod stalls;
mod states;
mod tasks;
mod timers;
mod typed;
mod waiting;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeitlich::prelude::*;
use zeitlich::testing::fake_provider;
use zeitlich::{Error, Outcome, RunHandle, RuntimeBuilder};
use zeitlich_tests::{result_texts, until};

use crate::stage::*;

fake_provider!(Lab, caps = [pause, resume, snapshot, restore]);

/// Gets a line each time a tool or a hook really runs.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Vec<String>>>);

impl Ledger {
    fn of(context: &CallContext) -> Self {
        Self::clone(&context.borrow::<Resource<Self>>().unwrap())
    }

    fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct Count(u32);

/// Has an effect.
#[tool]
async fn create(name: String, ledger: &Resource<Ledger>) -> String {
    ledger.add(&name);
    name
}

/// Has an effect, once it is approved.
#[tool(approval)]
async fn gated(name: String, ledger: &Resource<Ledger>) -> String {
    create(name, ledger).await
}

/// Changes the state.
#[tool]
async fn count(state: &mut State<Count>) -> u32 {
    state.0.0 += 1;
    state.0.0
}

fn with(tool: &str, name: &str) -> Act {
    call(tool, json!({"name": name}))
}

fn bare(tool: &str) -> Act {
    call(tool, json!({}))
}

struct Set {
    stage: Stage,
    ledger: Ledger,
    lab: Lab,
}

impl Set {
    fn new() -> Self {
        Self { stage: Stage::new(), ledger: Ledger::default(), lab: Lab::new() }
    }

    fn builder(&self) -> RuntimeBuilder {
        self.stage.builder().resource(self.ledger.clone()).provider(self.lab.clone())
    }

    async fn open<A: zeitlich::agent::Agent>(&self) -> Runtime {
        self.stage.world.open(self.builder().agent::<A>()).await
    }
}

async fn rest<T>(handle: impl Future<Output = Result<RunHandle<T>, Error>>) -> Outcome<T> {
    handle.await.unwrap().outcome().await.unwrap()
}
