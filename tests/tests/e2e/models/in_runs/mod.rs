//! The clients in whole runs, on the engine under test.

mod binding;
mod calls;
mod context;
mod cuts;
mod fallback;
mod gpt;
mod limits;
mod moving;
mod output;
mod overrun;
mod prefix;
mod repairs;
mod schemas;
mod signatures;
mod stops;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use zeitlich::model::Model;
use zeitlich::prelude::*;
use zeitlich::testing::conformance::{FakeService, Script};
use zeitlich::{Outcome, RuntimeBuilder};
use zeitlich_tests::World;

use super::services::Api;

/// Adds two numbers.
#[tool(idempotent)]
async fn add(a: i64, b: i64) -> String {
    format!("Sum{}", a + b)
}

/// Takes no arguments.
#[tool]
async fn now() -> &'static str {
    "Noon"
}

/// Has only an optional argument.
#[tool]
async fn purge(filter: Option<String>) -> String {
    format!("Purged {filter:?}")
}

/// Never returns the first time.
#[tool(idempotent)]
async fn hang_once(has_hung: &Resource<Arc<AtomicBool>>) -> &'static str {
    if !has_hung.swap(true, Ordering::SeqCst) {
        std::future::pending::<()>().await;
    }
    "Back"
}

agent! { Clerk { system: "You work.", tools: [add, now, purge] } }

agent! { Sleeper { system: "You wait.", tools: [add, hang_once] } }

fn clerk(model: impl Model) -> RuntimeBuilder {
    zeitlich_tests::builder().agent::<Clerk>().model(model)
}

fn go() -> RunRequest {
    RunRequest::new("Go.").id("r").thread("t")
}

/// A service that gives these answers, and after them the text `Done.`.
async fn scripted(api: Api, scripts: impl IntoIterator<Item = Script>) -> FakeService {
    let scripts = Mutex::new(Vec::from_iter(scripts).into_iter());
    api.serve(move |_| scripts.lock().unwrap().next().unwrap_or(Script::new().say("Done."))).await
}

/// Kills a run of the sleeper in `hang_once`, and has another runtime finish it.
async fn crash_and_resume(model: impl Model + Clone) {
    let (world, has_hung) = (World::new(), Arc::<AtomicBool>::default());
    let builder = zeitlich_tests::builder().agent::<Sleeper>().model(model);
    let builder = builder.resource(Arc::clone(&has_hung));
    world.crash::<Sleeper>(builder.clone(), go(), async || has_hung.load(Ordering::SeqCst)).await;
    let runtime = world.open(builder).await;
    assert_eq!(runtime.resume("r").await.unwrap().outcome().await.unwrap().text, "Done.");
}

/// Runs the clerk, and gives its events too.
async fn watched(runtime: &Runtime) -> (Outcome, Vec<EventKind>) {
    let (mut handle, mut events) = (runtime.start::<Clerk>(go()).await.unwrap(), Vec::new());
    while let Some(event) = handle.next_event().await {
        events.push(event.kind);
    }
    (handle.outcome().await.unwrap(), events)
}

/// What a watcher is left with.
fn shown(events: &[EventKind]) -> String {
    events.iter().fold(String::new(), |text, event| match event {
        EventKind::Text(more) => text + more,
        EventKind::DiscardText => String::new(),
        _ => text,
    })
}
