//! What is the Responses API's own.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Media, Message, Part, ToolResult};
use zeitlich::model::ModelErrorKind::{Configuration, ContextOverflow, Rejected, Transient};
use zeitlich::model::{Model, OpenAiResponses, Request, StopReason};

use super::client::{KEY, assert_error, call, said, text, tool};
use super::fake::{Fake, events};
use super::services::Api;
use super::wire::event;

fn completed(output: Value) -> String {
    event(json!({ "type": "response.completed", "response": { "output": output } }))
}

#[tokio::test]
async fn a_thread_and_the_settings_reach_the_request() {
    let png = Content::Image(Media::new("image/png", "png"));
    let thread = [
        Message::from(vec![Content::Document(Document::pdf("a", "%PDF-%%EOF"))]),
        said("x", [text("So."), call("a", "now", ""), call("b", "now", "")]),
        Message::Tool(ToolResult::new("a", vec![png])),
        Message::Tool(ToolResult::error("b", "no clock")),
    ];
    let tools = [tool("now")];
    let connect = |url: &str| {
        let model = OpenAiResponses::new("m", KEY).base_url(format!("{url}/v1"));
        model.max_tokens(99).body_field("reasoning.effort", "low")
    };
    let sent = Api::Responses.accepted(connect, Request::new("Be brief.", &thread, &tools)).await;
    let call =
        |id| json!({ "type": "function_call", "call_id": id, "name": "now", "arguments": "{}" });
    let expected = json!({
        "model": "m", "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 99, "reasoning": { "effort": "low", "summary": "auto" },
        "instructions": "Be brief.",
        "tools": [{
            "type": "function", "name": "now", "description": "Does it.", "strict": false,
            "parameters": tools[0].schema(),
        }],
        "input": [
            { "type": "message", "role": "user", "content": [{
                "type": "input_file", "filename": "a.pdf",
                "file_data": "data:application/pdf;base64,JVBERi0lJUVPRg==",
            }] },
            { "type": "message", "role": "assistant", "content": "So." },
            call("a"),
            call("b"),
            { "type": "function_call_output", "call_id": "a", "output": [
                { "type": "input_image", "image_url": "data:image/png;base64,cG5n", "detail": "auto" },
            ] },
            { "type": "function_call_output", "call_id": "b", "output": "Error: no clock" },
        ],
    });
    assert_eq!(sent.json(), expected);
}

/// What the client sends back of a reply with these items.
async fn returned(items: &[&Value]) -> Vec<Value> {
    let reply = Api::Responses.read(completed(json!(items))).await.unwrap();
    let thread = [Message::user("Hi"), said("openai-responses:m", reply.parts)];
    let fake = Fake::start().await;
    fake.answer(events(completed(json!([]))));
    Api::Responses.client(&fake.url).reply(Request::new("", &thread, &[])).await.unwrap();
    fake.last().body["input"].as_array().unwrap()[1..].to_vec()
}

#[tokio::test]
async fn items_go_back_as_they_came_unless_the_service_would_refuse_that() {
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e" });
    let message = json!({
        "type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "phase": "commentary",
        "content": [{ "type": "output_text", "text": "So.", "annotations": [] }],
    });
    let call = json!({ "type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{\"b\": 1.50}" });
    let all = [&reasoning, &message, &reasoning, &call];
    assert_eq!(json!(returned(&all).await), json!(all));
    assert_eq!(json!(returned(&all[..3]).await), json!(all[..2]));

    let hollow = json!({ "type": "reasoning", "id": "rs_1", "summary": [] });
    let without_ids = returned(&[&hollow, &message, &call]).await;
    assert!(without_ids.len() == 2 && without_ids.iter().all(|it| it.get("id").is_none()));
}

#[tokio::test]
async fn a_refusal_keeps_its_text() {
    let message =
        json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] });
    let reply = Api::Responses.read(completed(json!([message]))).await.unwrap();
    assert_eq!((reply.stop, &reply.parts[0]), (StopReason::Refused, &Part::Text("No.".into())));
}

#[tokio::test]
async fn errors_in_a_stream_are_classified_by_their_codes() {
    for (code, kind) in [
        ("rate_limit_exceeded", Transient),
        ("invalid_prompt", Rejected),
        ("image_too_large", Rejected),
        ("insufficient_quota", Configuration),
        ("context_length_exceeded", ContextOverflow),
    ] {
        let error = json!({ "code": code, "message": "no luck" });
        for data in [
            json!({ "type": "error", "code": code, "message": "no luck" }),
            json!({ "type": "error", "error": error }),
            json!({ "type": "response.failed", "response": { "error": error } }),
        ] {
            assert_error(&Api::Responses.read(event(data)).await.unwrap_err(), kind, &["no luck"]);
        }
    }
}

#[tokio::test]
async fn two_attempts_in_one_stream_are_not_joined() {
    let call =
        event(json!({ "type": "response.output_item.done", "item": { "type": "function_call" } }));
    let stream = call + &event(json!({ "type": "response.created" })) + &completed(json!([]));
    assert_error(&Api::Responses.read(stream).await.unwrap_err(), Transient, &["in mid-reply"]);
}
