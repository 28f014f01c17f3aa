use futures_util::future::{join_all, try_join};
use zeitlich::workflow::Either;
use zeitlich::{RunFilter, RunStatus};
use zeitlich_tests::{on_temporal, until};

use super::*;
use crate::stage::{script, wait, wait_at_gate};

#[workflow]
async fn window(flow: &Flow) -> Result<Vec<u32>, FlowError> {
    let item = async |number: u32| match number {
        0 => flow.call("slow", wait_at_gate::with()).await.map(|_| 0),
        _ => flow.call(format!("pay-{number}"), pay::with(number.into())).await.map(|_| number),
    };
    flow.all(2, (0..5).map(item)).await
}

#[tokio::test]
async fn the_window_slides_past_a_slow_step_and_values_keep_their_order() {
    let desk = Desk::new();
    let runtime = desk.open::<window>().await;
    let handle = runtime.start::<window>(window::request()).await.unwrap();
    until(async || desk.log.lines().len() == 4).await;
    assert_eq!(desk.log.lines(), ["pay 1", "pay 2", "pay 3", "pay 4"]);
    desk.stage.gate.open();
    assert_eq!(handle.outcome().await.unwrap().into_output().unwrap(), [0, 1, 2, 3, 4]);
}

#[workflow]
async fn payroll(flow: &Flow) -> Result<(), FlowError> {
    let slow =
        async { flow.call("slow", wait_at_gate::with()).await.map(|_| Receipt { cents: 0 }) };
    let (failing, last) = (flow.call("failing", pay::with(0)), flow.call("last", pay::with(1)));
    let steps: [std::pin::Pin<Box<dyn Future<Output = _> + Send>>; 3] =
        [Box::pin(slow), Box::pin(failing), Box::pin(last)];
    flow.all(2, steps).await.map(drop)
}

#[tokio::test]
async fn after_an_error_no_step_begins_and_none_is_cut_short() {
    let desk = Desk::new();
    let runtime = desk.open::<payroll>().await;
    let handle = runtime.start::<payroll>(payroll::request().new_thread("t")).await.unwrap();
    until(async || zeitlich_tests::results(&runtime, "t").await.len() == 1).await;
    desk.stage.gate.open();
    assert_has(&handle.outcome().await.unwrap().exit.to_string(), "the step `failing`");
    assert_eq!(
        zeitlich_tests::result_texts(&runtime, "t").await,
        ["!there is nothing to pay", "\"passed\""]
    );
}

#[workflow]
async fn joined(flow: &Flow, count: u32) -> Result<Vec<u32>, FlowError> {
    let chains = (0..count).map(|number| async move {
        let first = flow.call(format!("a{number}"), echo::with(number)).await?;
        flow.call(format!("b{number}"), echo::with(first + 1)).await
    });
    let (values, ()) =
        try_join(async { Ok(join_all(chains).await) }, flow.sleep("nap", MOMENT)).await?;
    flow.sleep("replay", MOMENT).await?;
    values.into_iter().collect()
}

/// Past 30 futures, `join_all` polls in another way.
#[tokio::test]
async fn other_crates_combinators_replay_at_any_size() {
    let desk = Desk {
        stage: Stage { world: zeitlich_tests::World::patient(), ..Stage::new() },
        ..Desk::new()
    };
    let runtime = desk.open::<joined>().await;
    for count in [3, 31, if on_temporal() { 40 } else { 1000 }] {
        let outcome = runtime.start::<joined>(joined::request(&count)).await.unwrap().end().await;
        assert_eq!(outcome.unwrap().into_output().unwrap(), Vec::from_iter(1..=count));
    }
}

#[workflow]
async fn hedge(flow: &Flow) -> Result<usize, FlowError> {
    let slow = async {
        let child = flow.agent::<Player>("child", &script([wait()]));
        try_join(child, flow.call("tool", wait_at_gate::with())).await?;
        flow.call("never", pay::with(1)).await
    };
    let asking =
        async { try_join(flow.call("asks", refund::with(1)), flow.sleep("long", DAY)).await };
    let losers = flow.either("inner", slow, asking);
    let Either::Second(()) = flow.either("race", losers, flow.signal::<()>("stop")).await? else {
        return Err("the wrong one won".into());
    };
    flow.signal("end").await
}

#[tokio::test]
async fn a_race_cancels_its_losers_and_keeps_its_winner() {
    let desk = Desk::new();
    let runtime = desk.open::<hedge>().await;
    runtime.start::<hedge>(hedge::request().id("r")).await.unwrap();
    desk.stage.gate.reached_by(2).await;
    let waiting = runtime.signal("r", "stop", &()).await.unwrap().outcome().await.unwrap();
    assert_eq!(Vec::from_iter(waiting.pending.iter().map(|it| &*it.tool)), ["end"]);
    let child = runtime.runs(RunFilter::new().children_of("r")).await.unwrap().remove(0);
    assert_eq!(child.status, RunStatus::Stopped(Exit::Cancelled));
    assert_eq!(end(runtime.signal("r", "end", &7).await).await, "7");
    assert!(desk.log.lines().is_empty());
}

#[tokio::test]
async fn a_cancel_ends_every_step_and_child() {
    let desk = Desk::new();
    let runtime = desk.open::<hedge>().await;
    runtime.start::<hedge>(hedge::request().id("r").new_thread("t")).await.unwrap();
    desk.stage.gate.reached_by(2).await;
    assert_eq!(runtime.cancel("r").await.unwrap().exit, Exit::Cancelled);
    let results = zeitlich_tests::results(&runtime, "t").await;
    assert!(results.len() == 5 && results.iter().all(|it| it.is_error), "{results:#?}");
}

/// Answers its cancellation with a fault.
#[tool]
async fn sulk(log: &Resource<Log>, context: &CallContext) -> Result<(), ToolError> {
    log.add("begun");
    context.cancelled().await;
    Err(ToolError::stall("the bank is down"))
}

#[workflow]
async fn outlast(flow: &Flow) -> Result<u32, FlowError> {
    flow.either("race", flow.call("sulk", sulk::with()), flow.signal::<()>("stop")).await?;
    flow.call("after", echo::with(1)).await
}

#[tokio::test]
async fn the_fault_of_a_loser_is_not_the_workflows() {
    let desk = Desk::new();
    let runtime = desk.open::<outlast>().await;
    let _handle = runtime.start::<outlast>(outlast::request().id("r")).await.unwrap();
    zeitlich_tests::until(async || !desk.log.lines().is_empty()).await;
    assert_eq!(end(runtime.signal("r", "stop", &()).await).await, "1");
}
