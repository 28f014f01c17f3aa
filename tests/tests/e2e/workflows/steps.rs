//! Calls of tools, and the run of a workflow as a whole.

use std::time::SystemTime;

use serde_json::{Value, json};
use zeitlich::workflow::FlowErrorKind;
use zeitlich::{PendingKind, Prune, RunFilter};

use super::*;
use crate::stage::{say, script};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Batch {
    documents: Vec<(String, String)>,
}

agent! { Extractor { system: "Extract.", output: Receipt } }

#[workflow]
async fn settle(flow: &Flow, batch: Batch) -> Result<(Receipt, String), FlowError> {
    let reads = batch.documents.iter().map(|it| flow.agent::<Extractor>(&it.0, it.1.as_str()));
    let invoices = flow.all(5, reads).await?;
    let receipt = flow.call("pay", pay::with(invoices.iter().map(|it| it.cents).sum())).await?;
    let booked: String = flow.signal("booked").await?;
    flow.sleep("cool-off", MOMENT).await?;
    Ok((receipt, booked))
}

fn batch(count: u64) -> Batch {
    let document = |n| (format!("d{n}"), script([say(&json!({"cents": n}).to_string())]));
    Batch { documents: (1..=count).map(document).collect() }
}

#[tokio::test]
async fn a_job_reads_pays_waits_and_sleeps_across_processes() {
    let desk = Desk::new();
    let runtime = desk.open::<settle>().await;
    let waiting = runtime.run::<settle>(settle::request(&batch(7)).id("r")).await.unwrap();
    assert_eq!(waiting.exit, Exit::WaitingForInput);
    assert_eq!(
        (waiting.pending[0].kind, &*waiting.pending[0].tool),
        (PendingKind::Signal, "booked")
    );
    runtime.shut_down().await;

    let runtime = desk.open::<settle>().await;
    let handle = runtime.signal("r", "booked", "Monday").await.unwrap().typed::<settle>().unwrap();
    let outcome = handle.end().await.unwrap();
    assert!(outcome.usage.total_tokens() > 0);
    assert_eq!(outcome.into_output().unwrap(), (Receipt { cents: 28 }, "Monday".to_owned()));
    assert_eq!((desk.log.lines(), desk.stage.model.requests()), (vec!["pay 28".to_owned()], 7));
    assert_eq!(runtime.runs(RunFilter::new().children_of("r")).await.unwrap().len(), 7);

    runtime.prune(Prune::older_than(Duration::ZERO)).await.unwrap();
    assert!(matches!(runtime.run_info("r").await, Err(Error::UnknownRun(_))));
}

#[tokio::test]
async fn bad_input_is_refused_with_its_field_and_a_workflow_takes_no_conversation() {
    let desk = Desk::new();
    let runtime =
        desk.stage.world.open(desk.builder().workflow::<settle>().agent::<Player>()).await;
    let wrong = runtime.start_named("settle", r#"{"documents": [["a", 7]]}"#).await;
    assert_has(&refusal(wrong, RequestErrorKind::InvalidInput), "documents[0][1]");
    assert!(runtime.runs(RunFilter::new()).await.unwrap().is_empty());

    let request = || settle::request(&batch(1));
    runtime.run::<settle>(request().id("r").new_thread("t")).await.unwrap();
    let kind = RequestErrorKind::NotAConversation;
    refusal(runtime.send("r", "Hello").await, kind);
    runtime.cancel("r").await.unwrap();
    refusal(runtime.start::<settle>(request().continue_thread("t")).await, kind);
    refusal(runtime.start::<Player>(RunRequest::new("[]").continue_thread("t")).await, kind);
    refusal(runtime.start::<Player>(RunRequest::new("[]").fork_thread("t")).await, kind);
}

#[tool]
fn maybe(text: Option<String>) -> Option<String> {
    text
}

#[tool]
fn any(value: Value) -> Value {
    value
}

#[tool]
fn fixed() -> Result<&'static str, ToolError> {
    Ok("12")
}

#[tool]
fn shown(bytes: usize) -> ToolOutput {
    ToolOutput::text("é".repeat(bytes / 2)).ending_run()
}

#[workflow]
async fn values(flow: &Flow) -> Result<Value, FlowError> {
    let none = flow.call("none", maybe::with(None)).await?;
    let word = flow.call("word", maybe::with(Some("null".into()))).await?;
    let number = flow.call("number", any::with(json!(0.1 + 0.2))).await?;
    let digits = flow.call("digits", any::with(json!("7"))).await?;
    let text: String = flow.call("text", fixed::with()).await?;
    let long: String = flow.call("long", shown::with(200_000)).await?;
    Ok(json!([none, word, number.is_f64(), digits, text, long.len()]))
}

