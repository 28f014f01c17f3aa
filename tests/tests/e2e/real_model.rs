//! A real language model, behind a server that this project did not write.

use zeitlich::Embedded;
use zeitlich::message::Media;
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

fn chat() -> OpenAi {
    OpenAi::new("smol", "").base_url(url() + "/v1").max_tokens(60)
}

#[tokio::test]
#[ignore = "needs the small model"]
async fn a_picture_that_the_server_cannot_take_is_left_out() {
    let builder = Runtime::builder().agent::<Forecaster>().model(chat());
    let runtime = builder.embedded(Embedded::in_memory()).await.unwrap();
    let request =
        RunRequest::new("What is the weather in Paris?").image(Media::new("image/png", "?"));
    let outcome = runtime.run::<Forecaster>(request.max_turns(1)).await.unwrap();
    assert!(outcome.turns == 1 && outcome.exit.failure().is_none(), "{}", outcome.exit);
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code)]
struct Capital {
    city: String,
    is_on_a_coast: bool,
}

agent! { Geographer { system: "You know geography.", output: Capital } }

/// How many first answers are a `Capital`. `ZEITLICH_QUESTIONS` asks up to 20 in place of 2.
async fn valid_answers(model: OpenAi) -> usize {
    let builder = Runtime::builder().agent::<Geographer>().model(model);
    let runtime = builder.embedded(Embedded::in_memory()).await.unwrap();
    let countries = "France Spain Japan Peru Kenya Norway Egypt India Chile Canada Greece Cuba Ghana Nepal Poland Iran Italy Mali Oman Fiji";
    let mut valid = 0;
    let questions = std::env::var("ZEITLICH_QUESTIONS").map_or(2, |it| it.parse().unwrap());
    for country in countries.split(' ').take(questions) {
        let request = RunRequest::new(format!("What is the capital of {country}?")).max_turns(1);
        valid +=
            usize::from(runtime.run::<Geographer>(request).await.unwrap().exit == Exit::Completed);
    }
    valid
}

#[tokio::test]
#[ignore = "needs the small model"]
async fn a_bound_answer_is_valid_more_often_than_a_prompted_one() {
    let bound = valid_answers(chat()).await;
    let prompted =
        valid_answers(chat().body_field("response_format", serde_json::Value::Null)).await;
    println!("valid: {bound} bound, {prompted} prompted");
    assert!(bound > prompted, "{bound} bound, {prompted} prompted");
}
