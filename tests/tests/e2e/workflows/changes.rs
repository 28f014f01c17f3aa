//! Deploys while a run waits.

use zeitlich::ProblemKind;
use zeitlich::agent::Agent;

use super::*;

#[workflow(name = "job")]
async fn original(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    let first = flow.call("first", pay::with(cents)).await?;
    flow.call("second", echo::with(2)).await?;
    Ok(first.cents + flow.signal::<u64>("go").await?)
}

/// Leaves a run of the original waiting, and gives what a check with `A` says, and a runtime of `A`.
async fn deploy<A: Agent>(desk: &Desk) -> (Vec<String>, Runtime) {
    let runtime = desk.open::<original>().await;
    runtime.run::<original>(original::request(&5).id("r")).await.unwrap();
    runtime.shut_down().await;
    let reader = desk.stage.world.reader(desk.builder().agent::<A>()).await;
    let own = reader.run_info("r").await.unwrap().thread_id;
    let (mut check, mut problems) = (reader.check().await.unwrap(), Vec::new());
    while let Some(problem) = check.next_problem().await.unwrap() {
        if problem.thread_id == own {
            assert_eq!(problem.kind, ProblemKind::Workflow, "{problem}");
            problems.push(problem.message);
        }
    }
    (problems, desk.open::<A>().await)
}

/// The run stalls as the check said, with no effect, and goes on after a rollback.
async fn assert_stalls<A: Agent>(words: &str) {
    let desk = Desk::new();
    let (problems, runtime) = deploy::<A>(&desk).await;
    let outcome = runtime.signal("r", "go", &1).await.unwrap().outcome().await.unwrap();
    assert_eq!(problems, [stall(&outcome, FailureKind::Misfit)]);
    assert_has(&problems[0], words);
    runtime.shut_down().await;
    assert_eq!(end(desk.open::<original>().await.resume("r").await).await, "6");
    assert_eq!(desk.log.lines(), ["pay 5"]);
}

#[tool(name = "charge", former_names = ["pay"])]
async fn renamed_pay(log: &Resource<Log>, cents: u64, _note: Option<String>) -> Receipt {
    log.add(format!("charge {cents}"));
    Receipt { cents }
}

#[workflow(name = "job")]
async fn rearranged(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    flow.call("second", echo::with(3)).even_if_changed().await?;
    flow.sleep("new", MOMENT).await?;
    let first = flow.call("first", renamed_pay::with(cents, None)).await?;
    flow.call("third", renamed_pay::with(9, None)).await?;
    Ok(first.cents + flow.signal::<u64>("go").await?)
}

#[tokio::test]
async fn steps_can_be_added_and_moved_and_their_tools_renamed() {
    let desk = Desk::new();
    let (problems, runtime) = deploy::<rearranged>(&desk).await;
    assert_eq!(problems, [""; 0]);
    assert_eq!(end(runtime.signal("r", "go", &1).await).await, "6");
    assert_eq!(desk.log.lines(), ["pay 5", "charge 9"]);
}

#[workflow(name = "job")]
async fn other_arguments(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    flow.call("first", pay::with(cents * 2)).await?;
    flow.signal::<u64>("go").await
}

#[tokio::test]
async fn other_arguments_stall_the_run() {
    assert_stalls::<other_arguments>("the step `first` differ from the stored ones at `cents`")
        .await;
}

#[tool(name = "pay")]
async fn pay_in_words(cents: u64) -> Vec<String> {
    vec![cents.to_string()]
}

#[workflow(name = "job")]
async fn other_result(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    flow.call("first", pay_in_words::with(cents)).await?;
    flow.signal::<u64>("go").await
}

#[tokio::test]
async fn another_result_type_stalls_the_run() {
    assert_stalls::<other_result>("the stored result of the step `first` does not fit").await;
}

#[workflow(name = "job")]
async fn other_input(flow: &Flow, _order: Receipt) -> Result<u64, FlowError> {
    flow.signal::<u64>("go").await
}

#[tokio::test]
async fn another_input_type_stalls_the_run() {
    assert_stalls::<other_input>("the stored input does not fit").await;
}

#[workflow(name = "job")]
async fn other_name(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    flow.call("payment", pay::with(cents)).await?;
    flow.signal::<u64>("go").await
}

#[tokio::test]
async fn a_renamed_step_does_not_pay_again() {
    assert_stalls::<other_name>("the new step `payment` would repeat the step `first`").await;
}

