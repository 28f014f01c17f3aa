//! Redis comes back in an older state, as after a restore or a failover to a replica that lags.

use serde_json::json;
use zeitlich::{Error, FailureKind, Outcome, Redis, RequestErrorKind, StoreErrorKind};
use zeitlich_tests::{server, until};

use super::*;
use crate::cli::redis::OwnRedis;

/// Calls that count how often they ran, and wait until the test lets each end.
#[derive(Clone, Default)]
struct Ledger {
    entries: std::sync::Arc<std::sync::Mutex<Vec<u32>>>,
    ended_below: tokio::sync::watch::Sender<u32>,
}

/// Writes a number in the ledger.
#[tool]
async fn book(number: u32, ledger: &Resource<Ledger>) {
    ledger.entries.lock().unwrap().push(number);
    ledger.ended_below.subscribe().wait_for(|below| number < *below).await.unwrap();
}

/// The same, once it is approved.
#[tool(approval)]
async fn pay(number: u32, ledger: &Resource<Ledger>) {
    ledger.entries.lock().unwrap().push(number);
}

subagent! {
    /// Keeps the books.
    Clerk { system: "", tools: [book] }
}

agent! { Keeper { system: "", tools: [book, pay], subagents: [Clerk] } }

agent! { Joiner { system: "", tools: [book, leave_mark], sandbox: Lab } }

fn booking(numbers: std::ops::Range<u32>) -> Vec<Act> {
    numbers.map(|number| call("book", json!({"number": number}))).collect()
}

struct Office {
    site: Site,
    redis: OwnRedis,
    ledger: Ledger,
}

impl Office {
    fn new() -> Self {
        Self { site: Site::new(), redis: OwnRedis::new(), ledger: Ledger::default() }
    }

    async fn worker(&self) -> Runtime {
        let builder = self.site.stage.builder().agent::<Keeper>().agent::<Joiner>();
        let builder = builder.resource(self.ledger.clone()).provider(self.site.lab.clone());
        let settings = Temporal::new(Redis::new(self.redis.url())).address(server("TEMPORAL"));
        self.site.open(builder, settings.task_queue(&self.site.stage.world.name)).await
    }

    fn entries(&self) -> Vec<u32> {
        self.ledger.entries.lock().unwrap().clone()
    }

    /// Lets the run go on until it is in the call with this number.
    async fn go_to(&self, number: u32) {
        self.ledger.ended_below.send_replace(number);
        until(async || self.entries().contains(&number)).await;
    }

    fn go_to_end(&self) {
        self.ledger.ended_below.send_replace(u32::MAX);
    }

    /// Copies all keys to another database.
    fn back_up(&self) {
        self.script(
            "for _,k in ipairs(redis.call('KEYS','*')) do redis.call('COPY',k,k,'DB',1) end",
        );
    }

    fn go_back(&self) {
        self.redis.command("SWAPDB 0 1");
    }

    fn script(&self, lua: &str) {
        self.redis.command(&format!("EVAL {} 0", lua.replace(' ', "\t")));
    }
}

