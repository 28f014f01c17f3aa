//! What the adapters may have stored beyond the samples.

use std::collections::HashSet;

use serde_json::{Value, json};
use zeitlich::message::{Content, Media, Message};

use super::{anthropic, read};

fn gemini(role: &str, parts: Value) -> Value {
    json!({ "content": { "role": role, "parts": parts } })
}

fn langchain(kind: &str, data: Value) -> Value {
    json!({ "type": kind, "data": data })
}

fn content(message: &Message) -> &[Content] {
    match message {
        Message::User(prompt) => &prompt.content,
        Message::Tool(result) => &result.content,
        _ => &[],
    }
}

#[test]
fn images_are_kept_in_prompts_and_results() {
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "cG5n" });
    let block = json!({ "type": "image", "source": source });
    let inline = json!({ "inlineData": { "mimeType": "image/png", "data": "cG5n" } });
    let url = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,cG5n" } });
    let standard = json!({ "type": "image", "mimeType": "image/png", "data": "cG5n" });
    let threads = [
        [
            anthropic("user", json!([block])),
            anthropic("assistant", json!([{ "type": "tool_use", "id": "c", "name": "see" }])),
            anthropic(
                "user",
                json!([{ "type": "tool_result", "tool_use_id": "c", "content": [block] }]),
            ),
        ],
        [
            gemini("user", json!([inline])),
            gemini("model", json!([{ "functionCall": { "name": "see" } }])),
            gemini("user", json!([{ "functionResponse": { "name": "see" } }, inline])),
        ],
        [
            langchain("human", json!({ "content": [url] })),
            langchain("ai", json!({ "content": "", "tool_calls": [{ "id": "c", "name": "see" }] })),
            langchain("tool", json!({ "content": [standard], "tool_call_id": "c" })),
        ],
    ];
    let image = Content::Image(Media::new("image/png", "png"));
    for stored in threads {
        let thread = read(&stored).unwrap();
        let [prompt, _, result @ Message::Tool(_)] = thread.messages() else {
            panic!("{thread:?}")
        };
        assert_eq!([content(prompt).last(), content(result).last()], [Some(&image); 2]);
        assert!(thread.omissions().is_empty());
    }
}

#[test]
fn what_a_thread_cannot_hold_is_named() {
    let inline = |kind, media_type, data: &str| json!({ "type": kind, "source": { "media_type": media_type, "data": data } });
    let blocks = [
        (inline("document", "application/pdf", "cG5n"), "application/pdf"),
        (inline("image", "image/png", &"AAAA".repeat(1_400_000)), "3.75 MB"),
        (json!({ "type": "image", "source": { "url": "https://example.com/a" } }), "example.com/a"),
        (json!({ "type": "novel" }), "`novel`"),
    ];
    for (block, named) in blocks {
        let thread = read(&[anthropic("user", json!([block]))]).unwrap();
        let [omission] = thread.omissions() else { panic!("{thread:?}") };
        assert!(omission.starts_with("message 1 of 1") && omission.contains(named), "{omission}");
        assert!(thread.messages()[0].text().contains(named));
    }
}

#[test]
fn data_and_arguments_stay_as_they_were() {
    let (arguments, data) = (r#"{"z":0.1,"a":1e+21}"#, r#"[{"type":"file","name":"a"}]"#);
    let calls = format!(r#""tool_calls":[{{"id":"c","name":"ls","args":{arguments}}}]"#);
    let invalid = r#""invalid_tool_calls":[{"id":"d","name":"ls","args":"{oops"}]"#;
    let thread = read(&[
        r#"{"type":"human","data":{"content":"cut \ud83e"}}"#.to_owned(),
        format!(r#"{{"type":"ai","data":{{"content":[],{calls},{invalid}}}}}"#),
        format!(r#"{{"type":"tool","data":{{"content":{data},"tool_call_id":"c"}}}}"#),
    ]);
    let thread = thread.unwrap();
    let [prompt, Message::Assistant(reply), result, Message::Tool(missing)] = thread.messages()
    else {
        panic!("{thread:?}")
    };
    assert_eq!([prompt.text(), result.text()], ["cut \u{fffd}", data]);
    assert!(reply.calls().map(|call| call.arguments()).eq([arguments, "{oops"]));
    assert!(missing.is_error && missing.text().contains("unknown"));
}

#[test]
fn any_order_becomes_a_valid_thread_that_has_every_text_once() {
    let mut random = fastrand::Rng::with_seed(1);
    let long = "x".repeat(41);
    let ids = ["a", "b", "", "a.b", "call_2_0", &long];
    for _ in 0..500 {
        let count = random.usize(..12);
        let message = |n| {
            let (kind, calls, text) = (random.u8(..3), random.usize(..4), format!("<{n}>"));
            let mut id = || ids[random.usize(..ids.len())];
            let call = |_| json!({ "type": "tool_use", "id": id(), "name": "run", "input": {} });
            let said = json!({ "type": "text", "text": text });
            match kind {
                0 => anthropic("user", json!(text)),
                1 => anthropic("assistant", (0..calls).map(call).chain([said]).collect()),
                _ => {
                    let result =
                        json!({ "type": "tool_result", "tool_use_id": id(), "content": text });
                    anthropic("user", json!([result]))
                }
            }
        };
        let thread = read(&(0..count).map(message).collect::<Vec<_>>()).unwrap();
        let texts: String = thread.messages().iter().map(Message::text).collect();
        assert!((0..count).all(|n| texts.matches(&format!("<{n}>")).count() == 1), "{texts}");
        assert!(matches!(thread.messages(), [] | [Message::User(_), ..]));

        let (mut messages, mut seen) = (thread.messages().iter(), HashSet::new());
        while let Some(message) = messages.next() {
            assert!(!matches!(message, Message::Tool(_)), "{thread:?}");
            let Message::Assistant(reply) = message else { continue };
            for call in reply.calls() {
                assert!((1..=40).contains(&call.id.len()) && !call.id.contains('.'));
                assert!(seen.insert(&call.id));
                assert!(
                    matches!(messages.next(), Some(Message::Tool(it)) if it.call_id == call.id)
                );
            }
        }
    }
}
