use serde_json::json;
use zeitlich::{PendingKind, RunFilter};
use zeitlich_tests::{result_texts, until};

use super::*;
use crate::stage::{call, play, say, script, wait_at_gate};

/// Pays once it is confirmed, and after a pause.
#[workflow]
async fn checkout(flow: &Flow, order: Receipt) -> Result<Receipt, FlowError> {
    let tip: u64 = flow.signal("confirmed").await?;
    flow.sleep("pause", MOMENT).await?;
    flow.call("pay", pay::with(order.cents + tip)).await
}

#[workflow]
async fn shop(flow: &Flow) -> Result<(String, Receipt), FlowError> {
    let asks = script([call("refund", json!({"cents": 3})), say("refunded")]);
    let said = flow.agent::<Player>("player", &asks).await?;
    Ok((said, flow.workflow::<checkout>("checkout", &Receipt { cents: 10 }).await?))
}

#[tokio::test]
async fn what_children_wait_for_shows_on_the_root() {
    let desk = Desk::new();
    let runtime = desk.open::<shop>().await;
    let approval = runtime.run::<shop>(shop::request().id("r")).await.unwrap().pending.remove(0);
    assert_eq!((approval.kind, &*approval.agent), (PendingKind::Approval, "Player"));
    let waiting = runtime.approve("r", &approval.id).await.unwrap().outcome().await.unwrap();
    let child = &waiting.pending[0].run_id;
    let to_root = runtime.signal("r", "confirmed", &1).await;
    assert_has(&refusal(to_root, RequestErrorKind::InvalidSignal), child.as_str());
    assert_eq!(
        end(runtime.signal(child, "confirmed", &1).await).await,
        r#"["refunded",{"cents":11}]"#
    );
    assert_eq!(desk.log.lines(), ["refund 3", "pay 11"]);
}

agent! { Clerk { system: "Sell.", subagents: [checkout] } }

#[tokio::test]
async fn an_agent_calls_a_workflow_and_reads_its_mistakes() {
    let desk = Desk::new();
    let runtime = desk.open::<Clerk>().await;
    let order =
        |cents| call("Subagent", json!({"subagent": "checkout", "input": {"cents": cents}}));
    let waiting =
        runtime.run::<Clerk>(play("r", [order(json!("ten")), order(json!(10))])).await.unwrap();
    assert_eq!(
        end(runtime.signal(&waiting.pending[0].run_id, "confirmed", &2).await).await,
        "done"
    );
    let results = result_texts(&runtime, "r").await;
    assert_has(&results[0], "!the argument `input` is wrong: at `cents`");
    assert_eq!(results[1], r#"{"cents":12}"#);
}

#[workflow]
async fn busy_shop(flow: &Flow) -> Result<Receipt, FlowError> {
    let order = flow.workflow::<checkout>("checkout", &Receipt { cents: 1 });
    Ok(futures_util::future::try_join(order, flow.call("busy", wait_at_gate::with())).await?.0)
}

#[tokio::test]
async fn a_child_gets_its_signal_and_wakes_while_its_parent_is_at_work() {
    let desk = Desk::new();
    let runtime = desk.open::<busy_shop>().await;
    let handle = runtime.start::<busy_shop>(busy_shop::request().id("r")).await.unwrap();
    let children = async || runtime.runs(RunFilter::new().children_of("r")).await.unwrap();
    until(async || !children().await.is_empty()).await;
    runtime.signal(&children().await[0].run_id, "confirmed", &1).await.unwrap();
    until(async || desk.log.lines() == ["pay 2"]).await;
    desk.stage.gate.open();
    assert_eq!(handle.end().await.unwrap().into_output().unwrap().cents, 2);
}

#[workflow]
async fn count_down(flow: &Flow, from: u32) -> Result<u32, FlowError> {
    match from {
        0 => Ok(0),
        _ => Ok(1 + flow.workflow::<count_down>("rest", &(from - 1)).await?),
    }
}

#[tokio::test]
async fn a_workflow_can_call_itself_as_deep_as_subagents_nest() {
    let desk = Desk::new();
    let runtime = desk
        .stage
        .world
        .open(Runtime::builder().workflow::<count_down>().total_subagents(1).subagent_depth(2))
        .await;
    let run = async |from| runtime.run::<count_down>(count_down::request(&from)).await.unwrap();
    assert_eq!(run(2).await.into_output().unwrap(), 2);
    assert_has(&run(3).await.exit.to_string(), "cannot be nested any deeper");
}
