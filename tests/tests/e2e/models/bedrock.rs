//! What is Bedrock's own.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Media, Message, Part, ToolResult};
use zeitlich::model::ModelErrorKind::{Configuration, ContextOverflow, Rejected, Transient};
use zeitlich::model::{Bedrock, Model, Request, StopReason};
use zeitlich::testing::conformance::Script;

use super::client::{Client, KEY, assert_error, call, said, text, tool};
use super::fake::{Fake, events, status};
use super::services::{Api, KEY_ID, SECRET, frame};

const TOKEN: &str = "a-session-token";

fn signing(model: &str, url: &str) -> Bedrock {
    Bedrock::with_access_key(model, "eu-west-1", KEY_ID, SECRET, Some(TOKEN)).base_url(url)
}

fn stopped(deltas: &[(u32, Value)], reason: &str) -> Vec<u8> {
    let delta = |(index, it): &(u32, Value)| {
        frame("contentBlockDelta", &json!({ "contentBlockIndex": index, "delta": it }))
    };
    let end =
        [frame("messageStop", &json!({ "stopReason": reason })), frame("metadata", &json!({}))];
    deltas.iter().map(delta).chain(end).flatten().collect()
}

fn with_results() -> [Message; 4] {
    let png = Content::Image(Media::new("image/png", "png"));
    [
        Message::user("Hi"),
        said("x", [text("So."), call("a", "now", ""), call("b", "now", "")]),
        Message::Tool(ToolResult::new("a", vec![png])),
        Message::Tool(ToolResult::error("b", "no clock")),
    ]
}

#[tokio::test]
async fn a_thread_and_the_settings_reach_a_signed_request() {
    let (thread, tools) = (with_results(), [tool("now")]);
    let arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-v1:0";
    let connect =
        |url: &str| signing(arn, url).max_tokens(99).body_field("inferenceConfig.topP", 0.5);
    let sent = Api::Bedrock.accepted(connect, Request::new("Be brief.", &thread, &tools)).await;
    let mark = json!({ "cachePoint": { "type": "default" } });
    let call = |id| json!({ "toolUse": { "toolUseId": id, "name": "now", "input": {} } });
    let expected = json!({
        "inferenceConfig": { "maxTokens": 99, "topP": 0.5 },
        "toolConfig": { "tools": [{ "toolSpec": {
            "name": "now", "description": "Does it.", "inputSchema": { "json": tools[0].schema() },
        } }] },
        "system": [{ "text": "Be brief." }, mark],
        "messages": [
            { "role": "user", "content": [{ "text": "Hi" }, mark] },
            { "role": "assistant", "content": [{ "text": "So." }, call("a"), call("b")] },
            { "role": "user", "content": [
                { "toolResult": { "toolUseId": "a", "content": [
                    { "image": { "format": "png", "source": { "bytes": "cG5n" } } },
                ] } },
                { "toolResult": { "toolUseId": "b", "content": [{ "text": "no clock" }], "status": "error" } },
                mark,
            ] },
        ],
    });
    assert_eq!(sent.json(), expected);
    assert_eq!(sent.header("x-amz-security-token"), Some(TOKEN));
}

#[tokio::test]
async fn another_makers_model_gets_plain_results_and_no_marks() {
    let thread = with_results();
    let sent = Api::Bedrock
        .accepted(|url| signing("mistral.pixtral", url), Request::new("", &thread, &[]))
        .await;
    let blocks = &sent.json()["messages"][2]["content"];
    assert_eq!(blocks[1]["toolResult"]["content"][0]["text"], "Error: no clock");
    assert_eq!(sent.json()["messages"][4]["content"][1]["image"]["format"], "png");
}

#[tokio::test]
async fn documents_and_prompts_stand_where_each_makers_model_takes_them() {
    let pdf = || vec![Content::Document(Document::pdf("a.pdf", "%PDF-%%EOF"))];
    let thread = [
        Message::user("Hi"),
        said("x", [call("a", "now", "")]),
        Message::Tool(ToolResult::new("a", pdf())),
        Message::from(pdf()),
    ];
    for (model, turns) in
        [("anthropic.claude", 5), ("meta.llama", 5), ("amazon.nova", 3), ("writer.palmyra", 5)]
    {
        let sent =
            Api::Bedrock.accepted(|url| signing(model, url), Request::new("", &thread, &[])).await;
        assert_eq!(sent.json()["messages"].as_array().unwrap().len(), turns, "{model}");
        assert_eq!(sent.body.matches("JVBERi0").count(), 2, "{model}");
    }
}

#[tokio::test]
async fn images_and_documents_are_kept_within_the_limits() {
    let pdf = |name: &str, size| {
        Content::Document(Document::pdf(name, format!("%PDF-{}%%EOF", " ".repeat(size))))
    };
    let mut thread = with_results().to_vec();
    thread[0] = Message::from(vec![pdf("old.pdf", 0), pdf("large.pdf", 4_500_000)]);
    thread[3] = Message::Tool(ToolResult::new("b", vec![pdf("é/é.pdf", 0); 5]));
    thread.push(Message::from(vec![Content::Image(Media::new("image/gif", "gif")); 20]));
    let sent =
        Api::Bedrock.accepted(|url| Api::Bedrock.client(url), Request::new("", &thread, &[])).await;
    let counts = ["\"document\":", "\"image\":", "newer ones", "over 4.5 MB", "too many"];
    assert_eq!(counts.map(|it| sent.body.matches(it).count()), [5, 20, 1, 1, 1]);
    assert!(sent.json()["messages"][0]["content"][0]["text"].as_str().unwrap().contains("old.pdf"));
}

