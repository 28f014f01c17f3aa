//! The HTTP API, mounted in an application's own router.

mod actions;
mod ag_ui;
mod bad_input;
mod causes;
pub mod client;
mod connections;
mod events;
mod fuzz;
pub mod inspector;
mod openapi;
mod options;
mod reads;
mod rights;
mod shapes;
mod tenants;
mod workflows;

use axum::Router;
use client::{Client, Reply, column};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use zeitlich::RuntimeBuilder;
use zeitlich::prelude::*;
use zeitlich::server::Api;
use zeitlich::testing::fake_provider;

use crate::stage::*;

fake_provider!(Lab, caps = [pause, resume, snapshot, restore, fork]);

/// Pays, once that is approved.
#[tool(approval)]
async fn pay(to: String) -> String {
    format!("paid {to}")
}

/// Rejects the turn, until the gate is open.
#[tool]
async fn object(gate: &Resource<Gate>) -> Result<&'static str, ToolError> {
    let is_first = !gate.is_open();
    gate.open();
    if is_first { Err(ToolError::rewind("once more")) } else { Ok("content") }
}

/// Tells who the run is for.
#[tool]
async fn whoami(call: &CallContext) -> String {
    let run = call.run();
    format!("{:?} {:?}", run.context::<Option<String>>().unwrap(), run.metadata("user"))
}

subagent! {
    /// Helps in a copy of the sandbox.
    Helper {
        system: "",
        tools: [leave_mark, wait_at_gate, pay],
        sandbox: Lab { source: inherit, continuation: fork },
    }
}

agent! {
    Desk {
        system: "",
        tools: [leave_mark, wait_at_gate, pay, object, whoami, AskUserQuestion, FileWrite, FileEdit],
        subagents: [Helper],
        sandbox: Lab { checkpoint: every_turn },
    }
}

/// An application on loopback, which stops when this is dropped.
struct Site {
    api: Client,
    server: JoinHandle<()>,
}

impl Site {
    async fn of(app: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let api = Client::new(&format!("http://{}/agents", listener.local_addr().unwrap()));
        Self { api, server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }) }
    }

    async fn serving(runtime: &Runtime) -> Self {
        Self::of(Router::new().nest_service("/agents", Api::open(runtime.clone()))).await
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.abort();
    }
}

struct Set {
    stage: Stage,
    lab: Lab,
}

impl Set {
    fn new() -> Self {
        Self { stage: Stage::new(), lab: Lab::new() }
    }

    fn builder(&self) -> RuntimeBuilder {
        self.stage.builder().provider(self.lab.clone()).agent::<Desk>()
    }

    async fn serve(&self) -> (Runtime, Site) {
        let runtime = self.stage.world.open(self.builder()).await;
        let site = Site::serving(&runtime).await;
        (runtime, site)
    }
}

/// The body that starts the run `id`, on a thread of the same name.
fn starting(id: &str, acts: impl IntoIterator<Item = Act>) -> Value {
    json!({"run_id": id, "thread_id": id, "prompt": script(acts)})
}

fn paying(to: &str) -> Act {
    call("pay", json!({"to": to}))
}
