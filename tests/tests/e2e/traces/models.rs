//! Which model a request's span names.

use zeitlich::testing::conformance::{Script, Trouble};
use zeitlich_tests::World;

use super::*;
use crate::models::services::Api;

agent! { Greeter { system: "" } }

#[tokio::test]
async fn after_a_fallback_the_span_names_the_model_that_answered() {
    LazyLock::force(&EXPORTER);
    let first = Api::Gemini.serve(|_| Trouble::Overload.into()).await;
    let second = Api::Responses.serve(|_| Script::new().say("Hello")).await;
    let key = zeitlich::testing::conformance::FakeService::KEY;
    let list = Fallback::new(zeitlich::model::Gemini::new("large", key).base_url(first.url()))
        .or(zeitlich::model::OpenAiResponses::azure("small", second.url(), key));
    let world = World::new();
    let runtime = world.open(zeitlich_tests::builder().agent::<Greeter>().model(list)).await;
    runtime.run::<Greeter>(RunRequest::new("Hi").id(&*world.name)).await.unwrap();

    let trace = Trace::of(&world.name).await;
    assert_eq!(trace.outline(), ["invoke_agent Greeter", "  chat small"]);
    let named = ["gen_ai.provider.name", "gen_ai.request.model", "gen_ai.response.model"]
        .map(|name| attribute(trace.all("chat small")[0], name));
    assert_eq!(named, ["azure.ai.openai", "large", "small-20261201"]);
    let told = ["gen_ai.response.id", "server.address", "gen_ai.request.stream"];
    let told = told.map(|name| attribute(trace.all("chat small")[0], name));
    assert_eq!(told, ["resp_1", "127.0.0.1", "true"]);
}