#[tokio::test]
async fn a_result_comes_back_whole_and_with_its_type() {
    let desk = Desk::new();
    let outcome = desk.open::<values>().await.run::<values>(values::request()).await.unwrap();
    assert_eq!(outcome.into_output().unwrap(), json!([null, "null", true, "7", "12", 200_000]));
}

#[workflow]
async fn careless(flow: &Flow) -> Result<(), FlowError> {
    let error = flow.call("first", pay::with(0)).await.unwrap_err();
    assert_eq!((error.kind(), error.step()), (FlowErrorKind::Failed, Some("first")));
    flow.call("second", pay::with(0)).await.map(drop)
}

#[tokio::test]
async fn an_error_can_be_handled_and_otherwise_fails_the_run_with_its_step() {
    let desk = Desk::new();
    let outcome = desk.open::<careless>().await.run::<careless>(careless::request()).await.unwrap();
    let Exit::Failed(why) = outcome.exit else { panic!("{outcome:?}") };
    assert_eq!(why.kind(), FailureKind::Workflow);
    assert_eq!(why.to_string(), "the step `second`: there is nothing to pay");
}

#[workflow]
async fn refunds(flow: &Flow) -> Result<(u64, SystemTime, bool), FlowError> {
    let (random, now) = (flow.random("random").await?, flow.now("now").await?);
    flow.call("first", refund::with(random)).await?;
    let denied = flow.call("second", refund::with(2)).await;
    Ok((random, now, denied.is_err_and(|it| it.kind() == FlowErrorKind::Denied)))
}

#[tokio::test]
async fn a_call_waits_for_approval_and_time_and_chance_stay_as_they_were() {
    let (desk, before) = (Desk::new(), SystemTime::now() - Duration::from_millis(1));
    let runtime = desk.open::<refunds>().await;
    let first = runtime.run::<refunds>(refunds::request().id("r")).await.unwrap();
    let after = SystemTime::now();
    let second = runtime.approve("r", &first.pending[0].id).await.unwrap().outcome().await.unwrap();
    let last =
        runtime.deny("r", &second.pending[0].id, "").await.unwrap().typed::<refunds>().unwrap();
    let (random, now, was_denied) = last.outcome().await.unwrap().into_output().unwrap();
    assert_eq!(desk.log.lines(), [format!("refund {random}")]);
    assert!(was_denied && (before..after).contains(&now));
}

#[tool]
fn flaky(
    log: &Resource<Log>,
    customer: &Context<String>,
    call: &CallContext,
) -> Result<String, ToolError> {
    log.add(call.idempotency_key());
    if log.lines().len() < 3 { Err(ToolError::transient("busy")) } else { Ok(customer.to_string()) }
}

#[workflow(context = String)]
async fn patient(flow: &Flow) -> Result<String, FlowError> {
    Ok(format!("{} in {}", flow.call("call", flaky::with()).await?, flow.run().run_id()))
}

#[tokio::test]
async fn a_call_is_retried_under_one_key_and_gets_the_context_and_events_tell_of_it() {
    let desk = Desk::new();
    let runtime = desk.open::<patient>().await;
    let mut handle =
        runtime.start::<patient>(patient::request().id("r").context(&"Ada")).await.unwrap();
    let mut ended = Vec::new();
    while let Some(event) = handle.next_event().await {
        if let EventKind::ToolEnded { call, .. } = event.kind {
            ended.push((call.id, call.name));
        }
    }
    assert_eq!(ended, [("call".to_owned(), "flaky".to_owned())]);
    assert_eq!(handle.outcome().await.unwrap().into_output().unwrap(), "Ada in r");
    assert_eq!(desk.log.lines(), vec![desk.log.lines()[0].clone(); 3]);
}

#[workflow]
async fn talkative(flow: &Flow) -> Result<(), FlowError> {
    for round in 0..10 {
        flow.agent::<Player>(format!("round-{round}"), "[]").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_spent_budget_begins_no_more_effects() {
    let desk = Desk::new();
    let request = talkative::request().budget(Budget::new().tokens(1));
    let outcome = desk.open::<talkative>().await.run::<talkative>(request).await.unwrap();
    assert_eq!((outcome.exit, desk.stage.model.requests()), (Exit::Budget, 1));
}