#[track_caller]
fn assert_ended_for_it<T>(outcome: &Outcome<T>) {
    let Exit::Failed(failure) = &outcome.exit else { panic!("{:?}", outcome.exit) };
    assert_eq!(failure.kind(), FailureKind::StoreWentBack);
    assert!(failure.to_string().contains("start another run on its thread"), "{failure}");
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_working_run_ends_and_its_thread_goes_on_with_a_note() {
    let in_a_subagent = vec![ask("Clerk", booking(0..6)), ask("Clerk", booking(6..7))];
    for acts in [booking(0..6), in_a_subagent] {
        let office = Office::new();
        let (runtime, _second) = (office.worker().await, office.worker().await);
        let run = runtime.start::<Keeper>(play("r", acts)).await.unwrap();
        office.go_to(1).await;
        office.back_up();
        office.go_to(4).await;
        office.go_back();
        office.go_to_end();

        assert_ended_for_it(&run.outcome().await.unwrap());
        assert_ended_for_it(&runtime.resume("r").await.unwrap().outcome().await.unwrap());
        let thread = runtime.thread("r").await.unwrap();
        assert!(thread.messages.last().unwrap().text().contains("record was lost"));
        let next = play("next", booking(9..10)).continue_thread("r");
        assert_eq!(runtime.run::<Keeper>(next).await.unwrap().exit, Exit::Completed);
        assert_eq!(office.entries(), [0, 1, 2, 3, 4, 9]);
    }
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_subagent_that_is_gone_from_the_store_is_not_called_again() {
    let office = Office::new();
    let runtime = office.worker().await;
    let acts = [booking(0..1), vec![ask("Clerk", booking(1..3))]].concat();
    let run = runtime.start::<Keeper>(play("r", acts)).await.unwrap();
    office.go_to(2).await;
    let child = runtime.runs(RunFilter::new().children_of("r")).await.unwrap().remove(0).run_id;
    // The parent's last commit came before the child was stored.
    office.script(&format!(
        "for _,k in ipairs(redis.call('KEYS','*{child}')) do redis.call('DEL',k) end"
    ));
    office.go_to_end();

    assert_ended_for_it(&run.outcome().await.unwrap());
    assert_eq!(office.entries(), [0, 1, 2]);
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_run_whose_workflow_has_closed_repeats_nothing_at_a_new_worker() {
    for is_plain in [false, true] {
        let office = Office::new();
        let (first, workflow) = (office.worker().await, office.site.workflow("r"));
        let (input, queue) =
            (json!(script(booking(0..4))).to_string(), &office.site.stage.world.name);
        let start = ["start", "--type", "Keeper", "--task-queue", queue, "--input", &input];
        workflow.command(&start).await;
        office.go_to(1).await;
        office.back_up();
        office.go_to_end();
        assert_eq!(workflow.ending().await, "COMPLETED");
        first.shut_down().await;
        office.go_back();

        let runtime = office.worker().await;
        if is_plain {
            workflow.command(&start).await;
            assert_eq!(workflow.ending().await, "FAILED");
        }
        assert_ended_for_it(&runtime.resume("r").await.unwrap().outcome().await.unwrap());
        assert_eq!(office.entries(), [0, 1, 2, 3]);
    }
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_fence_that_has_moved_on_by_another_path_hides_nothing() {
    let office = Office::new();
    let first = office.worker().await;
    let run = first.start::<Keeper>(play("r", booking(0..4))).await.unwrap();
    office.go_to(1).await;
    office.back_up();
    office.go_to_end();
    run.outcome().await.unwrap();
    first.shut_down().await;
    office.go_back();
    office.script("redis.call('HINCRBY',redis.call('KEYS','*:run:r')[1],'fence','1000000000000')");

    let runtime = office.worker().await;
    assert_ended_for_it(&runtime.resume("r").await.unwrap().outcome().await.unwrap());
    assert_eq!(office.entries(), [0, 1, 2, 3]);
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn a_workflow_that_waits_for_input_is_woken_and_an_approved_call_runs_once() {
    for backs_up_at_work in [true, false] {
        let office = Office::new();
        let runtime = office.worker().await;
        let paying = |number| call("pay", json!({"number": number}));
        let acts = [booking(0..1), vec![paying(1), paying(2)]].concat();
        let run = runtime.start::<Keeper>(play("r", acts)).await.unwrap();
        office.go_to(0).await;
        if backs_up_at_work {
            office.back_up();
        }
        office.go_to_end();
        let item = run.outcome().await.unwrap().pending.remove(0).id;
        let again = if backs_up_at_work {
            until(async || {
                office.site.workflow("r").command(&["describe"]).await["pendingActivities"]
                    .is_null()
            })
            .await;
            office.go_back();
            runtime.resume("r").await
        } else {
            office.back_up();
            runtime.approve("r", &item).await.unwrap().outcome().await.unwrap();
            office.go_back();
            runtime.approve("r", &item).await
        };
        assert_ended_for_it(&again.unwrap().outcome().await.unwrap());
        assert_eq!(office.entries(), if backs_up_at_work { vec![0] } else { vec![0, 1] });
    }
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn the_id_of_a_run_that_is_gone_is_refused() {
    let office = Office::new();
    let (runtime, workflow) = (office.worker().await, office.site.workflow("r"));
    office.back_up();
    let run = runtime.start::<Keeper>(play("r", booking(0..3))).await.unwrap();
    office.go_to(1).await;
    office.go_back();

    let error = run.outcome().await.unwrap_err();
    assert!(matches!(&error, Error::Store(it) if it.kind() == StoreErrorKind::WentBack), "{error}");
    let assert_refused = async || {
        let error = runtime.start::<Keeper>(play("r", booking(0..3))).await.unwrap_err();
        assert!(matches!(&error, Error::Request(it) if it.kind() == RequestErrorKind::RunIdTaken));
        assert!(error.to_string().contains("gone back in time"), "{error}");
    };
    assert_refused().await;
    office.go_to_end();
    assert_eq!(workflow.ending().await, "FAILED");
    assert_refused().await;

    let (input, queue) = (json!(script(booking(0..3))).to_string(), &office.site.stage.world.name);
    workflow
        .command(&["start", "--type", "Keeper", "--task-queue", queue, "--input", &input])
        .await;
    assert_eq!(workflow.ending().await, "FAILED");
    assert!(workflow.history().await.failure().contains("gone back in time"));
    assert_refused().await;
    assert_eq!(office.entries(), [0, 1]);
}

#[tokio::test]
#[ignore = "needs Temporal and redis-server"]
async fn the_files_that_lost_calls_wrote_are_there_for_the_next_run() {
    let office = Office::new();
    let runtime = office.worker().await;
    let acts = [booking(0..1), vec![mark("lost")], booking(1..2)].concat();
    let run = runtime.start::<Joiner>(play("r", acts)).await.unwrap();
    office.go_to(0).await;
    office.back_up();
    office.go_to(1).await;
    office.go_back();

    assert_ended_for_it(&run.outcome().await.unwrap());
    runtime.run::<Joiner>(play("next", [mark("a")]).continue_thread("r")).await.unwrap();
    assert_eq!(sights(&runtime, "next").await, "[lost]");
}
