use serde_json::json;
use zeitlich::workflow::Either;

use super::*;
use crate::stage::wait_at_gate;

#[workflow]
async fn collect(flow: &Flow) -> Result<Vec<u64>, FlowError> {
    flow.call("busy", wait_at_gate::with()).await?;
    let mut all = Vec::new();
    for number in 0..3 {
        let paid: Receipt = flow.signal("paid").named(format!("paid-{number}")).await?;
        all.push(paid.cents);
    }
    Ok(all)
}

#[tokio::test]
async fn signals_are_kept_in_order_if_early_and_count_once_if_sent_twice() {
    let desk = Desk::new();
    let runtime = desk.open::<collect>().await;
    let handle = runtime.start::<collect>(collect::request().id("r")).await.unwrap();
    for cents in [5, 5, 3] {
        runtime.signal("r", "paid", &Receipt { cents }).await.unwrap();
    }
    desk.stage.gate.open();
    assert_eq!(handle.outcome().await.unwrap().exit, Exit::WaitingForInput);
    assert_eq!(end(runtime.signal("r", "paid", &Receipt { cents: 9 }).await).await, "[5,3,9]");
    assert_eq!(end(runtime.signal("r", "paid", &Receipt { cents: 3 }).await).await, "[5,3,9]");
    let late = runtime.signal("r", "paid", &Receipt { cents: 1 }).await;
    assert!(matches!(late, Err(Error::RunEnded(_))), "{late:?}");
}

#[tokio::test]
async fn a_wrong_signal_is_refused_even_before_the_code_waits_for_it() {
    let desk = Desk::new();
    let runtime = desk.open::<collect>().await;
    runtime.start::<collect>(collect::request().id("r")).await.unwrap();
    let kind = RequestErrorKind::InvalidSignal;
    assert_has(
        &refusal(runtime.signal("r", "paid", &json!({"cents": "5"})).await, kind),
        "`cents`",
    );
    assert_has(&refusal(runtime.signal("r", "payed", &json!({})).await, kind), "it takes: paid");
    refusal(runtime.signal("r", "paid", &"x".repeat(1 << 20)).await, RequestErrorKind::TooLarge);
    assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
}

async fn vote_of(flow: &Flow, voter: &str) -> Result<bool, FlowError> {
    flow.signal(format!("vote-{voter}")).await
}

#[workflow]
async fn ballot(flow: &Flow) -> Result<[bool; 2], FlowError> {
    Ok([vote_of(flow, "a").await?, vote_of(flow, "b").await?])
}

#[tokio::test]
async fn a_computed_signal_is_checked_by_the_waiting_code_and_an_early_wrong_one_is_passed_over() {
    let desk = Desk::new();
    let runtime = desk.open::<ballot>().await;
    runtime.run::<ballot>(ballot::request().id("r")).await.unwrap();
    refusal(runtime.signal("r", "vote-a", "yes").await, RequestErrorKind::InvalidSignal);
    runtime.signal("r", "vote-b", "no").await.unwrap().outcome().await.unwrap();
    let waiting = runtime.signal("r", "vote-a", &true).await.unwrap().outcome().await.unwrap();
    assert_eq!(waiting.pending[0].tool, "vote-b");
    assert_eq!(end(runtime.signal("r", "vote-b", &false).await).await, "[true,false]");
}

#[workflow]
async fn impatient(flow: &Flow, millis: u64) -> Result<String, FlowError> {
    let wait = Duration::from_millis(millis);
    let answer: Option<Option<u8>> = flow.signal("answer").within(wait).await?;
    Ok(format!("{answer:?}"))
}

#[tokio::test]
async fn a_time_out_gives_none_and_a_null_in_time_does_not() {
    let desk = Desk::new();
    let runtime = desk.open::<impatient>().await;
    let short = runtime.start::<impatient>(impatient::request(&50)).await.unwrap();
    assert_eq!(short.end().await.unwrap().into_output().unwrap(), "None");
    runtime.run::<impatient>(impatient::request(&600_000).id("r")).await.unwrap();
    assert_eq!(end(runtime.signal("r", "answer", &()).await).await, r#""Some(None)""#);
}

#[tokio::test]
async fn a_wait_for_a_signal_takes_only_a_denial() {
    let desk = Desk::new();
    let runtime = desk.open::<ballot>().await;
    let item = runtime.run::<ballot>(ballot::request().id("r")).await.unwrap().pending.remove(0).id;
    refusal(runtime.approve("r", &item).await, RequestErrorKind::WrongDecision);
    let outcome = runtime.deny("r", &item, "closed").await.unwrap().outcome().await.unwrap();
    assert_has(&outcome.exit.to_string(), "failed: the step `vote-a`: the call was denied: closed");
}

#[workflow]
async fn both(flow: &Flow) -> Result<String, FlowError> {
    flow.call("busy", wait_at_gate::with()).await?;
    let first = flow.either("first", flow.signal::<u8>("left"), flow.signal::<u8>("right")).await?;
    let other = if let Either::First(_) = first { "right" } else { "left" };
    Ok(format!("{first:?} {}", flow.signal::<u8>(other).named("other").await?))
}

#[tokio::test]
async fn the_earlier_signal_wins_a_race_and_the_other_is_not_used_up() {
    let desk = Desk::new();
    let runtime = desk.open::<both>().await;
    let handle = runtime.start::<both>(both::request().id("r")).await.unwrap();
    runtime.signal("r", "right", &1).await.unwrap();
    runtime.signal("r", "left", &2).await.unwrap();
    desk.stage.gate.open();
    assert_eq!(handle.outcome().await.unwrap().into_output().unwrap(), "Second(1) 2");
}

#[workflow]
async fn hurried(flow: &Flow) -> Result<Option<u32>, FlowError> {
    flow.signal::<u32>("count").within(DAY).await
}

#[tokio::test]
async fn json_in_a_string_is_a_string() {
    let desk = Desk::new();
    let runtime = desk.open::<hurried>().await;
    runtime.run::<hurried>(hurried::request().id("r")).await.unwrap();
    refusal(runtime.signal("r", "count", "5").await, RequestErrorKind::InvalidSignal);
    assert_eq!(end(runtime.signal("r", "count", &5).await).await, "5");
}
