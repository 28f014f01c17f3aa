//! Only the time in which a step is at work counts: against a time-out, and in `RunInfo::worked`.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;
use zeitlich::prelude::*;
use zeitlich_tests::result_texts;

use crate::stage::*;

/// Far more than the subagent works in any of these tests.
const TIME_OUT: Duration = Duration::from_secs(8);
const SOME_TIME: Duration = Duration::from_secs(1);

/// Waits for approval.
#[tool(approval)]
async fn sign() -> &'static str {
    "signed"
}

subagent! {
    /// Has little time.
    Hasty { system: "", tools: [wait_at_gate, sign], timeout: TIME_OUT }
}

agent! { Lead { system: "", tools: [wait_at_gate, sign], subagents: [Hasty] } }

#[tokio::test]
async fn the_time_without_a_process_does_not_count_against_a_time_out() {
    let stage = Stage::new();
    let builder = stage.builder().agent::<Lead>();
    let request = play("r", [ask("Hasty", [wait()])]);
    stage.world.crash::<Lead>(builder.clone(), request, async || stage.gate.arrivals() == 1).await;
    sleep(TIME_OUT + SOME_TIME).await;

    stage.gate.open();
    let runtime = stage.world.open(builder).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["done"]);
}

#[tokio::test]
async fn the_wait_for_a_person_does_not_count_against_a_time_out() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    let request = play("r", [ask("Hasty", [call("sign", json!({}))])]);
    let waiting = runtime.run::<Lead>(request).await.unwrap();
    sleep(TIME_OUT + SOME_TIME).await;

    runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["done"]);
}

/// Plays `acts`, which wait at the gate and then for approval, each for some time. Both bounds
/// follow from the order of events, however slow the machine is.
async fn counts_the_work_and_not_the_wait(acts: Vec<Act>) {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    let start = Instant::now();
    let run = runtime.start::<Lead>(play("r", acts)).await.unwrap();
    stage.gate.reached_by(1).await;
    sleep(SOME_TIME).await;
    stage.gate.open();
    let waiting = run.outcome().await.unwrap();
    sleep(SOME_TIME).await;
    runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();

    let possible = SOME_TIME..=start.elapsed() - SOME_TIME;
    let below = children(&runtime, "r").await.into_iter().map(|child| child.run_id);
    for run in below.chain(["r".into()]) {
        let worked = runtime.run_info(&run).await.unwrap().worked;
        assert!(possible.contains(&worked), "`{run}` worked for {worked:?}, not {possible:?}");
    }
}

#[tokio::test]
async fn a_root_knows_how_long_it_worked() {
    counts_the_work_and_not_the_wait(vec![wait(), call("sign", json!({}))]).await;
}

#[tokio::test]
async fn the_work_of_a_subagent_counts_for_it_and_for_its_root() {
    counts_the_work_and_not_the_wait(vec![ask("Hasty", [wait(), call("sign", json!({}))])]).await;
}
