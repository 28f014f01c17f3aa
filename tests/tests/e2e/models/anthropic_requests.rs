//! What the Anthropic client sends.

use serde_json::{Value, json};
use zeitlich::message::{Content, Media, Message, Part, ToolResult};
use zeitlich::model::{Anthropic, Model, Request, Thinking};
use zeitlich_tests::Dialect;

use super::client::{Client, KEY, call, said, sent, text, tool};
use super::fake::{Fake, events};
use super::wire;

async fn start() -> (Fake, Anthropic) {
    let fake = Fake::start().await;
    let model = Anthropic::new("m", KEY).base_url(&fake.url).prompt_caching(false);
    (fake, model)
}

#[tokio::test]
async fn a_thread_becomes_alternating_turns() {
    let (fake, model) = start().await;
    let png = Content::Image(Media::new("image/png", "png"));
    let svg = Content::Image(Media::new("image/svg+xml", "svg"));
    let thread = [
        Message::from(vec![Content::Text("Look".into()), png.clone()]),
        Message::user(" "),
        said(
            "x",
            [text("\n"), call("a", "now", ""), call("b", "f.g", "{\"a"), call("c", "", "{}")],
        ),
        Message::Tool(ToolResult::new("a", vec![png, svg])),
        Message::Tool(ToolResult::error("b", "bad JSON")),
        Message::Tool(ToolResult::new("c", vec![Content::Text("\n".into())])),
        Message::user("Go on"),
    ];
    let seen = sent(&fake, &model, Request::new("Be brief.", &thread, &[tool("now")])).await;

    let words = |text| json!({ "type": "text", "text": text });
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "cG5n" });
    let png = json!({ "type": "image", "source": source });
    let svg = words("(an image that cannot be shown: it is not a PNG, JPEG, GIF or WebP)");
    let expected = json!({
        "model": "m",
        "stream": true,
        "max_tokens": 16384,
        "system": [words("Be brief.")],
        "tools": [{ "name": "now", "description": "Does it.", "input_schema": tool("now").schema() }],
        "messages": [
            { "role": "user", "content": [words("Look"), png, words("(empty message)")] },
            { "role": "assistant", "content": [
                { "type": "tool_use", "id": "a", "name": "now", "input": {} },
                { "type": "tool_use", "id": "b", "name": "f_g", "input": { "malformed_arguments": "{\"a" } },
                { "type": "tool_use", "id": "c", "name": "_", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "a", "content": [png, svg] },
                { "type": "tool_result", "tool_use_id": "b", "content": [words("bad JSON")], "is_error": true },
                { "type": "tool_result", "tool_use_id": "c", "content": [words("(no output)")] },
                words("Go on"),
            ] },
        ],
    });
    assert_eq!(seen.body, expected);
    assert_eq!(seen.uri, "/v1/messages");
    assert_eq!(seen.headers["anthropic-version"], "2026-10-21");
    assert_eq!(seen.headers["content-type"], "application/json");
}

#[tokio::test]
async fn settings_reach_the_request() {
    let (fake, model) = start().await;
    let thread = [Message::user("Hi")];
    let request = Request::new(" ", &thread, &[]);
    let model = model.thinking(Thinking::Budget(20_000)).api_version("2023-06-01");
    let seen = sent(&fake, &model.clone().body_field("temperature", 0.5), request).await;
    assert_eq!(seen.headers["anthropic-version"], "2023-06-01");
    let expected = json!({
        "model": "m",
        "stream": true,
        "max_tokens": 36_384,
        "temperature": 0.5,
        "thinking": { "type": "enabled", "budget_tokens": 20_000 },
        "messages": [{ "role": "user", "content": [{ "type": "text", "text": "Hi" }] }],
    });
    assert_eq!(seen.body, expected);

    let seen = sent(&fake, &model.max_tokens(99).thinking(Thinking::Adaptive), request).await;
    assert_eq!(seen.body["thinking"], json!({ "type": "adaptive" }));
    assert_eq!(seen.body["max_tokens"], 99);
    assert_eq!(seen.text.matches("max_tokens").count(), 1);
}

