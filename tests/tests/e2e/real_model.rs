//! A real language model, behind a server that this project did not write.

use zeitlich::Embedded;
use zeitlich::model::Model;
use zeitlich::prelude::*;
use zeitlich_tests::result_texts;

/// Gets the weather in a city.
#[tool]
async fn get_weather(city: String) -> String {
    format!("It is 17 degrees in {city}.")
}

agent! {
    Forecaster { system: "You are a helpful assistant.", tools: [get_weather], max_turns: 3 }
}

fn url() -> String {
    std::env::var("ZEITLICH_TEST_MODEL_URL").expect(
        "start tests/tools/small-model/serve.sh, and set ZEITLICH_TEST_MODEL_URL to its URL",
    )
}

async fn calls_the_tool_and_answers_from_its_result(model: impl Model) {
    let builder = Runtime::builder().agent::<Forecaster>().model(model);
    let runtime = builder.embedded(Embedded::in_memory()).await.unwrap();
    let outcome = runtime.run::<Forecaster>("What is the weather in Paris?").await.unwrap();
    assert_eq!((&outcome.exit, outcome.turns), (&Exit::Completed, 2));
    assert_eq!(result_texts(&runtime, &outcome.thread_id).await, ["It is 17 degrees in Paris."]);
    assert!(outcome.text.contains("17 degrees"), "{}", outcome.text);
    assert!(outcome.usage.output_tokens > 0);
}

#[tokio::test]
#[ignore = "needs the small model"]
async fn in_the_anthropic_dialect() {
    let model = Anthropic::new("smol", "unused").base_url(url()).max_tokens(100);
    calls_the_tool_and_answers_from_its_result(model).await;
}

#[tokio::test]
#[ignore = "needs the small model"]
async fn in_the_chat_completions_dialect() {
    let model = OpenAi::new("smol", "").base_url(url() + "/v1").max_tokens(100);
    calls_the_tool_and_answers_from_its_result(model).await;
}
