//! Both clients against the strict stand-in, which refuses what the services refuse.

use serde_json::{Value, json};
use zeitlich::message::{AssistantMessage, Content, Media, Message, ToolResult};
use zeitlich::model::{Model, Request};
use zeitlich_tests::{Dialect, Service, script};

use super::client::{Client, tool};

/// Adds the model's reply to the thread, and a result for each of its calls.
async fn turn(model: &Client, thread: &mut Vec<Message>, offers_tools: bool) {
    let tools = Vec::from_iter(offers_tools.then(|| tool("run")));
    let reply = model.reply(Request::new("Be brief.", thread, &tools)).await.unwrap();
    assert_eq!(reply.usage.output_tokens, 10);
    let reply = AssistantMessage::new(model.name(), reply.parts);
    thread.push(Message::Assistant(reply.clone()));
    thread.extend(reply.calls().map(|call| {
        Message::Tool(match call.arguments_json().map(|json| json.get()) {
            None => ToolResult::error(&call.id, "malformed"),
            Some("{}") => ToolResult::new(&call.id, vec![Content::Text(" ".into())]),
            Some(json) => {
                let image = Content::Image(Media::new("image/png", "png"));
                ToolResult::new(&call.id, vec![Content::Text(json.into()), image])
            }
        })
    }));
}

fn awkward_calls() -> Value {
    let call = |raw| json!({ "name": "run", "raw": raw });
    json!([
        call("{\"é\":{i}}"),
        call(""),
        call("{\"open\":"),
        call("[]"),
        call("{\"a\":\"\\ud800\"}")
    ])
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn thinking_and_awkward_calls_are_accepted_back() {
    for dialect in Dialect::BOTH {
        let service = Service::start();
        let model = Client::new(dialect, &service.url);
        let step = json!({ "thinking": "Hm.", "text": " ", "calls": awkward_calls(), "repeat": 2 });
        let mut thread = vec![Message::user(script(json!([step, { "echo": true }])))];
        for offers_tools in [true, true, false] {
            turn(&model, &mut thread, offers_tools).await;
        }
        // The last request has other tools, to which Claude's thinking is bound.
        assert_eq!(service.stats()["refused"], u8::from(dialect == Dialect::Anthropic));

        let echo: Vec<Value> = serde_json::from_str(&thread.last().unwrap().text()).unwrap();
        let results =
            ["{\"é\":0}", "(no output)", "malformed", "malformed", "malformed", "{\"é\":1}"];
        assert_eq!(echo.len(), 10);
        for (echoed, result) in echo.iter().zip(results) {
            assert!(echoed["text"].as_str().unwrap().contains(result), "{echoed}");
        }
    }
}
