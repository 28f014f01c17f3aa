//! A stored run becomes a regression test.

use std::path::PathBuf;

use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel, replay};
use zeitlich::{RuntimeBuilder, Usage};

use crate::stage::*;

struct Price(u32);

/// Gives the price.
#[tool]
async fn quote(price: &Resource<Price>) -> u32 {
    price.0
}

/// Pays.
#[tool(approval)]
async fn pay() {}

/// Pays.
#[tool(name = "pay")]
async fn pay_at_once() {}

subagent! {
    /// Finds prices.
    Finder { system: "You find.", tools: [quote], thread: continue }
}

agent! {
    Shop { system: "You sell.", tools: [quote, pay, AskUserQuestion], subagents: [Finder] }
    Hasty { name: "Shop", system: "You sell.", tools: [quote, pay_at_once, AskUserQuestion], subagents: [Finder] }
    Reworded { name: "Shop", system: "You upsell.", tools: [quote, pay, AskUserQuestion], subagents: [Finder] }
}

fn shop(price: u32) -> RuntimeBuilder {
    Runtime::builder().agent::<Shop>().resource(Price(price))
}

/// Two runs, with a subagent that goes on, an approval and a denial.
async fn record(stage: &Stage) -> PathBuf {
    let runtime = stage.world.open(stage.builder().agent::<Shop>().resource(Price(5))).await;
    let (quotes, pays) = (|| call("quote", json!({})), || call("pay", json!({})));
    let first = [ask("Finder", [quotes()]), ask_on("Finder", 0, [quotes()])];
    runtime.run::<Shop>(play("first", first)).await.unwrap();
    let second = RunRequest::new(script([pays(), pays(), say("sold")])).id("r").thread("first");
    let waiting = runtime.run::<Shop>(second).await.unwrap();
    assert!(runtime.recording("r").await.is_err());
    let denied = runtime.deny("r", &waiting.pending[0].id, "too soon").await.unwrap();
    let waiting = denied.outcome().await.unwrap();
    runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap();

    let file = stage.world.path("sale.json");
    std::fs::write(&file, runtime.recording("r").await.unwrap().to_json()).unwrap();
    file
}

#[tokio::test]
async fn a_recording_replays_without_a_model_however_it_was_saved() {
    let stage = Stage::new();
    let file = record(&stage).await;
    assert_eq!(replay(&file, shop(5)).await.unwrap().text, "sold");

    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(replay(&file, shop(5)).await.unwrap().text, "sold");
    std::fs::write(&file, &text[..text.len() / 2]).unwrap();
    assert!(replay(&file, shop(5)).await.unwrap_err().to_string().contains("sale.json"));
}

#[tokio::test]
async fn the_first_request_that_differs_is_shown_as_a_diff() {
    let stage = Stage::new();
    let file = record(&stage).await;
    let result = replay(&file, shop(6)).await.unwrap_err().to_string();
    assert!(
        result.contains("`Finder` in turn 2") && result.contains("-result: 5\n+result: 6"),
        "{result}"
    );

    let reworded = Runtime::builder().agent::<Reworded>().resource(Price(5));
    let prompt = replay(&file, reworded).await.unwrap_err().to_string();
    assert!(prompt.contains("-system: You sell.\n+system: You upsell."), "{prompt}");

    let hasty = Runtime::builder().agent::<Hasty>().resource(Price(5));
    let tools = replay(&file, hasty).await.unwrap_err().to_string();
    assert!(tools.contains("-tool pay, with approval: Pays.\n+tool pay: Pays."), "{tools}");
}

#[tokio::test]
async fn a_scripted_model_sets_its_name_and_each_answer_s_usage() {
    let answers = [Answer::call("quote", json!({})).usage(Usage::new(700, 30)), Answer::text("5")];
    let stage = Stage::new();
    let runtime = stage.world.open(shop(5).model(ScriptedModel::new(answers).named("large"))).await;
    let outcome = runtime.run::<Shop>("How much?").await.unwrap();
    assert_eq!(outcome.usage, Usage::new(710, 35));
    let reply = &runtime.thread(&outcome.thread_id).await.unwrap().messages[1];
    assert_eq!(json!(reply).to_string().matches("\"large\"").count(), 1);
}

#[tokio::test]
async fn a_denied_call_is_not_made_by_a_build_that_would_not_ask() {
    #[tool(name = "pay")]
    async fn unasked() {
        panic!("it was denied")
    }
    agent! { Rash { name: "Shop", system: "You sell.", tools: [unasked] } }
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Shop>().resource(Price(5))).await;
    let waiting =
        runtime.run::<Shop>(play("r", [call("pay", json!({})), Act::Fail])).await.unwrap();
    runtime.deny("r", &waiting.pending[0].id, "no").await.unwrap().outcome().await.unwrap();
    runtime.cancel("r").await.unwrap();
    let mut recording = json!(runtime.recording("r").await.unwrap());
    recording["agents"] = json!({});
    let file = stage.world.path("denied.json");
    std::fs::write(&file, recording.to_string()).unwrap();
    replay(&file, Runtime::builder().agent::<Rash>()).await.unwrap();

    // A run that was cut short must still get as far as its last reply.
    struct Refuses;
    impl Hooks for Refuses {
        async fn run_started(&self, _: &CallContext) -> HookResult {
            Err(ToolError::new("no"))
        }
    }
    assert!(
        replay(&file, Runtime::builder().agent::<Rash>().hooks::<Rash>(Refuses)).await.is_err()
    );
}
