//! What is Gemini's own.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Media, Message, ToolResult};
use zeitlich::model::ModelErrorKind::{Rejected, Transient};
use zeitlich::model::StopReason::{Refused, TokenLimit};
use zeitlich::model::{Gemini, Model, Request};
use zeitlich_tests::{World, builder};

use super::client::{KEY, call, said, text, tool};
use super::fake::{Fake, events};
use super::services::Api;
use super::wire::event;

fn chunk(parts: Value, reason: Option<&str>) -> String {
    event(json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": reason }] }))
}

#[tokio::test]
async fn a_thread_and_the_settings_reach_the_request() {
    let [png, gif] = ["image/png", "image/gif"].map(|it| Content::Image(Media::new(it, "png")));
    let pdf = Content::Document(Document::pdf("a.pdf", "%PDF-%%EOF"));
    let thread = [
        Message::from(vec![pdf, gif]),
        said("x", [text("So."), call("a", "now", ""), call("b", "now", "[]")]),
        Message::Tool(ToolResult::new("a", vec![png])),
        Message::Tool(ToolResult::error("b", "bad JSON")),
        Message::user("Go on"),
    ];
    let tools = [tool("now")];
    let request = Request::new("Be brief.", &thread, &tools);
    let connect = |url: &str| {
        let model = Gemini::new("models/gemini-3", KEY).base_url(url).api_version("v1beta");
        model.max_tokens(99).body_field("generationConfig.thinkingConfig.thinkingLevel", "LOW")
    };
    let sent = Api::Gemini.accepted(connect, request).await;

    let png = json!({ "inlineData": { "mimeType": "image/png", "data": "cG5n" } });
    let expected = json!({
        "generationConfig": { "maxOutputTokens": 99, "thinkingConfig": { "thinkingLevel": "LOW", "includeThoughts": true } },
        "systemInstruction": { "parts": [{ "text": "Be brief." }] },
        "tools": [{ "functionDeclarations": [
            { "name": "now", "description": "Does it.", "parametersJsonSchema": tools[0].schema() },
        ] }],
        "contents": [
            { "role": "user", "parts": [
                { "inlineData": { "mimeType": "application/pdf", "data": "JVBERi0lJUVPRg==" } },
                { "text": "(an image that cannot be shown: this model reads no GIF)" },
            ] },
            { "role": "model", "parts": [
                { "text": "So." },
                { "functionCall": { "id": "a", "name": "now", "args": {} },
                  "thoughtSignature": "skip_thought_signature_validator" },
                { "functionCall": { "id": "b", "name": "now", "args": { "malformed_arguments": "[]" } } },
            ] },
            { "role": "user", "parts": [
                { "functionResponse": { "id": "a", "name": "now", "parts": [png],
                  "response": { "output": "(an image)" } } },
                { "functionResponse": { "id": "b", "name": "now", "response": { "error": "bad JSON" } } },
            ] },
            { "role": "user", "parts": [{ "text": "Go on" }] },
        ],
    });
    assert_eq!(sent.json(), expected);
    assert_eq!(sent.target, "/v1beta/models/gemini-3:streamGenerateContent?alt=sse");

    let older = |url: &str| Gemini::new("gemini-2.5-pro?a#b", KEY).base_url(url);
    let sent = Api::Gemini.accepted(older, request).await;
    assert_eq!(sent.json()["contents"][3]["parts"][1], png);
    assert!(sent.target.contains("/gemini-2.5-pro%3Fa%23b:"));
}

/// What the client sends back of these messages.
async fn contents(thread: &[Message]) -> Value {
    let fake = Fake::start().await;
    fake.answer(events(chunk(json!([]), Some("STOP"))));
    Api::Gemini.client(&fake.url).reply(Request::new("", thread, &[])).await.unwrap();
    fake.last().body["contents"].take()
}

#[tokio::test]
async fn signed_and_unknown_parts_go_back_as_they_came() {
    let parts = json!([
        { "text": "Hm", "thought": true, "thoughtSignature": "AAAA" },
        { "text": "One" },
        { "text": " ", "thoughtSignature": "BBBB" },
        { "text": "Two" },
        { "executableCode": { "code": "1" }, "thoughtSignature": "CCCC" },
        { "text": "", "thoughtSignature": "DDDD" },
    ]);
    let reply = Api::Gemini.read(chunk(parts.clone(), Some("STOP"))).await.unwrap();
    let thread = [Message::user("Hi"), said("gemini:m", reply.parts), Message::user("More")];
    assert_eq!(thread[1].text(), "One Two");
    assert_eq!(contents(&thread).await[1]["parts"], parts);
}

#[tokio::test]
async fn imported_signatures_go_back() {
    let stored = |role, parts: Value| {
        json!({ "id": role, "content": { "role": role, "parts": parts } }).to_string()
    };
    let reply = json!([
        { "text": "So.", "thoughtSignature": "AAAA" },
        { "functionCall": { "id": "a", "name": "now", "args": {} }, "thoughtSignature": "BBBB" },
    ]);
    let messages = [stored("user", json!([{ "text": "Hi" }])), stored("model", reply.clone())];
    let world = World::new();
    let runtime = world.client(builder()).await;
    runtime.import_thread("t", &crate::import::read(&messages).unwrap()).await.unwrap();
    assert_eq!(contents(&runtime.thread("t").await.unwrap().messages).await[1]["parts"], reply);
}

#[tokio::test]
async fn finish_reasons_are_translated() {
    for (reason, expected) in [
        ("CONTINUATION", Ok(TokenLimit)),
        ("RECITATION", Ok(Refused)),
        ("OTHER", Err(Transient)),
        ("A_NEW_REASON", Err(Transient)),
        ("FINISH_REASON_UNSPECIFIED", Err(Transient)),
        ("UNEXPECTED_TOOL_CALL", Err(Transient)),
        ("MISSING_THOUGHT_SIGNATURE", Err(Rejected)),
    ] {
        let reply = Api::Gemini.read(chunk(json!([]), Some(reason))).await;
        assert_eq!(reply.map(|it| it.stop).map_err(|it| it.kind()), expected, "{reason}");
    }
    let blocked = event(json!({ "promptFeedback": { "blockReason": "PROHIBITED_CONTENT" } }));
    assert_eq!(Api::Gemini.read(blocked).await.unwrap().stop, Refused);
}

#[tokio::test]
async fn the_counts_may_follow_the_reason() {
    let counts = event(json!({ "usageMetadata": { "candidatesTokenCount": 7 } }));
    let reply = Api::Gemini.read(chunk(json!([]), Some("STOP")) + &counts).await;
    assert_eq!(reply.unwrap().usage.output_tokens, 7);
}

#[tokio::test]
async fn an_error_that_follows_the_events_as_plain_json_is_read() {
    let details = json!([{ "retryDelay": "7s" }]);
    let error = json!({ "error": { "code": 429, "message": "Slow down", "details": details } });
    for start in [String::new(), chunk(json!([{ "text": "So".repeat(10_000) }]), None)] {
        let error = Api::Gemini.read(format!("{start}{error:#}\n")).await.unwrap_err();
        assert!(error.kind() == Transient && error.to_string().contains("Slow down"), "{error}");
        assert_eq!(error.retry_after(), Some(std::time::Duration::from_secs(7)));
    }
}
