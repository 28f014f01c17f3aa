//! `OpenAi` with the models that take tools only in the Responses API.

use serde_json::json;
use zeitlich::model::{Effort, OpenAi};

use super::*;
use crate::models::client::KEY;
use crate::models::services::OpenAiServer;

/// Reasons and calls `now`, and answers once it has the result.
async fn server() -> FakeService {
    let script = |request: &zeitlich::testing::conformance::Received| {
        let script = Script::new().signed("Sealed");
        if request.body.contains("Noon") {
            script.say("Done.")
        } else {
            script.call("a", "now", &[])
        }
    };
    FakeService::start(OpenAiServer, script).await.unwrap()
}

fn openai(model: &str, service: &FakeService) -> OpenAi {
    OpenAi::new(model, KEY).base_url(format!("{}/v1", service.url()))
}

/// Where the requests of one run went.
async fn targets(model: OpenAi, service: &FakeService) -> Vec<String> {
    let world = World::new();
    let outcome = world.open(clerk(model)).await.run::<Clerk>(go()).await.unwrap();
    assert_eq!((outcome.exit, outcome.text.as_str()), (Exit::Completed, "Done."));
    let requests = service.take_requests();
    assert!(requests.last().unwrap().body.contains("Sealed"), "the reasoning goes back");
    requests.into_iter().map(|it| it.target).collect()
}

#[tokio::test]
async fn a_client_moves_to_responses_once_and_only_if_its_model_needs_that() {
    let service = server().await;
    let (chat, responses) = ("/v1/chat/completions", "/v1/responses");
    let model = openai("gpt-6.2-sol", &service);
    assert_eq!(targets(model.clone(), &service).await, [chat, responses, responses]);
    assert_eq!(targets(model, &service).await, [responses, responses]);

    let azure = OpenAi::azure("gpt-6.2-sol", service.url(), KEY);
    let expected = [chat, responses, responses].map(|it| format!("/openai{it}"));
    assert_eq!(targets(azure, &service).await, expected);

    let at_most = openai("gpt-5.6-sol", &service).effort(Effort::Max);
    assert_eq!(targets(at_most.clone(), &service).await, [chat, responses, responses]);
    for model in [openai("qwen3", &service), at_most.effort(Effort::None)] {
        assert_eq!(targets(model, &service).await, [chat, chat]);
    }
}

#[tokio::test]
async fn the_settings_and_the_name_move_along() {
    let (world, service) = (World::new(), server().await);
    let format = json!({ "type": "json_schema", "json_schema": { "name": "a", "schema": {} } });
    let model = openai("gpt-6.2-sol", &service)
        .max_tokens(900)
        .effort(Effort::Low)
        .header("x-team", "blue")
        .body_field("response_format", format)
        .body_field("tool_choice", json!({ "type": "function", "function": { "name": "now" } }));
    let runtime = world.open(clerk(model)).await;
    assert_eq!(runtime.run::<Clerk>(go()).await.unwrap().text, "Done.");

    let request = service.take_requests().pop().unwrap();
    assert_eq!(request.header("x-team"), Some("blue"));
    let expected = [
        ("max_output_tokens", json!(900)),
        ("reasoning", json!({ "effort": "low", "summary": "auto" })),
        ("text", json!({ "format": { "type": "json_schema", "name": "a", "schema": {} } })),
        ("tool_choice", json!({ "type": "function", "name": "now" })),
    ];
    for (field, value) in expected {
        assert_eq!(request.json()[field], value);
    }
    let reply = json!(runtime.thread("t").await.unwrap().messages[1]);
    assert_eq!(reply["assistant"]["model"], "openai:gpt-6.2-sol");
}