#[tokio::test]
async fn thinking_stays_behind_once_a_document_before_it_is_left_out() {
    let service = Api::Bedrock.serve(|_| Script::new().signed("Sealed").say("Read.")).await;
    let (model, mut thread) = (Api::Bedrock.client(service.url()), Vec::new());
    let pdf = Message::from(vec![Content::Document(Document::pdf("a.pdf", "%PDF-%%EOF"))]);
    for prompt in std::iter::repeat_n(pdf, 6).chain([Message::user("More")]) {
        thread.push(prompt);
        let reply = model.reply(Request::new("", &thread, &[])).await.unwrap();
        thread.push(said(model.name(), reply.parts));
    }
    let seals = service.take_requests().into_iter().map(|it| it.body.matches("Sealed").count());
    assert_eq!(seals.collect::<Vec<_>>(), [0, 1, 2, 3, 4, 0, 1]);
}

#[tokio::test]
async fn sealed_reasoning_goes_back_in_order_and_other_reasoning_stays() {
    let reasoning = |it: Value| json!({ "reasoningContent": it });
    let deltas = [
        (0, reasoning(json!({ "signature": "sig" }))),
        (1, reasoning(json!({ "redactedContent": "YQ==" }))),
        (1, reasoning(json!({ "redactedContent": "Yg==" }))),
        (2, reasoning(json!({ "text": "unsigned" }))),
        (3, json!({ "text": "So." })),
    ];
    let fake = Fake::start().await;
    let model = Api::Bedrock.client(&fake.url);
    (0..2).for_each(|_| fake.answer(events(stopped(&deltas, "end_turn"))));
    let parts = model.ask().await.unwrap().parts;
    assert_eq!(parts.iter().filter(|it| matches!(it, Part::Native(_))).count(), 3);
    let thread = [Message::user("Hi"), said(model.name(), parts), Message::user("More")];
    model.reply(Request::new("", &thread, &[])).await.unwrap();
    let expected = json!([
        reasoning(json!({ "reasoningText": { "text": "", "signature": "sig" } })),
        reasoning(json!({ "redactedContent": "YWI=" })),
        { "text": "So." },
    ]);
    assert_eq!(fake.last().body["messages"][1]["content"], expected);
}

#[tokio::test]
async fn stop_reasons_and_exceptions_are_translated() {
    for (reason, expected) in [
        ("guardrail_intervened", Ok(StopReason::Refused)),
        ("model_context_window_exceeded", Err(ContextOverflow)),
        ("malformed_tool_use", Err(Transient)),
    ] {
        let reply = Api::Bedrock.read(stopped(&[], reason)).await;
        assert_eq!(reply.map(|it| it.stop).map_err(|it| it.kind()), expected, "{reason}");
    }
    for (exception, message, kind) in [
        ("throttlingException", "Too many input tokens a minute", Transient),
        ("modelStreamErrorException", "No luck", Transient),
        ("validationException", "No luck", Rejected),
        ("validationException", "Input is too long", ContextOverflow),
        ("validationException", "The provided model identifier is invalid", Configuration),
    ] {
        let error = Api::Bedrock.read(frame(exception, &json!({ "message": message }))).await;
        assert_error(&error.unwrap_err(), kind, &[message]);
    }
}

#[tokio::test]
async fn a_changed_byte_voids_the_reply() {
    let fake = Fake::start().await;
    let (model, whole) =
        (Api::Bedrock.client(&fake.url), stopped(&[(0, json!({ "text": "Hi" }))], "end_turn"));
    for at in 0..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x41;
        fake.answer(events(changed));
        assert_error(&model.ask().await.unwrap_err(), Transient, &[]);
    }
}

#[tokio::test]
async fn credentials_are_never_shown_and_bad_ones_are_not_sent() {
    let fake = Fake::start().await;
    let model = Client::Bedrock(signing("m", &fake.url));
    let echo = json!({ "Message": format!("The request signature we calculated has {TOKEN}") });
    fake.answer(status(403, &[], echo.to_string()));
    let error = model.ask().await.unwrap_err();
    assert_error(&error, Configuration, &["has [redacted]", "check the account's credentials"]);
    assert!([TOKEN, SECRET, KEY_ID].iter().all(|it| !format!("{model:?}").contains(it)));

    for (model, words) in [
        (Bedrock::with_access_key("m", "eu-west-1", "a\nb", SECRET, None), "cannot be signed"),
        (Bedrock::with_access_key("m", "eu-west-1", KEY_ID, SECRET, Some("é")), "cannot be signed"),
        (Bedrock::with_access_key("m", "a/b", KEY_ID, SECRET, None), "no valid region"),
        (Bedrock::new("m", "eu-west-1", KEY).body_field("toolConfig.tools", 1), "`toolConfig`"),
    ] {
        let error = Client::Bedrock(model.base_url(&fake.url)).ask().await.unwrap_err();
        assert_error(&error, Configuration, &[words]);
    }
    assert_eq!(fake.seen().len(), 1);
}
