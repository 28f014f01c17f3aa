//! Listing and reading runs.

use super::*;

#[tokio::test]
async fn pages_hold_each_run_once_and_filters_narrow_them() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    assert_eq!(api.get("runs").await.ok(), json!({"runs": [], "next": null}));
    for id in ["a", "b", "c"] {
        api.post("runs?wait=true", starting(id, [ask("Helper", [])])).await.ok();
    }
    api.post("runs?wait=true", starting("d", [paying("x")])).await.ok();
    let listed = async |query: &str| {
        let page = api.get(&format!("runs?{query}")).await.ok();
        (column(&page["runs"], "run_id"), page["next"].clone())
    };
    assert_eq!(listed("limit=2").await, (vec![json!("d"), json!("c")], json!("c")));
    assert_eq!(listed("limit=2&before=c").await, (vec![json!("b"), json!("a")], json!(null)));
    assert_eq!(listed("open=true").await.0, ["d"]);
    assert_eq!(listed("thread_id=b").await.0, ["b"]);
    let child = &api.get("runs?parent=a").await.ok()["runs"][0];
    assert_eq!((&child["agent"], &child["root"]), (&json!("Helper"), &json!("a")));
    assert_eq!(api.get("agents").await.ok(), json!({"agents": [{"name": "Desk"}]}));
}

#[tokio::test]
async fn messages_and_the_timeline_come_in_pages() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs?wait=true", starting("r", [mark("a"), mark("b")])).await.ok();
    for (route, list, cursor) in [("messages", "messages", "from"), ("timeline", "events", "after")]
    {
        let whole = api.get(&format!("runs/r/{route}")).await.ok();
        let (mut next, mut pieces) = (json!(0), Vec::new());
        while !next.is_null() {
            let page = api.get(&format!("runs/r/{route}?{cursor}={next}&limit=2")).await.ok();
            pieces.extend(page[list].as_array().unwrap().clone());
            next = page["next"].clone();
        }
        assert!(pieces.len() > 5 && whole[list] == json!(pieces), "{pieces:#?}");
        let beyond = api.get(&format!("runs/r/{route}?{cursor}={}", u32::MAX)).await.ok();
        assert_eq!(beyond, json!({list: [], "next": null}));
    }
    let reply = &api.get("runs/r/messages?from=1&limit=1").await.ok()["messages"][0];
    assert_eq!(reply["calls"][0]["arguments"], r#"{"name":"a"}"#);
}

#[tokio::test]
async fn the_timeline_tells_what_happened_to_each_sandbox() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    let acts = [ask("Helper", [mark("a")]), paying("x")];
    let run = api.post("runs?wait=true", starting("r", acts)).await.ok();
    api.post("runs/r/approve?wait=true", json!({"item": run["pending"][0]["id"]})).await.ok();
    let timeline = api.get("runs/r/timeline").await.ok();
    let of = |own: bool| {
        let events = timeline["events"].as_array().unwrap().iter();
        let events = events.filter(|it| (it["sandbox_id"] == run["sandbox_id"]) == own);
        Vec::from_iter(events.filter_map(|it| it["change"].as_str()))
    };
    assert_eq!(of(true), ["created", "checkpointed", "paused", "resumed", "destroyed"]);
    assert_eq!(of(false), ["forked", "destroyed"]);
}

#[tokio::test]
async fn any_id_can_stand_in_a_path() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs?wait=true", starting("a/b?c #é%", [])).await.ok();
    assert_eq!(api.get("runs/a%2Fb%3Fc%20%23%C3%A9%25").await.ok()["run_id"], "a/b?c #é%");
    api.post("runs", starting("..", [])).await.refused(400, "invalid_request", "no URL");
}

#[tokio::test]
async fn a_run_shows_how_long_it_worked() {
    let set = Set::new();
    let (runtime, Site { ref api, .. }) = set.serve().await;
    let start = std::time::Instant::now();
    let run = runtime.start::<Desk>(play("r", [wait()])).await.unwrap();
    set.stage.gate.reached_by(1).await;
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    set.stage.gate.open();
    run.outcome().await.unwrap();

    let worked = api.get("runs/r").await.ok()["worked_ms"].as_u64().unwrap();
    assert!((300..=start.elapsed().as_millis()).contains(&u128::from(worked)), "{worked}");
}