#[workflow(name = "job")]
async fn shortened(flow: &Flow, _cents: u64) -> Result<u64, FlowError> {
    flow.retire("second");
    flow.signal::<u64>("go").await
}

#[tokio::test]
async fn a_check_names_a_finished_effect_that_is_neither_reached_nor_retired() {
    let desk = Desk::new();
    let (problems, runtime) = deploy::<shortened>(&desk).await;
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_has(&problems[0], "the step `first` has had its effect");
    assert_eq!(end(runtime.signal("r", "go", &1).await).await, "1");
}

#[workflow]
async fn small_refund(flow: &Flow) -> Result<(), FlowError> {
    flow.call("refund", refund::with(5)).await
}

#[workflow(name = "small_refund")]
async fn large_refund(flow: &Flow) -> Result<(), FlowError> {
    flow.call("refund", refund::with(500)).await
}

#[tokio::test]
async fn an_approved_call_does_not_run_for_code_that_would_make_another() {
    let desk = Desk::new();
    let runtime = desk.open::<small_refund>().await;
    let waiting = runtime.run::<small_refund>(small_refund::request().id("r")).await.unwrap();
    runtime.shut_down().await;
    let runtime = desk.open::<large_refund>().await;
    let outcome =
        runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();
    stall(&outcome, FailureKind::Misfit);
    assert!(desk.log.lines().is_empty());
    runtime.shut_down().await;
    assert_eq!(end(desk.open::<small_refund>().await.resume("r").await).await, "null");
    assert_eq!(desk.log.lines(), ["refund 5"]);
}

#[workflow(name = "small_refund")]
async fn replaced_refund(flow: &Flow) -> Result<(), FlowError> {
    flow.call("refund-v2", refund::with(7)).await
}

#[workflow(name = "small_refund")]
async fn retired_refund(flow: &Flow) -> Result<(), FlowError> {
    flow.retire("refund");
    flow.call("refund-v2", refund::with(7)).await
}

/// Approves the old call and then the new one.
async fn assert_makes_the_new_call_alone<A: Agent>() {
    let desk = Desk::new();
    let runtime = desk.open::<small_refund>().await;
    let waiting = runtime.run::<small_refund>(small_refund::request().id("r")).await.unwrap();
    runtime.shut_down().await;
    let runtime = desk.open::<A>().await;
    let outcome =
        runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();
    let [new] = &outcome.pending[..] else { panic!("{outcome:#?}") };
    assert_eq!(end(runtime.approve("r", &new.id).await).await, "null");
    assert_eq!(desk.log.lines(), ["refund 7"]);
}

#[tokio::test]
async fn an_approved_call_that_the_code_has_left_is_not_made() {
    assert_makes_the_new_call_alone::<replaced_refund>().await;
    assert_makes_the_new_call_alone::<retired_refund>().await;
}

#[workflow(name = "job")]
async fn impatient(flow: &Flow, cents: u64) -> Result<u64, FlowError> {
    flow.call("second", echo::with(2)).await?;
    Ok(flow.call("first", pay::with(cents)).await?.cents)
}

#[tokio::test]
async fn a_check_names_a_wait_that_is_gone_and_a_denial_ends_it() {
    let desk = Desk::new();
    let (problems, runtime) = deploy::<impatient>(&desk).await;
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_has(&problems[0], "the run waits at the step `go`");
    let item = runtime.run_info("r").await.unwrap().pending.remove(0);
    assert_eq!(end(runtime.deny("r", &item.id, "").await).await, "5");
}

#[workflow(name = "small_refund")]
async fn announced_refund(flow: &Flow) -> Result<(), FlowError> {
    flow.call("fee", pay::with(1)).await?;
    flow.sleep("notice", MOMENT).await?;
    flow.call("refund", refund::with(5)).await
}

#[tokio::test]
async fn an_approved_call_waits_for_the_steps_that_were_added_before_it() {
    let desk = Desk::new();
    let runtime = desk.open::<small_refund>().await;
    let waiting = runtime.run::<small_refund>(small_refund::request().id("r")).await.unwrap();
    runtime.shut_down().await;
    let runtime = desk.open::<announced_refund>().await;
    assert_eq!(end(runtime.approve("r", &waiting.pending[0].id).await).await, "null");
    assert_eq!(desk.log.lines(), ["pay 1", "refund 5"]);
}
