//! What only the Temporal engine has, seen as an operator sees it: through the `temporal` command.

mod clients;
mod connecting;
mod continuing;
mod deleting;
mod display;
mod foreign;
mod going_back;
mod machines;
mod operators;
mod plain;
mod recording;
mod server;
mod sizes;
mod workers;

use std::time::Duration;

use server::Workflow;
use zeitlich::prelude::*;
use zeitlich::testing::fake_provider;
use zeitlich::{RunFilter, RuntimeBuilder, Temporal};

use crate::stage::*;

fake_provider!(
    Lab,
    caps = [pause, resume, snapshot, restore, fork],
    features = [files, exec, persistent]
);

subagent! {
    /// Works in a sandbox of its own.
    Helper { system: "", tools: [leave_mark, wait_at_gate], subagents: [Helper], sandbox: Lab }
}

subagent! {
    /// Has little time.
    Hasty { system: "", tools: [echo, linger, wait_at_gate], timeout: Duration::from_secs(3) }
}

/// Gives its text back.
#[tool]
async fn echo(text: String) -> String {
    text
}

/// Takes a fifth of a second.
#[tool]
async fn linger() {
    tokio::time::sleep(Duration::from_millis(200)).await;
}

agent! { Lead { system: "", tools: [echo, wait_at_gate], subagents: [Helper, Hasty] } }

fn echoing(text: impl ToString) -> Act {
    call("echo", serde_json::json!({"text": text.to_string()}))
}

/// A stage whose runtimes are on Temporal, whichever engine the other tests use.
struct Site {
    stage: Stage,
    lab: Lab,
}

impl Site {
    fn new() -> Self {
        Self { stage: Stage::new(), lab: Lab::new() }
    }

    fn builder(&self) -> RuntimeBuilder {
        self.stage.builder().agent::<Lead>().provider(self.lab.clone())
    }

    fn settings(&self) -> Temporal {
        self.stage.world.temporal()
    }

    async fn open(&self, builder: RuntimeBuilder, settings: Temporal) -> Runtime {
        builder.temporal(settings).await.unwrap().namespace(&self.stage.world.name)
    }

    async fn worker(&self) -> Runtime {
        self.open(self.builder(), self.settings()).await
    }

    async fn client(&self) -> Runtime {
        self.open(Runtime::builder().agent::<Lead>(), self.settings().client_only()).await
    }

    fn workflow(&self, run: impl std::fmt::Display) -> Workflow {
        Workflow { id: format!("{}::{run}", self.stage.world.name) }
    }

    /// The workflows of the subagents that the run `r` has called, oldest first.
    async fn children(&self, runtime: &Runtime) -> Vec<Workflow> {
        let runs = runtime.runs(RunFilter::new().children_of("r")).await.unwrap();
        runs.into_iter().rev().map(|run| self.workflow(run.run_id)).collect()
    }
}
