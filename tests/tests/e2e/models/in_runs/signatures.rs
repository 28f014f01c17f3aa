//! What a service needs back, across a crash and a fallback.

use serde_json::{Value, json};
use zeitlich::testing::conformance::Trouble;

use super::*;
use crate::models::fake::{self, Fake};
use crate::models::services::Event;

#[tokio::test]
async fn signatures_outlast_a_crash_and_stay_behind_when_the_run_falls_back() {
    for (&api, &other) in Api::ALL.iter().zip(Api::ALL.iter().cycle().skip(1)) {
        let calls = three_calls().signed("Sealed");
        let first = scripted(api, [calls, Trouble::Overload.into()]).await;
        let second = scripted(other, []).await;
        crash_and_resume(Fallback::new(api.client(first.url())).or(other.client(second.url())))
            .await;

        assert_eq!([first.refusals(), second.refusals()].concat(), [""; 0]);
        let (own, foreign) = (first.take_requests().remove(1), second.take_requests().remove(0));
        assert_eq!([&own, &foreign].map(|it| it.body.matches("Sealed").count()), [1, 0], "{api:?}");
        assert!([&own, &foreign].iter().all(|it| it.body.matches("Sum").count() == 2));
    }
}

fn three_calls() -> Script {
    let calls = Script::new().call("a", "hang_once", &[]).call("b", "add", &[r#"{"a":1,"b":2}"#]);
    calls.call("c", "add", &[r#"{"a":3,"b":4}"#])
}

/// Has `api` send these events and then fail. Gives the blocks that it gets back as that reply.
async fn returned_after_a_crash(api: Api, events: &[Event], secrets: [&str; 2]) -> Value {
    let mut blocks = Value::Null;
    for &other in Api::ALL.iter().filter(|it| **it != api) {
        let (first, second) = (Fake::start().await, scripted(other, []).await);
        first.answer(fake::events(api.join(events)));
        first.answer(fake::status(503, &[], "Overloaded"));
        crash_and_resume(Fallback::new(api.client(&first.url)).or(other.client(second.url())))
            .await;

        let foreign = second.take_requests().remove(0).body;
        assert!(foreign.contains("Back") && !secrets.iter().any(|it| foreign.contains(it)));
        assert_eq!(first.seen().len(), 2);
        blocks = first.last().body["messages"][1]["content"].take();
    }
    blocks
}

#[tokio::test]
async fn empty_and_redacted_thinking_returns_to_anthropic_alone() {
    let (signature, data) = ("c2ln+/8=", "cmVk/+8=");
    let redacted = json!({ "type": "redacted_thinking", "data": data });
    let call = json!({ "type": "tool_use", "id": "a", "name": "hang_once", "input": {} });
    let start = |index, block: &Value| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let delta = json!({ "type": "signature_delta", "signature": signature });
    let events = [
        json!({ "type": "message_start", "message": {} }),
        start(0, &json!({ "type": "thinking", "thinking": "", "signature": "" })),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        start(1, &redacted),
        start(2, &call),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" } }),
        json!({ "type": "message_stop" }),
    ];
    let events = events.map(|data| Event::new("", data));
    assert_eq!(
        returned_after_a_crash(Api::Anthropic, &events, [signature, data]).await,
        json!([{ "type": "thinking", "thinking": "", "signature": signature }, redacted, call])
    );
}

#[cfg(feature = "bedrock")]
#[tokio::test]
async fn empty_and_redacted_thinking_returns_to_bedrock_alone() {
    let (signature, data) = ("c2ln+/8=", "cmVk/+8=");
    let reasoning = |index, it: Value| {
        let delta = json!({ "contentBlockIndex": index, "delta": { "reasoningContent": it } });
        Event::new("contentBlockDelta", delta)
    };
    let call = json!({ "toolUse": { "toolUseId": "a", "name": "hang_once" } });
    let events = [
        reasoning(0, json!({ "signature": signature })),
        reasoning(1, json!({ "redactedContent": data })),
        Event::new("contentBlockStart", json!({ "contentBlockIndex": 2, "start": call })),
        Event::new("messageStop", json!({ "stopReason": "tool_use" })),
        Event::new("metadata", json!({})),
    ];
    assert_eq!(
        returned_after_a_crash(Api::Bedrock, &events, [signature, data]).await,
        json!([
            { "reasoningContent": { "reasoningText": { "text": "", "signature": signature } } },
            { "reasoningContent": { "redactedContent": data } },
            { "toolUse": { "toolUseId": "a", "name": "hang_once", "input": {} } },
        ])
    );
}

#[tokio::test]
async fn geminis_parallel_calls_return_as_one_turn_with_the_first_signed() {
    let service = scripted(Api::Gemini, [three_calls()]).await;
    crash_and_resume(Api::Gemini.client(service.url())).await;

    // The fake has checked that the signature is the one that it made.
    let turns = service.take_requests().remove(1).json()["contents"].take();
    let [_, calls, results] = &turns.as_array().unwrap()[..] else { panic!("{turns}") };
    let each = |turn: &Value, read: fn(&Value) -> Value| {
        Value::from_iter(turn["parts"].as_array().unwrap().iter().map(read))
    };
    assert_eq!(calls["role"], "model");
    assert_eq!(each(calls, |it| it["functionCall"]["id"].clone()), json!(["a", "b", "c"]));
    assert_eq!(
        each(calls, |it| it["thoughtSignature"].as_str().map(|it| it.starts_with("skip")).into()),
        json!([false, null, null])
    );
    assert_eq!(
        each(results, |it| it["functionResponse"]["response"]["output"].clone()),
        json!(["Back", "Sum3", "Sum7"])
    );
}
