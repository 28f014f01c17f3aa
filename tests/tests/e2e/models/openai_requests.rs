//! What the chat completions client sends.

use serde_json::{Value, json};
use zeitlich::message::{Content, Media, Message, ToolResult};
use zeitlich::model::{Model, OpenAi, Request};
use zeitlich::testing::conformance::Script;
use zeitlich_tests::Dialect;

use super::client::{Client, KEY, call, said, sent, text, tool};
use super::fake::{Fake, events};
use super::services::Api;
use super::wire;

#[tokio::test]
async fn images_of_results_follow_the_last_tool_message() {
    let fake = Fake::start().await;
    let model = Client::new(Dialect::OpenAi, &fake.url);
    let png = Content::Image(Media::new("image/png", "png"));
    let thread = [
        Message::from(vec![Content::Text("Look".into()), png.clone()]),
        said("x", [text("One"), text(" moment")]),
        Message::user(" "),
        said(
            "x",
            [text("\n"), call("a", "now", ""), call("b", "f.g", "[1]"), call("c", "now", "{}")],
        ),
        Message::Tool(ToolResult::new("a", vec![Content::Text("A clock".into()), png])),
        Message::Tool(ToolResult::error("b", "bad JSON")),
        Message::Tool(ToolResult::new("c", vec![])),
        Message::user("Go on"),
    ];
    let seen = sent(&fake, &model, Request::new("Be brief.", &thread, &[tool("now")])).await;

    let words = |text| json!({ "type": "text", "text": text });
    let png = json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,cG5n" } });
    let call = |id, name, arguments| json!({ "type": "function", "id": id, "function": { "name": name, "arguments": arguments } });
    let expected = json!({
        "model": "m",
        "stream": true,
        "stream_options": { "include_usage": true },
        "tools": [{ "type": "function", "function": {
            "name": "now", "description": "Does it.", "parameters": tool("now").schema(),
        } }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": [words("Look"), png] },
            { "role": "assistant", "content": "One moment" },
            { "role": "user", "content": "(empty message)" },
            { "role": "assistant", "content": null, "tool_calls": [
                call("a", "now", "{}"),
                call("b", "f_g", r#"{"malformed_arguments":"[1]"}"#),
                call("c", "now", "{}"),
            ] },
            { "role": "tool", "tool_call_id": "a", "content": "A clock\n(an image, which follows the results)" },
            { "role": "tool", "tool_call_id": "b", "content": "Error: bad JSON" },
            { "role": "tool", "tool_call_id": "c", "content": "(no output)" },
            { "role": "user", "content": [words("An image from the result of call a:"), png] },
            { "role": "user", "content": "Go on" },
        ],
    });
    assert_eq!(seen.body, expected);
    assert_eq!(seen.uri, "/v1/chat/completions");
}

#[tokio::test]
async fn settings_reach_the_request() {
    let fake = Fake::start().await;
    let model = OpenAi::new("m", KEY)
        .base_url(&fake.url)
        .max_tokens(99)
        .body_field("temperature", 0)
        .body_field("parallel_tool_calls", false)
        .body_field("stream_options", Value::Null);
    let thread = [Message::user("Hi")];
    let expected = json!({
        "model": "m",
        "stream": true,
        "max_completion_tokens": 99,
        "max_tokens": 99,
        "temperature": 0,
        "messages": [{ "role": "user", "content": "Hi" }],
    });
    assert_eq!(sent(&fake, &model, Request::new("", &thread, &[])).await.body, expected);
    let with_tools = sent(&fake, &model, Request::new("", &thread, &[tool("now")])).await;
    assert_eq!(with_tools.body["parallel_tool_calls"], false);
}

#[tokio::test]
async fn reasoning_and_signatures_go_back_to_their_author_and_to_no_other_model() {
    let fake = Fake::start().await;
    let model = Client::new(Dialect::OpenAi, &fake.url);
    let signature = json!({ "google": { "thought_signature": "SECRET" } });
    let delta = json!({ "reasoning_content": "SECRET plan", "tool_calls": [
        { "id": "a", "function": { "name": "now", "arguments": "{}" }, "extra_content": signature },
        { "id": "b", "function": { "name": "now", "arguments": "{}" } },
    ] });
    fake.answer(events(wire::whole(Dialect::OpenAi, &[wire::chunk(delta)])));
    let reply = said(model.name(), model.ask().await.unwrap().parts);
    let [a, b] = ["a", "b"].map(|id| Message::Tool(ToolResult::new(id, vec![])));
    let thread = [Message::user("Hi"), reply, a, b];
    let request = Request::new("", &thread, &[]);

    let message = &sent(&fake, &model, request).await.body["messages"][1];
    assert_eq!(message["reasoning_content"], "SECRET plan");
    assert_eq!(message["tool_calls"][0]["extra_content"], signature);
    assert_eq!(message["tool_calls"][1].get("extra_content"), None);

    let sibling = Client::OpenAi(OpenAi::new("other", KEY).base_url(&fake.url));
    for other in [sibling, Client::new(Dialect::Anthropic, &fake.url)] {
        assert!(!sent(&fake, &other, request).await.text.contains("SECRET"));
    }
}

#[tokio::test]
async fn a_server_under_another_name_gets_no_signature() {
    let service = Api::Chat.serve(|_| Script::new().signed("Sealed").say("Hello")).await;
    let model = OpenAi::new("m", KEY).base_url(format!("{}/v1", service.url()));
    let router = model.clone().service_name("openrouter");
    assert_eq!(router.name(), "openrouter:m");
    let parts = Client::OpenAi(router.clone()).ask().await.unwrap().parts;
    let thread = [Message::user("Hi"), said(router.name(), parts), Message::user("More")];
    for client in [router, model] {
        client.reply(Request::new("", &thread, &[])).await.unwrap();
    }
    let seals = service.take_requests().into_iter().map(|it| it.body.contains("Sealed"));
    assert_eq!(seals.collect::<Vec<_>>(), [false, true, false]);
}
