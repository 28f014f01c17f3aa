//! A call that a crash has interrupted.

use zeitlich::{PendingItem, PendingKind};

use super::*;
use crate::stage::Gate;

/// Has its effect, and hangs until the gate opens.
#[tool]
async fn transfer(log: &Resource<Log>, gate: &Resource<Gate>) -> Receipt {
    log.add("transfer");
    while !gate.is_open() {
        tokio::time::sleep(MOMENT).await;
    }
    Receipt { cents: 1 }
}

#[workflow]
async fn wire(flow: &Flow, handles: bool) -> Result<u64, FlowError> {
    match flow.call("wire", transfer::with()).await {
        Err(error) if error.is_unknown() && handles => Ok(0),
        receipt => Ok(receipt?.cents),
    }
}

async fn crashed(desk: &Desk, handles: bool) -> (Runtime, Outcome) {
    let (builder, request) = (desk.builder().workflow::<wire>(), wire::request(&handles).id("r"));
    desk.stage.world.crash::<wire>(builder, request, async || !desk.log.lines().is_empty()).await;
    desk.stage.gate.open();
    let runtime = desk.open::<wire>().await;
    let outcome = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    (runtime, outcome)
}

async fn stalled(desk: &Desk) -> (Runtime, PendingItem) {
    let (runtime, mut outcome) = crashed(desk, false).await;
    assert_has(&stall(&outcome, FailureKind::UnknownOutcome), "the step `wire`");
    assert_eq!(outcome.pending[0].kind, PendingKind::Outcome);
    (runtime, outcome.pending.remove(0))
}

#[tokio::test]
async fn the_code_can_handle_it() {
    let desk = Desk::new();
    assert_eq!(crashed(&desk, true).await.1.into_output().unwrap(), "0");
    assert_eq!(desk.log.lines(), ["transfer"]);
}

#[tokio::test]
async fn a_resume_repeats_nothing_and_only_an_answer_that_fits_is_its_result() {
    let desk = Desk::new();
    let (runtime, item) = stalled(&desk).await;
    assert_eq!(
        runtime.resume("r").await.unwrap().outcome().await.unwrap().pending,
        std::slice::from_ref(&item)
    );
    let again = runtime.answer("r", &item.id, "{}").await.unwrap().outcome().await.unwrap();
    assert_has(again.pending[0].reason.as_ref().unwrap(), "missing field `cents`");
    assert_eq!(end(runtime.answer("r", &again.pending[0].id, r#"{"cents": 5}"#).await).await, "5");
    assert_eq!(desk.log.lines(), ["transfer"]);
}

#[tokio::test]
async fn an_approval_makes_the_call_again() {
    let desk = Desk::new();
    let (runtime, item) = stalled(&desk).await;
    assert!(item.is_repeat());
    assert_eq!(end(runtime.approve("r", &item.id).await).await, "1");
    assert_eq!(desk.log.lines(), ["transfer"; 2]);
}

#[tokio::test]
async fn a_denial_fails_the_step() {
    let desk = Desk::new();
    let (runtime, item) = stalled(&desk).await;
    let outcome =
        runtime.deny("r", &item.id, "the bank has none").await.unwrap().outcome().await.unwrap();
    assert_has(
        &outcome.exit.to_string(),
        "failed: the step `wire`: a person has settled it as failed: the bank",
    );
}

#[tool(timeout = MOMENT)]
async fn hang(panics: bool) {
    assert!(!panics);
    std::future::pending().await
}

#[workflow]
async fn doubtful(flow: &Flow) -> Result<Vec<bool>, FlowError> {
    let is_unknown = async |panics| {
        Ok(flow.call(format!("{panics}"), hang::with(panics)).await.unwrap_err().is_unknown())
    };
    flow.all(2, [true, false].map(is_unknown)).await
}

#[tokio::test]
async fn a_time_out_and_a_panic_leave_it_unknown_too() {
    let desk = Desk::new();
    let outcome = desk.open::<doubtful>().await.run::<doubtful>(doubtful::request()).await.unwrap();
    assert_eq!(outcome.into_output().unwrap(), [true, true]);
}

/// Does not learn how its first call went.
#[tool(idempotent)]
async fn charge(log: &Resource<Log>, context: &CallContext) -> Result<u32, ToolError> {
    log.add(context.idempotency_key());
    if log.lines().len() == 1 { Err(ToolError::unknown("the line was cut")) } else { Ok(1) }
}

#[workflow]
async fn contest(flow: &Flow) -> Result<u32, FlowError> {
    let patient = async {
        let _ = flow.sleep("patience", DAY).await;
        flow.call("late", pay::with(1)).await
    };
    let outcome = flow.either("race", flow.call("charge", charge::with()), patient).await;
    if outcome.is_err() {
        flow.call("alert", echo::with(1)).await?;
    }
    outcome.map(|_| 1)
}

#[tokio::test]
async fn a_call_that_is_made_again_keeps_its_key_and_wakes_no_loser() {
    let desk = Desk::new();
    let runtime = desk.open::<contest>().await;
    let item = runtime.run::<contest>(contest::request().id("r")).await.unwrap().pending.remove(0);
    assert_has(item.reason.as_ref().unwrap(), "the code has since taken `alert`,");
    assert_eq!(end(runtime.approve("r", &item.id).await).await, "1");
    let [first, second] = &desk.log.lines()[..] else { panic!("{:?}", desk.log.lines()) };
    assert_eq!(first, second);
}

#[workflow]
async fn reworded(flow: &Flow) -> Result<u32, FlowError> {
    Ok(flow.call("charge", charge::with()).await.map_err(|why| format!("cannot charge: {why}"))?)
}

#[tokio::test]
async fn an_error_in_other_words_still_asks_a_person() {
    let desk = Desk::new();
    let outcome = desk.open::<reworded>().await.run::<reworded>(reworded::request()).await.unwrap();
    assert_has(&stall(&outcome, FailureKind::UnknownOutcome), "the step `charge`");
}
