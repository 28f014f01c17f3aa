//! Deleting threads, pruning runs, and removing what runs have kept.

mod kept;
mod pruning;
mod space;

use std::time::Duration;

use zeitlich::prelude::*;
use zeitlich::{Error, Prune, RunFilter};

use crate::stage::*;

zeitlich::testing::fake_provider!(
    Host,
    caps = [pause, resume, snapshot, restore, fork],
    features = [files, exec, persistent]
);

subagent! {
    /// Remembers, and has checkpoints.
    Scribe { system: "", thread: continue, tools: [leave_mark], sandbox: Host { checkpoint: every_turn } }
}

subagent! {
    /// Keeps its sandbox.
    Hoarder { system: "", sandbox: Host { shutdown: keep } }
}

agent! { Lead { system: "", tools: [wait_at_gate], subagents: [Scribe, Hoarder] } }
agent! { Chat { system: "", tools: [leave_mark, wait_at_gate], sandbox: Host { mode: continue, shutdown: pause } } }
agent! { Spender { system: "", sandbox: Host { mode: continue, shutdown: destroy } } }
agent! { Saver { system: "", sandbox: Host { shutdown: snapshot } } }

async fn start() -> (Stage, Host, Runtime) {
    let (stage, host) = (Stage::new(), Host::new());
    let builder =
        stage.builder().agent::<Lead>().agent::<Chat>().agent::<Spender>().agent::<Saver>();
    let runtime = stage.world.open(builder.provider(host.clone())).await;
    (stage, host, runtime)
}

fn everything() -> Prune {
    Prune::older_than(Duration::ZERO)
}

async fn run_ids(runtime: &Runtime) -> Vec<String> {
    let runs = runtime.runs(RunFilter::new()).await.unwrap();
    runs.iter().rev().map(|run| run.run_id.to_string()).collect()
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, Error>, part: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(part), "{error}");
}
