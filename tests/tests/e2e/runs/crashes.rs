use serde_json::json;
use zeitlich::Error;
use zeitlich::testing::Answer;
use zeitlich_tests::{World, builder, result_texts};

use super::*;

/// Crashes once `mark` has its result and `second` is running.
async fn crashed_in(second: &str) -> (World, ScriptedModel, Ledger) {
    let calls = Answer::call("mark", json!({})).and_call(second, json!({}));
    let model = ScriptedModel::new([calls, Answer::text("Done."), Answer::text("More.")]);
    let (world, ledger) = (World::new(), Ledger::default());
    let reader = world.client(builder()).await;
    let ready = async || result_texts(&reader, "t").await.len() == 1 && ledger.lines().len() == 2;
    world.crash::<Worker>(worker(&model, &ledger), named("r"), ready).await;
    (world, model, ledger)
}

#[tokio::test]
async fn an_interrupted_call_is_reported_unknown_and_not_repeated() {
    let (world, model, ledger) = crashed_in("hang").await;
    let runtime = world.open(worker(&model, &ledger)).await;
    assert_eq!(runtime.run_info("r").await.unwrap().status, world.status_after_crash());
    assert!(matches!(runtime.run::<Worker>(named("other")).await, Err(Error::ThreadBusy { .. })));

    let [run] = <[_; 1]>::try_from(runtime.resume_all().await.unwrap().handles).unwrap();
    assert_eq!(run.outcome().await.unwrap().text, "Done.");
    let results = result_texts(&runtime, "t").await;
    assert!(results[0] == "default" && results[1].contains("outcome is unknown"), "{results:?}");
    assert_eq!((ledger.lines().len(), model.requests()), (2, 2));
    assert_eq!(runtime.run::<Worker>(named("next")).await.unwrap().text, "More.");
}

#[tokio::test]
async fn an_idempotent_call_runs_again_under_its_key() {
    let (world, model, ledger) = crashed_in("hang_once").await;
    let runtime = world.open(worker(&model, &ledger)).await;
    assert_eq!(runtime.run::<Worker>(named("r")).await.unwrap().text, "Done.");
    assert_eq!(result_texts(&runtime, "t").await, ["default", "again"]);
    assert_eq!(ledger.lines().len(), 3);
}

#[tokio::test]
async fn an_interrupted_run_is_not_resumed_without_a_model() {
    let (world, _, ledger) = crashed_in("hang").await;
    let runtime = world.open(builder().agent::<Worker>().resource(ledger.clone())).await;
    assert!(
        matches!(runtime.resume("r").await, Err(Error::Setup(why)) if why.contains("no model"))
    );
}

#[tokio::test]
async fn an_interrupted_run_can_be_cancelled_without_a_model() {
    let (world, _, ledger) = crashed_in("hang_once").await;
    let builder = builder().agent::<Worker>().resource(ledger.clone());
    let (runtime, outcome) = world.cancel_after_crash(builder, "r").await;
    assert_eq!(outcome.exit, Exit::Cancelled);
    assert!(result_texts(&runtime, "t").await[1].contains("outcome is unknown"));
    assert_eq!(ledger.lines().len(), 2);
}

#[tokio::test]
async fn a_program_without_the_agent_leaves_the_run_alone() {
    let (world, ..) = crashed_in("hang").await;
    let stranger = world.client(builder()).await;
    assert!(stranger.resume_all().await.unwrap().handles.is_empty());
    assert!(
        matches!(stranger.resume("r").await, Err(Error::Setup(why)) if why.contains("`Worker`"))
    );
    assert_eq!(stranger.run_info("r").await.unwrap().status, world.status_after_crash());
}

agent! { Renamed { name: "Worker", system: "A new prompt.", tools: [hang_once] } }

#[tokio::test]
async fn a_deploy_may_change_the_prompt_and_the_tools_in_mid_run() {
    let (world, model, ledger) = crashed_in("hang_once").await;
    let runtime = world.open(builder().agent::<Renamed>().model(model).resource(ledger)).await;
    assert_eq!(runtime.resume("r").await.unwrap().outcome().await.unwrap().text, "Done.");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_that_resume_at_once_one_drives() {
    let (world, model, ledger) = crashed_in("hang_once").await;
    let mut racers = tokio::task::JoinSet::new();
    let mut runtimes = Vec::new();
    for _ in 0..4 {
        runtimes.push(world.open(worker(&model, &ledger)).await);
    }
    for runtime in runtimes {
        racers.spawn(async move { runtime.run::<Worker>(named("r")).await.unwrap().text });
    }
    assert_eq!(racers.join_all().await, ["Done."; 4]);
    assert_eq!((ledger.lines().len(), model.requests()), (3, 2));
}

#[tokio::test]
async fn a_reply_that_was_cut_by_the_crash_is_asked_for_again() {
    let slow = ScriptedModel::new([Answer::text("Half").delay(FOREVER)]);
    let (world, ledger) = (World::new(), Ledger::default());
    world.crash::<Worker>(worker(&slow, &ledger), named("r"), async || slow.requests() == 1).await;
    let runtime = world.open(worker(&ScriptedModel::new([Answer::text("Whole.")]), &ledger)).await;
    runtime.resume("r").await.unwrap().outcome().await.unwrap();
    let messages = runtime.thread("t").await.unwrap().messages;
    assert_eq!(messages.iter().map(|it| it.text()).collect::<Vec<_>>(), ["Go.", "Whole."]);
}
