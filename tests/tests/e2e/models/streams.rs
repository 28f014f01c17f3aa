//! What the streams of Anthropic and of chat completions may hold beyond the conformance suite.

use serde_json::json;
use zeitlich::message::Part;
use zeitlich::model::ModelErrorKind::{ContextOverflow, Transient};
use zeitlich::model::StopReason;
use zeitlich_tests::Dialect::{self, Anthropic, OpenAi};

use super::client::{assert_error, call, read, text};
use super::wire::{self, event};

const WORDS: [&str; 4] = ["Grüße, ", "🦀", "\n\ndata: [DONE]\n\n", "\"\\"];

/// A stream with every kind of part, and the parts.
fn rich(dialect: Dialect) -> (String, Vec<Part>) {
    let (thinking, native) = match dialect {
        Anthropic => (
            wire::thinking(0, "Hm, é", Some("c2ln")),
            json!({ "type": "thinking", "thinking": "Hm, é", "signature": "c2ln" }),
        ),
        OpenAi => (
            ["Hm, ", "é"].map(|it| wire::chunk(json!({ "reasoning_content": it }))).concat(),
            json!({ "reasoning_content": "Hm, é" }),
        ),
    };
    let content = [
        thinking,
        ": a comment\n\ndata:\n\n".to_owned() + &event(json!({ "type": "novelty", "new": [1] })),
        wire::text(dialect, 1, &WORDS),
        wire::call(dialect, 2, "c1", "add", &["{\"b\": \"€", "\", \"a\":1.50}"]),
    ];
    let add = call("c1", "add", r#"{"b": "€", "a":1.50}"#);
    (wire::whole(dialect, &content), vec![Part::Native(native), text(&WORDS.concat()), add])
}

#[tokio::test]
async fn comments_unknown_events_and_any_line_ending_are_taken() {
    for dialect in Dialect::BOTH {
        let (body, parts) = rich(dialect);
        for ending in ["\n", "\r\n", "\r"] {
            assert_eq!(read(dialect, body.replace('\n', ending)).await.unwrap().parts, parts);
        }
    }
}

#[tokio::test]
async fn a_closing_event_without_a_stop_reason_is_transient() {
    for dialect in Dialect::BOTH {
        let stream = wire::call(dialect, 0, "c1", "now", &["{}"]) + &wire::closing(dialect);
        assert_error(&read(dialect, stream).await.unwrap_err(), Transient, &["in mid-reply"]);
    }
}

#[tokio::test]
async fn two_attempts_in_one_stream_are_not_joined() {
    let stream = wire::call(Anthropic, 0, "c1", "pay", &["{}"]) + &wire::hello(Anthropic);
    assert_error(&read(Anthropic, stream).await.unwrap_err(), Transient, &["in mid-reply"]);
}

#[tokio::test]
async fn an_unreadable_event_is_never_skipped() {
    let orphan = wire::delta(7, json!({ "type": "text_delta", "text": "lost" }));
    let broken = "data: {\"choi\n\n".to_owned();
    for (dialect, event) in [(Anthropic, orphan), (Anthropic, broken.clone()), (OpenAi, broken)] {
        let error = read(dialect, wire::whole(dialect, &[event])).await.unwrap_err();
        assert_error(&error, Transient, &["cannot be read"]);
    }
}

#[tokio::test]
async fn anthropic_blocks_may_come_whole_or_bare_and_share_an_index() {
    let more = json!({ "type": "input_json_delta", "partial_json": "{\"a\":2}" });
    let blocks = [
        wire::block(0, json!({ "type": "text", "text": "Hi" }), []),
        wire::block(0, json!({ "type": "tool_use", "name": "f", "input": { "a": 1 } }), []),
        wire::block(0, json!({ "type": "tool_use", "id": "c", "name": "f" }), [more.clone()]),
        wire::block(0, json!({ "type": "server_tool_use", "id": "s", "input": {} }), [more]),
    ];
    let native = Part::Native(json!({ "type": "server_tool_use", "id": "s", "input": { "a": 2 } }));
    assert_eq!(
        read(Anthropic, wire::whole(Anthropic, &blocks)).await.unwrap().parts,
        [text("Hi"), call("", "f", "{\"a\":1}"), call("c", "f", "{\"a\":2}"), native]
    );
}

#[tokio::test]
async fn thinking_that_ran_out_of_tokens_before_its_signature_is_dropped() {
    let content = [wire::text(Anthropic, 0, &["So"]), wire::thinking(1, "and then", None)];
    let reply = read(Anthropic, wire::stopped(Anthropic, &content, "max_tokens")).await.unwrap();
    assert_eq!(reply.parts, [text("So")]);
}

#[tokio::test]
async fn stop_reasons_are_translated() {
    for (dialect, reason, expected) in [
        (Anthropic, "end_turn", Ok(StopReason::Finished)),
        (Anthropic, "tool_use", Ok(StopReason::Finished)),
        (Anthropic, "a_new_reason", Err(Transient)),
        (Anthropic, "max_tokens", Ok(StopReason::TokenLimit)),
        (Anthropic, "model_context_window_exceeded", Err(ContextOverflow)),
        (Anthropic, "refusal", Ok(StopReason::Refused)),
        (Anthropic, "schema_enforcement_failed", Err(Transient)),
        (OpenAi, "stop", Ok(StopReason::Finished)),
        (OpenAi, "tool_calls", Ok(StopReason::Finished)),
        (OpenAi, "length", Ok(StopReason::TokenLimit)),
        (OpenAi, "content_filter", Ok(StopReason::Refused)),
        (OpenAi, "error", Err(Transient)),
        (OpenAi, "", Err(Transient)),
    ] {
        let reply = read(dialect, wire::stopped(dialect, &[], reason)).await;
        assert_eq!(reply.map(|it| it.stop).map_err(|it| it.kind()), expected, "{reason}");
    }
}

#[tokio::test]
async fn an_openai_refusal_keeps_its_text() {
    let stream = wire::whole(OpenAi, &[wire::chunk(json!({ "refusal": "No." }))]);
    let reply = read(OpenAi, stream).await.unwrap();
    assert_eq!((reply.stop, reply.parts), (StopReason::Refused, vec![text("No.")]));
}

#[tokio::test]
async fn reasoning_that_is_only_in_the_total_counts_as_output() {
    let usage = event(json!({ "choices": [], "usage": {
        "prompt_tokens": 10, "completion_tokens": 30, "total_tokens": 60,
        "completion_tokens_details": { "reasoning_tokens": 20 },
    } }));
    let usage = read(OpenAi, wire::stop(OpenAi, "stop") + &usage + wire::DONE).await.unwrap().usage;
    assert_eq!((usage.input_tokens, usage.output_tokens, usage.reasoning_tokens), (10, 50, 20));
}
