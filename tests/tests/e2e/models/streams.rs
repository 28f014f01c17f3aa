//! From events to a reply.

use std::sync::Mutex;

use futures_util::stream;
use serde_json::json;
use zeitlich::Usage;
use zeitlich::message::{Message, Part};
use zeitlich::model::ModelErrorKind::Transient;
use zeitlich::model::{Model, Request, StopReason};
use zeitlich_tests::Dialect::{self, Anthropic, OpenAi};

use super::client::{Client, assert_error, call, read, text};
use super::fake::{Fake, events, pieces};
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
async fn a_stream_split_at_any_bytes_gives_the_same_reply() {
    let mut random = fastrand::Rng::with_seed(1);
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let model = Client::new(dialect, &fake.url);
        let (body, parts) = rich(dialect);
        for round in 0..30 {
            let body = body.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]);
            let (mut rest, mut split) = (body.as_bytes(), Vec::new());
            while !rest.is_empty() {
                let size = random.usize(1..=1 + round * 8).min(rest.len());
                split.push(Ok(rest.split_off(..size).unwrap().to_vec().into()));
            }
            fake.answer(events(pieces(stream::iter(split))));

            let heard = Mutex::new(Vec::new());
            let listener = |text: &str| heard.lock().unwrap().push(text.to_owned());
            let thread = [Message::user("Hi")];
            let reply = model.reply(Request::new("", &thread, &[]).on_text(&listener)).await;
            assert_eq!(reply.unwrap().parts, parts);
            assert_eq!(*heard.lock().unwrap(), WORDS);
        }
    }
}

#[tokio::test]
async fn a_stream_that_ends_at_any_earlier_byte_is_transient() {
    let fake = Fake::start().await;
    for dialect in Dialect::BOTH {
        let model = Client::new(dialect, &fake.url);
        let (body, _) = rich(dialect);
        for length in 0..body.len() {
            fake.answer(events(body.as_bytes()[..length].to_vec()));
            assert_error(&model.ask().await.unwrap_err(), Transient, &["in mid-reply"]);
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
async fn absent_arguments_are_an_empty_object_and_malformed_ones_are_not() {
    for dialect in Dialect::BOTH {
        let calls = [
            wire::call(dialect, 0, "a", "now", &[""]),
            wire::call(dialect, 1, "b", "now", &[]),
            wire::call(dialect, 2, "c", "purge", &["{\"filter\":", " \"old"]),
            wire::call(dialect, 3, "c", "add", &["{\"a\":1}"]),
            wire::call(dialect, 4, "", "add", &["{\"a\":2}"]),
        ];
        let expected = [
            call("a", "now", "{}"),
            call("b", "now", "{}"),
            call("c", "purge", "{\"filter\": \"old"),
            call("c", "add", "{\"a\":1}"),
            call("", "add", "{\"a\":2}"),
        ];
        assert_eq!(read(dialect, wire::whole(dialect, &calls)).await.unwrap().parts, expected);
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
        (Anthropic, "a_new_reason", Ok(StopReason::Finished)),
        (Anthropic, "max_tokens", Ok(StopReason::TokenLimit)),
        (Anthropic, "model_context_window_exceeded", Ok(StopReason::TokenLimit)),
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
async fn the_input_counts_of_usage_do_not_overlap() {
    let mut expected = Usage::new(10, 50);
    (expected.cache_read_tokens, expected.cache_write_tokens) = (700, 290);
    expected.reasoning_tokens = 20;

    let anthropic = [
        json!({ "type": "message_start", "message": { "usage": {
            "input_tokens": 10, "output_tokens": 1,
            "cache_read_input_tokens": 700, "cache_creation_input_tokens": 290,
        } } }),
        json!({ "type": "message_delta", "delta": {}, "usage": {
            "input_tokens": null, "output_tokens": 50,
            "output_tokens_details": { "thinking_tokens": 20 },
        } }),
    ];
    let reply = read(Anthropic, wire::whole(Anthropic, &anthropic.map(event))).await;
    assert_eq!(reply.unwrap().usage, expected);

    // With and without the reasoning in `completion_tokens`.
    for completion_tokens in [50, 30] {
        let usage = event(json!({ "choices": [], "usage": {
            "prompt_tokens": 1000, "completion_tokens": completion_tokens, "total_tokens": 1050,
            "prompt_tokens_details": { "cached_tokens": 700, "cache_write_tokens": 290 },
            "completion_tokens_details": { "reasoning_tokens": 20 },
        } }));
        let stream = wire::stop(OpenAi, "stop") + &usage + wire::DONE;
        assert_eq!(read(OpenAi, stream).await.unwrap().usage, expected);
    }
}
