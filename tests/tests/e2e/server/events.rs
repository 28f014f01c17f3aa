//! Following runs.

use super::*;

/// The numbered events in a word each, without those of sandboxes.
fn outline(events: &[Value]) -> String {
    let numbered = events.iter().filter(|it| it["id"].is_u64() && it["type"] != "sandbox");
    let word = |it: &Value| {
        let below = if it["run_id"] == "r" { "" } else { ">" };
        format!("{below}{}", it["exit_reason"].as_str().or(it["type"].as_str()).unwrap())
    };
    Vec::from_iter(numbered.map(word)).join(" ")
}

#[tokio::test]
async fn a_follower_that_reconnects_after_any_event_misses_none_and_gets_none_twice() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs", starting("r", [wait(), ask("Helper", [mark("a")]), say("end")])).await.ok();
    let mut live = api.follow("r", 0).await;
    assert_eq!(live.response.headers()["content-type"], "text/event-stream");
    let mut all = live.through("reply").await;
    set.stage.gate.open();
    all.extend(live.rest().await);
    assert_eq!(
        outline(&all),
        "user reply result reply subagent >user >reply >result >reply >completed result reply completed"
    );
    all.retain(|event| event["id"].is_u64());
    let texts = all.iter().filter(|it| it["type"] == "result").map(|it| &it["message"]["text"]);
    assert_eq!(Vec::from_iter(texts), ["passed", "[]", "done"]);
    for seen in 0..all.len() {
        assert_eq!(all[seen]["id"], seen + 1);
        assert_eq!(api.follow("r", seen as u64).await.rest().await, all[seen..]);
    }
    assert_eq!(api.follow("r", all.len() as u64).await.response.status(), 204);
    let beyond = api.get(&format!("runs/r/events?after={}", all.len() + 1)).await;
    beyond.refused(400, "invalid_request", "no event");
}

#[tokio::test]
async fn a_stream_stays_open_while_its_run_waits() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs", starting("r", [paying("x")])).await.ok();
    let mut live = api.follow("r", 0).await;
    assert_eq!(outline(&live.through("stopped").await), "user reply pending waiting_for_input");
    let item = &api.get("runs/r").await.ok()["pending"][0]["id"];
    api.post("runs/r/approve", json!({"item": item})).await.ok();
    assert_eq!(outline(&live.rest().await), "result reply completed");
}

#[tokio::test]
async fn a_rewound_message_is_never_shown_as_the_one_that_took_its_place() {
    let set = Set::new();
    let (_runtime, Site { ref api, .. }) = set.serve().await;
    api.post("runs?wait=true", starting("r", [call("object", json!({}))])).await.ok();
    let mut all = api.follow("r", 0).await.rest().await;
    assert_eq!(outline(&all), "user reply result rewound reply result reply completed");
    all.retain(|event| event["type"] == "result");
    assert_eq!((&all[0]["message"], &all[1]["message"]["text"]), (&json!(null), &json!("content")));
}

/// Says a word every few milliseconds until its gate opens, in each of two turns.
struct Talker([Gate; 2]);

impl zeitlich::model::Model for Talker {
    fn name(&self) -> &str {
        "talker"
    }

    async fn reply(
        &self,
        request: zeitlich::model::Request<'_>,
    ) -> Result<zeitlich::model::Reply, zeitlich::model::ModelError> {
        use zeitlich::message::{Part, ToolCall};

        let turn = request.messages.len() / 2;
        while !self.0[turn].is_open() {
            request.stream_text(&turn.to_string());
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        let part = [Part::Call(ToolCall::new("c", "whoami", "")), Part::Text("whole".into())];
        let (stop, usage) = (zeitlich::model::StopReason::Finished, Default::default());
        Ok(zeitlich::model::Reply::new(vec![part[turn].clone()], stop, usage))
    }
}

#[tokio::test]
async fn the_pieces_of_a_reply_come_between_its_neighbours_also_from_another_process() {
    for elsewhere in [false, true] {
        let (set, gates) = (Set::new(), [Gate::default(), Gate::default()]);
        let world = &set.stage.world;
        let worker = world.open(set.builder().model(Talker(gates.clone()))).await;
        let served = if elsewhere { world.client(set.builder()).await } else { worker.clone() };
        let site = Site::serving(&served).await;
        worker.start::<Desk>(RunRequest::new("talk").id("r")).await.unwrap();
        let mut live = site.api.follow("r", 0).await;
        let mut all = live.through("text").await;
        gates[0].open();
        all.extend(live.through("result").await);
        all.extend(live.through("text").await);
        gates[1].open();
        all.extend(live.rest().await);
        let mut replies = 0;
        for event in all {
            replies += u32::from(event["type"] == "reply");
            assert!(
                event["type"] != "text" || event["text"] == replies.to_string().as_str(),
                "{event}"
            );
        }
        assert_eq!(replies, 2);
    }
}
