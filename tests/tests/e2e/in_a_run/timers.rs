//! A deadline is met, and a decision is acted on, whatever else the tree is doing.

use std::time::Duration;

use zeitlich::testing::Clock;
use zeitlich::{EventKind, RunStatus};
use zeitlich_tests::on_temporal;

use super::*;

/// Enough for a tree to reach the state that a test is about.
const DEADLINE: Duration = Duration::from_secs(4);
const DENIED: &str = "!the call was denied: nobody answered in time";

/// Waits for approval only briefly.
#[tool(approval, deadline = DEADLINE)]
async fn urgent(ledger: &Resource<Ledger>) {
    ledger.add("urgent");
}

/// Waits for approval, and then for the gate.
#[tool(approval)]
async fn slow(gate: &Resource<Gate>) -> &'static str {
    wait_at_gate(gate).await
}

subagent! {
    /// Works below the clerk.
    Junior { system: "", tools: [urgent, gated, slow, wait_at_gate], subagents: [Junior] }
}

agent! { Clerk { system: "", tools: [urgent, wait_at_gate], subagents: [Junior] } }

agent! { Asker { system: "", tools: [gated] } }
agent! { Witness { system: "", tools: [gated], model: "spare" } }

/// Waits for the result of `urgent`, at whatever depth.
async fn until_urgent_has_ended(run: &mut RunHandle) {
    let ended = async {
        loop {
            let event = run.next_event().await.expect("the run stopped first");
            if matches!(event.kind, EventKind::ToolEnded { call, .. } if call.name == "urgent") {
                return;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ended).await.expect("the deadline was missed");
}

/// The results of the run `r`, or of its one descendant at `depth`.
async fn results_at(runtime: &Runtime, depth: usize) -> Vec<String> {
    let mut thread = zeitlich::ThreadId::from("r");
    for _ in 0..depth {
        thread = children(runtime, thread).await.remove(0).thread_id;
    }
    result_texts(runtime, thread).await
}

fn nested(depth: usize, act: Act) -> Act {
    if depth == 0 { act } else { ask("Junior", [nested(depth - 1, act)]) }
}

async fn is_denied_beside_a_blocked_call(depth: usize) {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = nested(depth, together([bare("urgent"), wait()]));
    let mut run = runtime.start::<Clerk>(play("r", [calls])).await.unwrap();
    until_urgent_has_ended(&mut run).await;

    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(results_at(&runtime, depth).await, [DENIED, "passed"]);
    assert_eq!(set.stage.gate.arrivals(), 1);
}

#[tokio::test]
async fn a_deadline_is_met_while_a_sibling_is_blocked() {
    is_denied_beside_a_blocked_call(0).await;
}

#[tokio::test]
async fn a_deadline_is_met_in_a_subagent_whose_other_call_is_blocked() {
    is_denied_beside_a_blocked_call(1).await;
}

#[tokio::test]
async fn a_deadline_in_a_waiting_subagent_is_met_while_a_call_of_the_root_is_blocked() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = together([nested(2, bare("urgent")), wait()]);
    let mut run = runtime.start::<Clerk>(play("r", [calls])).await.unwrap();
    until_urgent_has_ended(&mut run).await;

    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(results_at(&runtime, 2).await, [DENIED]);
}

#[tokio::test]
async fn a_deadline_is_met_while_a_sibling_has_stalled() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = together([bare("urgent"), ask("Junior", [Act::Outage])]);
    assert_eq!(runtime.run::<Clerk>(play("r", [calls])).await.unwrap().exit.reason(), "stalled");
    until(async || {
        let run = runtime.run_info("r").await.unwrap();
        run.pending.is_empty() && run.status.name() == "stalled"
    })
    .await;

    set.stage.gate.open();
    assert_eq!(rest(runtime.resume("r")).await.exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, [DENIED, "mended"]);
}

#[tokio::test]
async fn a_deadline_that_the_root_shows_is_met_while_its_subagent_works_on_another_call() {
    let set = Set::new();
    let runtime = set.open::<Clerk>().await;
    let calls = nested(1, together([bare("slow"), bare("urgent")]));
    let waiting = runtime.run::<Clerk>(play("r", [calls])).await.unwrap();
    let slow_item = waiting.pending.iter().find(|item| item.tool == "slow").unwrap();
    let run = runtime.approve("r", &slow_item.id).await.unwrap();
    set.stage.gate.reached_by(1).await;

    let child = &slow_item.run_id;
    until(async || runtime.run_info(child).await.unwrap().pending.is_empty()).await;
    until(async || runtime.run_info("r").await.unwrap().pending.is_empty()).await;
    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(results_at(&runtime, 1).await, ["passed", DENIED]);
}

#[tokio::test]
async fn a_decision_reaches_a_subagent_that_works_on_another_call() {
    for depth in [1, 2] {
        let set = Set::new();
        let runtime = set.open::<Clerk>().await;
        let calls = nested(depth, together([bare("slow"), with("gated", "a")]));
        let waiting = runtime.run::<Clerk>(play("r", [calls])).await.unwrap();
        let item = |tool| &waiting.pending.iter().find(|item| item.tool == tool).unwrap().id;
        runtime.approve("r", item("slow")).await.unwrap();
        set.stage.gate.reached_by(1).await;

        let run = runtime.approve("r", item("gated")).await.unwrap();
        until(async || set.ledger.lines() == ["a"]).await;
        set.stage.gate.open();
        assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
        assert_eq!(results_at(&runtime, depth).await, ["passed", "a"]);
        assert_eq!((set.ledger.lines().len(), set.stage.gate.arrivals()), (1, 1));
    }
}

#[tokio::test]
async fn a_runtime_without_the_model_leaves_an_overdue_run_to_one_that_has_it() {
    let (set, clock, hour) = (Set::new(), Clock::new(), Duration::from_secs(3600));
    let without_a_key = Runtime::builder()
        .agent::<Asker>()
        .agent::<Witness>()
        .named_model("spare", set.stage.model.clone())
        .resource(set.ledger.clone())
        .answer_deadline(hour)
        .clock(&clock);
    let with_a_key = without_a_key.clone().model(set.stage.model.clone());
    let service = set.stage.world.open(with_a_key.clone()).await;
    service.run::<Asker>(play("r", [with("gated", "a")])).await.unwrap();
    service.run::<Witness>(play("later", [with("gated", "b")])).await.unwrap();
    service.shut_down().await;

    clock.advance(2 * hour);
    let admin = set.stage.world.client(without_a_key).await;
    // On Temporal a client takes no steps, whatever models it has.
    if !on_temporal() {
        // It has the model of the later run, so the end of that shows that it has seen both.
        until(async || admin.run_info("later").await.unwrap().status.has_ended()).await;
    }
    let status = admin.run_info("r").await.unwrap().status;
    assert_eq!(status, RunStatus::Stopped(Exit::WaitingForInput));

    let service = set.stage.world.open(with_a_key).await;
    if on_temporal() {
        // The workflow's timer does not follow the test's clock.
        service.resume("r").await.unwrap();
    }
    until(async || service.run_info("r").await.unwrap().status.has_ended()).await;
    assert_eq!(result_texts(&service, "r").await, [DENIED]);
    assert_eq!(service.run_info("r").await.unwrap().text, "done");
}
