//! `crash_test` on workflows.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use zeitlich::agent::Agent;
use zeitlich::testing::{CrashFailure, CrashReport, Trial, crash_test};

use super::*;

async fn crash<A: Agent>(more: fn(Trial) -> Trial) -> Result<CrashReport, CrashFailure> {
    crash_test::<A>(async || {
        let desk = Desk::new();
        more(Trial::new(desk.builder(), "null")).effects(async move { desk.log.lines() })
    })
    .await
}

#[workflow]
async fn sound(flow: &Flow) -> Result<u64, FlowError> {
    let reads = (0..3).map(|number| flow.call(format!("read-{number}"), echo::with(number)));
    let total = flow.all(3, reads).await?.into_iter().sum::<u32>();
    flow.agent::<Player>("child", "[]").await?;
    flow.call("pay", pay::with(total.into())).await?;
    flow.call("refund", refund::with(1)).await?;
    let tip: u64 = flow.signal("tip").await?;
    let late = flow.signal::<u64>("late").within(DAY).await?;
    flow.sleep("cool-off", DAY).await?;
    Ok(tip + late.unwrap_or(100))
}

#[tokio::test]
async fn a_sound_workflow_passes_at_every_step_and_in_every_order() {
    let report = crash::<sound>(|trial| trial.signal("tip", &7)).await.unwrap();
    assert!(report.exit == Exit::Completed && report.crashes > 30, "{report:?}");
    assert!(report.orders >= 7, "{report:?}");
    assert_eq!(Vec::from_iter(report.unknown), ["pay", "refund"]);
    assert_has(&crash::<sound>(|trial| trial).await.unwrap_err().to_string(), "the signal `tip`");
}

#[workflow]
async fn reckless(flow: &Flow) -> Result<Receipt, FlowError> {
    match flow.call("pay", pay::with(1)).await {
        Err(_) => flow.call("pay-again", pay::with(1)).await,
        paid => paid,
    }
}

#[tokio::test]
async fn paying_again_after_an_unknown_outcome_is_found() {
    let failure = crash::<reckless>(|trial| trial).await.unwrap_err().to_string();
    assert_has(&failure, "between the step `pay` in `reckless` and its commit");
    assert_has(&failure, "effect 2 times, not 1");
}

#[workflow]
async fn by_arrival(flow: &Flow) -> Result<bool, FlowError> {
    let calls = (0..3).map(|number| flow.call(number.to_string(), echo::with(number)));
    let values: Vec<_> = FuturesUnordered::from_iter(calls).collect().await;
    Ok(values == [Ok(1), Ok(2), Ok(0)])
}

#[tokio::test]
async fn a_dependence_on_one_order_of_parallel_steps_is_found() {
    let failure = crash::<by_arrival>(|trial| trial).await.unwrap_err().to_string();
    assert_has(&failure, "finish before those beside them: 1, 2");
}

#[workflow]
async fn racing(flow: &Flow) -> Result<usize, FlowError> {
    let calls = (0..2).map(|number| flow.call(number.to_string(), echo::with(number)));
    Ok(flow.race("first", calls).await?.0)
}

#[tokio::test]
async fn a_race_may_end_either_way() {
    assert!(crash::<racing>(|trial| trial).await.unwrap().orders >= 2);
}