#[tokio::test]
async fn calls_without_tools_on_offer_get_one_that_cannot_be_chosen() {
    let (fake, model) = start().await;
    let model = model.body_field("tool_choice", json!({ "type": "any" }));
    let result = Message::Tool(ToolResult::new("a", vec![]));
    let thread = [Message::user("Hi"), said("x", [call("a", "now", "")]), result];
    let seen = sent(&fake, &model, Request::new("", &thread, &[])).await;
    assert_eq!(seen.body["tools"][0]["name"], "unavailable");
    assert_eq!(seen.body["tool_choice"], json!({ "type": "none" }));
    assert_eq!(seen.text.matches("tool_choice").count(), 1);
}

#[tokio::test]
async fn thinking_goes_back_intact_to_its_author_and_to_no_other_model() {
    let (fake, model) = start().await;
    let redacted = json!({ "type": "redacted_thinking", "data": "SECRET/+==", "novelty": [1] });
    let content = [
        wire::thinking(0, "", Some("SECRET\u{2028}é")),
        wire::block(1, redacted.clone(), []),
        wire::call(Dialect::Anthropic, 2, "a", "now", &[]),
    ];
    fake.answer(events(wire::whole(Dialect::Anthropic, &content)));
    let reply = Client::Anthropic(model.clone()).ask().await.unwrap();

    let stored = serde_json::to_string(&said(model.name(), reply.parts)).unwrap();
    let result = Message::Tool(ToolResult::new("a", vec![]));
    let thread = [Message::user("Hi"), serde_json::from_str(&stored).unwrap(), result];
    let request = Request::new("", &thread, &[]);
    let expected = json!([
        { "type": "thinking", "thinking": "", "signature": "SECRET\u{2028}é" },
        redacted,
        { "type": "tool_use", "id": "a", "name": "now", "input": {} },
    ]);
    assert_eq!(sent(&fake, &model, request).await.body["messages"][1]["content"], expected);

    let sibling = Client::Anthropic(Anthropic::new("other", KEY).base_url(&fake.url));
    for other in [sibling, Client::new(Dialect::OpenAi, &fake.url)] {
        assert!(!sent(&fake, &other, request).await.text.contains("SECRET"));
    }
}

/// The blocks of a request in the order that they are cached in, and which of them are marked.
fn prefix_and_marks(mut body: Value) -> (Vec<Value>, Vec<usize>) {
    let take = |list: &mut Value| list.as_array_mut().map(std::mem::take).unwrap_or_default();
    let mut blocks = [take(&mut body["tools"]), take(&mut body["system"])].concat();
    blocks.extend(take(&mut body["messages"]).iter_mut().flat_map(|it| take(&mut it["content"])));
    let unmark = |(at, block): (usize, &mut Value)| {
        assert_eq!(block.as_object_mut()?.remove("cache_control")?, json!({ "type": "ephemeral" }));
        Some(at)
    };
    let marks = blocks.iter_mut().enumerate().filter_map(unmark).collect();
    (blocks, marks)
}

#[tokio::test]
async fn each_request_extends_the_last_and_marks_where_both_end() {
    let mut random = fastrand::Rng::with_seed(3);
    let fake = Fake::start().await;
    let model = Client::new(Dialect::Anthropic, &fake.url);
    let tools = [tool("a"), tool("b")];
    let (mut thread, mut before) = (vec![Message::user("Hi")], Vec::new());
    for turn in 0..20 {
        let seen = sent(&fake, &model, Request::new("Be brief.", &thread, &tools)).await;
        assert!(seen.text.matches("cache_control").count() <= 4);
        let (blocks, marks) = prefix_and_marks(seen.body);
        let ends =
            [2, 3, before.len(), blocks.len()].into_iter().filter_map(|it| it.checked_sub(1));
        assert_eq!(marks, ends.collect::<Vec<_>>());
        assert!(blocks.starts_with(&before));
        assert!(marks.iter().all(|&at| blocks[at]["type"] != "thinking"));
        assert!(blocks.iter().all(|it| it["text"].as_str().is_none_or(|it| !it.trim().is_empty())));
        before = blocks;

        let ids = (0..random.usize(..15)).map(|at| format!("c{turn}_{at}")).collect::<Vec<_>>();
        let mut parts = vec![Part::Native(json!({ "type": "thinking" })), text("So"), text(" ")];
        parts.extend(ids.iter().map(|id| call(id, "a", "")));
        thread.push(said(model.name(), parts));
        thread.extend(ids.iter().map(|id| Message::Tool(ToolResult::new(id, vec![]))));
        if ids.is_empty() || random.bool() {
            thread.push(Message::user(["", "More"][random.usize(..2)]));
        }
    }
}
