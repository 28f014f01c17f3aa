//! Queued runs and the limits on runs at work, on the embedded engine.

use std::sync::{Arc, Mutex};

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::{Embedded, RunFilter, RunStatus};
use zeitlich_tests::until;

use crate::stage::{Act, Stage, call, play, wait, wait_at_gate};

/// The namespaces of the calls of `sign`, in order.
#[derive(Clone, Default)]
struct Book(Arc<Mutex<Vec<String>>>);

/// Writes a name down.
#[tool]
async fn sign(book: &Resource<Book>, name: String) {
    book.0.lock().unwrap().push(name);
}

/// Needs a person.
#[tool(approval)]
async fn refund() {}

agent! { Desk { system: "", tools: [wait_at_gate, sign, refund] } }
agent! { Other { system: "" } }

struct Office {
    stage: Stage,
    book: Book,
}

impl Office {
    fn new() -> Self {
        Self { stage: Stage::new(), book: Book::default() }
    }

    async fn open(&self, settings: impl FnOnce(Embedded) -> Embedded) -> Runtime {
        let builder = self.stage.builder().agent::<Desk>().resource(self.book.clone());
        builder.embedded(settings(self.stage.world.database())).await.unwrap()
    }

    fn signed(&self) -> Vec<String> {
        self.book.0.lock().unwrap().clone()
    }
}

fn signs(name: &str) -> Act {
    call("sign", json!({"name": name}))
}

async fn count(runtime: &Runtime, status: &str) -> usize {
    let runs = runtime.runs(RunFilter::new()).await.unwrap();
    runs.iter().filter(|run| run.status.name() == status).count()
}

#[tokio::test]
async fn a_queued_run_waits_for_a_worker_and_can_be_cancelled_until_then() {
    let office = Office::new();
    let front = office.open(|it| it).await;
    let request = play("r", [signs("r")]).queued();
    let handle = front.start::<Desk>(request.clone()).await.unwrap();
    front.start::<Desk>(request).await.unwrap();
    front.start::<Desk>(play("c", [signs("c")]).queued()).await.unwrap();
    assert_eq!(front.run_info("c").await.unwrap().status, RunStatus::Queued);
    assert_eq!(front.cancel("c").await.unwrap().exit, Exit::Cancelled);
    assert_eq!(front.run_info("r").await.unwrap().status, RunStatus::Queued);
    assert!(office.signed().is_empty());

    let _worker = office.open(|it| it).await.recover();
    assert_eq!(handle.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(office.signed(), ["r"]);
}

#[tokio::test]
async fn a_process_at_its_limit_queues_what_it_starts_and_a_waiting_run_takes_no_slot() {
    let office = Office::new();
    let runtime = office.open(|it| it.runs_per_process(2)).await;
    let asked = runtime.run::<Desk>(play("asks", [call("refund", json!({}))])).await.unwrap();
    let mut handles = Vec::new();
    for id in 0..5 {
        handles.push(runtime.start::<Desk>(play(&id.to_string(), [wait()])).await.unwrap());
    }
    office.stage.gate.reached_by(2).await;
    let approved = runtime.approve("asks", &asked.pending[0].id).await.unwrap();
    until(async || count(&runtime, "queued").await == 4).await;
    assert_eq!(runtime.cancel("4").await.unwrap().exit, Exit::Cancelled);
    assert_eq!((office.stage.gate.arrivals(), count(&runtime, "running").await), (2, 2));

    office.stage.gate.open();
    assert_eq!(approved.outcome().await.unwrap().exit, Exit::Completed);
    runtime.clone().shut_down().await;
    assert_eq!(count(&runtime, "completed").await, 5);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_oldest_queued_run_comes_first() {
    let office = Office::new();
    let front = office.open(|it| it.runs_per_process(0)).await;
    let names = Vec::from_iter((0..12).map(|id| id.to_string()));
    for name in &names {
        front.start::<Desk>(play(name, [wait(), signs(name)])).await.unwrap();
    }
    let _worker = office.open(|it| it.runs_per_process(1)).await.recover();
    office.stage.gate.reached_by(1).await;
    assert_eq!(front.run_info("0").await.unwrap().status, RunStatus::Running);
    office.stage.gate.open();
    until(async || office.signed().len() == names.len()).await;
    assert_eq!(office.signed()[0], "0");
}

#[tokio::test]
async fn a_busy_namespace_starves_no_other() {
    let office = Office::new();
    let front = office.open(|it| it.runs_per_process(0)).await;
    let (busy, quiet) = (front.namespace("busy"), front.namespace("quiet"));
    for id in 0..40 {
        busy.start::<Desk>(play(&id.to_string(), [wait(), signs("busy")])).await.unwrap();
    }
    for id in ["a", "b"] {
        quiet.start::<Desk>(play(id, [wait(), signs("quiet")])).await.unwrap();
    }
    let _worker = office.open(|it| it.runs_per_process(1)).await.recover();
    office.stage.gate.reached_by(1).await;
    office.stage.gate.open();
    until(async || office.signed().len() == 42).await;
    let last_quiet = office.signed().iter().rposition(|it| it == "quiet").unwrap();
    assert!(last_quiet < 15, "{:?}", office.signed());
}

#[tokio::test]
async fn the_limit_of_a_namespace_holds_across_processes() {
    let office = Office::new();
    let open = async || office.open(|it| it.runs_per_namespace(3)).await;
    let processes = [open().await, open().await, open().await];
    let _workers = [processes[0].recover(), processes[1].recover()];
    for (id, process) in (0..12).zip(processes.iter().cycle()) {
        process.start::<Desk>(play(&id.to_string(), [wait()])).await.unwrap();
    }
    office.stage.gate.reached_by(3).await;
    let other = processes[0].namespace("other");
    let other = other.run::<Desk>(play("r", [signs("other")]).queued());
    assert_eq!(other.await.unwrap().exit, Exit::Completed);
    assert_eq!(office.stage.gate.arrivals(), 3);

    office.stage.gate.open();
    until(async || count(&processes[0], "completed").await == 12).await;
    assert_eq!(office.stage.gate.arrivals(), 12);
}

#[tokio::test]
async fn a_front_end_leaves_an_approved_run_to_the_workers() {
    let office = Office::new();
    let (front, back) =
        (office.open(|it| it.runs_per_process(0)).await, office.open(|it| it).await);
    let asked = back.run::<Desk>(play("r", [call("refund", json!({})), signs("r")])).await.unwrap();
    let approved = front.approve("r", &asked.pending[0].id).await.unwrap();
    until(async || count(&front, "queued").await == 1).await;
    assert!(office.signed().is_empty());
    let _worker = back.recover();
    assert_eq!(approved.outcome().await.unwrap().exit, Exit::Completed);
}

#[tokio::test]
async fn runs_that_a_worker_cannot_take_do_not_block_the_queue() {
    let office = Office::new();
    let front = office.stage.builder().agent::<Other>().embedded(office.stage.world.database());
    let front = front.await.unwrap();
    for id in 0..40 {
        front.start::<Other>(play(&id.to_string(), []).queued()).await.unwrap();
    }
    let worker = office.open(|it| it).await;
    let mut recovery = worker.recover();
    assert_eq!(worker.run::<Desk>(play("r", []).queued()).await.unwrap().exit, Exit::Completed);
    assert!(recovery.next_failure().await.1.to_string().contains("Other"));
    assert_eq!(count(&front, "queued").await, 40);
}
