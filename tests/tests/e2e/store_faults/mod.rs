//! A store that fails in the middle of a run. The run waits for it, says so, and loses nothing.

mod on_sqlite;
#[cfg(all(feature = "temporal", target_os = "linux"))]
mod on_temporal;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use tracing::Level;
use zeitlich::prelude::*;
use zeitlich::{EventKind, RunHandle, RuntimeBuilder};
use zeitlich_tests::{result_texts, until};

use crate::stage::*;
use crate::subscriber::Logs;

/// A store of one test's own, and one way for it to fail.
trait FaultyStore: Send + Sync + 'static {
    /// A runtime that drives runs.
    async fn worker(&self, builder: RuntimeBuilder) -> Runtime;
    /// One that stands for another process, and only reads.
    async fn reader(&self, builder: RuntimeBuilder) -> Runtime;
    fn fail(&self);
    fn mend(&self);
    /// How messages name it.
    fn name(&self) -> String;
}

/// Counts the payments, and makes the store fail during the first.
#[derive(Clone)]
struct Till {
    payments: Arc<AtomicUsize>,
    fail_store: Arc<dyn Fn() + Send + Sync>,
}

/// Must not happen twice. It returns once the gate is open.
#[tool]
async fn pay(till: &Resource<Till>, gate: &Resource<Gate>) -> &'static str {
    if till.payments.fetch_add(1, Ordering::SeqCst) == 0 {
        (till.fail_store)();
    }
    wait_at_gate(gate).await;
    "paid"
}

/// Returns once the store has failed.
#[tool]
async fn witness(gate: &Resource<Gate>) {
    while gate.arrivals() == 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Far more than the subagent works.
const TIME_OUT: Duration = Duration::from_secs(8);

subagent! {
    /// Helps.
    Helper { system: "", tools: [witness] }
}

subagent! {
    /// Has little time.
    Hasty { system: "", tools: [pay], timeout: TIME_OUT }
}

agent! { Cashier { system: "", tools: [pay], subagents: [Helper, Hasty] } }

fn payment() -> Act {
    call("pay", json!({}))
}

/// The run `r`, from the moment at which its store fails.
struct Incident<S> {
    store: Arc<S>,
    stage: Stage,
    till: Till,
    logs: Logs,
    reader: Runtime,
    run: RunHandle,
}

impl<S: FaultyStore> Incident<S> {
    /// Returns once a payment has made the store fail, and waits at the gate.
    async fn begin(store: S, act: Act) -> Self {
        let (store, stage, logs) = (Arc::new(store), Stage::new(), Logs::start());
        let failing = Arc::clone(&store);
        let till = Till { payments: Arc::default(), fail_store: Arc::new(move || failing.fail()) };
        let builder = stage.builder().agent::<Cashier>().resource(till.clone());
        let worker = store.worker(builder).await;
        let reader = store.reader(Runtime::builder()).await;
        let run = worker.start::<Cashier>(play("r", [act])).await.unwrap();
        stage.gate.reached_by(1).await;
        Self { store, stage, till, logs, reader, run }
    }

    /// The same, with a payment whose result the store does not take.
    async fn with_a_result_in_hand(store: S) -> Self {
        let incident = Self::begin(store, payment()).await;
        incident.stage.gate.open();
        incident
    }

    async fn until_logged(&self, levels: &[Level]) {
        let name = self.store.name();
        until(async || self.logs.levels_of(&name).iter().any(|level| levels.contains(level))).await;
    }

    async fn until_the_status_shows_it(&self) {
        let status = async || self.reader.run_info("r").await.unwrap().status;
        until(async || status().await.name() == "waiting_for_store").await;
    }

    /// Mends the store, and checks that the run goes on by itself and repeats nothing.
    async fn ends_with(mut self, results: &[&str], requests: usize) -> Retries {
        self.store.mend();
        self.stage.gate.open();
        let mut retries = Retries(0);
        let events = async {
            while let Some(event) = self.run.next_event().await {
                if let EventKind::Retrying { cause, .. } = event.kind {
                    assert!(cause.contains(&self.store.name()), "{cause}");
                    retries.0 += 1;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(60), events).await.expect("the run hangs");

        assert_eq!(self.run.outcome().await.unwrap().exit, Exit::Completed);
        // A client learns that its connection was closed from its next request.
        until(async || self.reader.run_info("r").await.is_ok()).await;
        assert_eq!(self.reader.run_info("r").await.unwrap().status.name(), "completed");
        assert_eq!(result_texts(&self.reader, "r").await, results);
        assert_eq!(self.till.payments.load(Ordering::SeqCst), 1);
        assert_eq!(self.stage.model.requests(), requests);
        retries
    }
}

/// How many `Retrying` events a run had.
#[derive(Debug, PartialEq, PartialOrd)]
struct Retries(usize);

/// For a store that can still be read. The log must have one of `levels`.
async fn waits_and_says_so(store: impl FaultyStore, levels: &[Level]) {
    let incident = Incident::with_a_result_in_hand(store).await;
    incident.until_logged(levels).await;
    incident.until_the_status_shows_it().await;
    assert!(incident.ends_with(&["paid"], 2).await > Retries(0));
}

/// The payment is first in its reply, so the store has failed when the subagent's run is created.
/// Where workers race and the subagent wins, it meets the fault at a later commit.
async fn a_subagent_that_cannot_start_cuts_off_no_sibling(store: impl FaultyStore) {
    let subagent = ask("Helper", [call("witness", json!({}))]);
    let incident = Incident::begin(store, together([payment(), subagent])).await;
    incident.until_the_status_shows_it().await;
    incident.ends_with(&["paid", "done"], 4).await;
}

async fn the_wait_is_not_a_subagents_working_time(store: impl FaultyStore) {
    let incident = Incident::begin(store, ask("Hasty", [payment()])).await;
    incident.stage.gate.open();
    tokio::time::sleep(TIME_OUT + Duration::from_secs(1)).await;
    incident.ends_with(&["done"], 4).await;
}
