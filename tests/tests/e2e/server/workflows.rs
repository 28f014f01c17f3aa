//! Workflows over HTTP, and in the inspector.

use std::time::Duration;

use super::*;

#[tool(timeout = Duration::from_millis(10))]
async fn wire(_cents: u64) -> u64 {
    std::future::pending().await
}

#[workflow]
async fn order(flow: &Flow, cents: Vec<u64>) -> Result<String, FlowError> {
    let helper = flow.agent::<Greeter>("greet", "[]");
    let booked = flow.signal::<u64>("booked/1");
    let (booked, greeting) = futures_util::future::try_join(booked, helper).await?;
    flow.signal::<()>("shipped").await?;
    if !cents.is_empty() {
        flow.call("wire", wire::with(cents[0])).await?;
        flow.sleep("cool-off", Duration::from_secs(3600)).await?;
    }
    Ok(format!("{greeting} {booked}"))
}

agent! { Greeter { system: "" } }

async fn serve(set: &Set) -> (Runtime, Site) {
    let runtime = set.stage.world.open(set.stage.builder().workflow::<order>()).await;
    let site = Site::serving(&runtime).await;
    (runtime, site)
}

#[tokio::test]
async fn a_workflow_takes_an_input_and_signals() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = serve(&set).await;
    api.post("runs", json!({"input": ["a"]})).await.refused(400, "invalid_request", "at `[0]`");
    api.post("runs", json!({"input": [], "prompt": "[]"})).await.refused(
        400,
        "invalid_request",
        "not both",
    );
    let run = api.post("runs?wait=true", json!({"run_id": "r", "input": []})).await.ok();
    assert_eq!((&run["is_workflow"], &run["pending"][0]["kind"]), (&json!(true), &json!("signal")));

    api.post("runs/r/signals/booked%2F1", json!({})).await.refused(
        400,
        "invalid_request",
        "expected u64",
    );
    api.post("runs/r/messages", json!({"text": "hi"})).await.refused(
        400,
        "invalid_request",
        "signal",
    );
    api.post("runs/r/signals/shipped", json!({})).await.ok();
    for _ in 0..2 {
        let run = api.post("runs/r/signals/booked%2F1?wait=true", json!(u64::MAX)).await.ok();
        assert_eq!(run["text"], format!("\"done {}\"", u64::MAX));
    }
    let events = api.follow("r", 0).await.rest().await;
    let child = events.iter().find(|it| it["type"] == "subagent").unwrap();
    let steps = events.iter().find(|it| it["type"] == "steps").unwrap();
    assert_eq!(
        (&child["step"], column(&steps["message"]["calls"], "id")),
        (&json!("greet"), vec![json!("booked/1"), json!("greet")])
    );
}

#[tokio::test]
async fn a_run_can_start_later() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = serve(&set).await;
    let later = |time| json!({"run_id": "r", "input": [], "start_at": time});
    api.post("runs", later("tomorrow")).await.refused(400, "invalid_request", "`start_at`");
    let run = api.post("runs?wait=true", later("2999-03-01T09:00:00+01:00")).await.ok();
    assert_eq!(
        (&run["status"], &run["pending"][0]["deadline"]),
        (&json!("sleeping"), &json!("2999-03-01T08:00:00.000Z"))
    );
    assert_eq!(api.post("runs/r/cancel?wait=true", json!({})).await.ok()["status"], "cancelled");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium"]
async fn the_inspector_shows_steps_and_takes_signals_and_outcomes() {
    let set = Set::new();
    let (runtime, site) = serve(&set).await;
    runtime.run::<order>(order::request(&vec![5]).id("r")).await.unwrap();
    inspector::browse("workflow", &site.api.url).await;
}
