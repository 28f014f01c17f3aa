use schemars::JsonSchema;
use serde_json::json;
use zeitlich::testing::Answer;
use zeitlich::{Error, EventKind, FailureKind, RunFilter, RunStatus, Usage};
use zeitlich_tests::{World, builder, result_texts, until};

use super::*;

fn adding() -> ScriptedModel {
    ScriptedModel::new([Answer::call("add", json!({"a": 1, "b": 2})), Answer::text("It is 3.")])
}

#[tokio::test]
async fn a_run_completes_with_its_text_turns_and_usage() {
    let world = World::new();
    let runtime = world.open(worker(&adding(), &Ledger::default())).await;
    let outcome = runtime.run::<Worker>("1 + 2?").await.unwrap();
    assert_eq!((outcome.turns, outcome.usage), (2, Usage::new(20, 10)));
    assert_eq!(result_texts(&runtime, &outcome.thread_id).await, ["3"]);

    let stored = runtime.run_info(&outcome.run_id).await.unwrap();
    assert_eq!(stored.status, RunStatus::Stopped(Exit::Completed));
    assert_eq!((stored.title.as_str(), stored.text.as_str()), ("1 + 2?", "It is 3."));
    assert_eq!(stored.messages, 0..4);
    assert_eq!(outcome.into_output().unwrap(), "It is 3.");
}

#[tokio::test]
async fn max_turns_counts_model_calls() {
    for (limit, exit) in [(0, Exit::MaxTurns), (1, Exit::MaxTurns), (2, Exit::Completed)] {
        let (world, model) = (World::new(), adding());
        let runtime = world.open(worker(&model, &Ledger::default())).await;
        let outcome = runtime.run::<Worker>(named("r").max_turns(limit)).await.unwrap();
        assert_eq!((&outcome.exit, model.requests()), (&exit, limit as usize));
        assert_eq!(result_texts(&runtime, "t").await.len(), usize::from(limit > 0));
        assert_eq!(matches!(outcome.into_output(), Err(Error::NoOutput { .. })), limit < 2);
    }
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Verdict {
    guilty: bool,
}

agent! { Judge { system: "You judge.", output: Verdict } }

#[tokio::test]
async fn a_typed_answer_is_corrected_until_it_parses() {
    let answers = ["Guilty!", r#"{"guilty": 1}"#, "```json\n{\"guilty\": true}\n```"];
    let (world, model) = (World::new(), ScriptedModel::new(answers.map(Answer::text)));
    let runtime = world.open(builder().agent::<Judge>().model(model.clone())).await;
    let outcome = runtime.run::<Judge>(named("r")).await.unwrap();
    assert_eq!(outcome.into_output().unwrap(), Verdict { guilty: true });
    assert!(model.last_messages()[4].text().contains("at `guilty`: invalid type"));

    let untyped = runtime.resume("r").await.unwrap().outcome().await.unwrap();
    assert_eq!(untyped.into_output().unwrap(), r#"{"guilty":true}"#);
}

#[tokio::test]
async fn corrections_are_bounded() {
    let (world, model) = (World::new(), ScriptedModel::from_fn(|_| Answer::text("Guilty.")));
    let runtime = world.open(builder().agent::<Judge>().model(model.clone())).await;
    let outcome = runtime.run::<Judge>("Go.").await.unwrap();
    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::Output);
    assert_eq!(model.requests(), 4);
}

#[tokio::test]
async fn events_tell_the_run_in_order() {
    let world = World::new();
    let runtime = world.open(worker(&adding(), &Ledger::default())).await;
    let mut run = runtime.start::<Worker>("Go.").await.unwrap();
    let mut told = String::new();
    while let Some(event) = run.next_event().await {
        told += &match event.kind {
            EventKind::Text(text) => text,
            EventKind::Replied { turn, .. } => format!("[{turn}]"),
            EventKind::ToolStarted { call, .. } => format!("<{}", call.name),
            EventKind::ToolEnded { result, .. } => format!("={}>", result.text()),
            EventKind::Ended(exit) => format!("({exit})"),
            other => panic!("{other:?}"),
        };
    }
    assert_eq!(told, "[1]<add=3>It is 3.[2](completed)");
}

#[tokio::test]
async fn a_cancel_gives_every_call_a_result_and_frees_the_thread() {
    let calls = Answer::call("add", json!({"a": 1, "b": 2})).and_call("hang", json!({}));
    let (model, ledger) = (ScriptedModel::new([calls, Answer::text("Next.")]), Ledger::default());
    let world = World::new();
    let runtime = world.open(worker(&model, &ledger)).await;
    let run = runtime.start::<Worker>(named("r")).await.unwrap();
    until(async || result_texts(&runtime, "t").await == ["3"] && ledger.lines() == ["hang"]).await;

    // A second runtime with no model stands for another process.
    let other = world.client(builder().agent::<Worker>().resource(Ledger::default())).await;
    world.assert_working(&other, "r").await;
    assert_eq!(other.cancel("r").await.unwrap().exit, Exit::Cancelled);
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Cancelled);
    assert_eq!(model.requests(), 1);
    let results = result_texts(&runtime, "t").await;
    assert!(results[0] == "3" && results[1].starts_with("!the call was cancelled"), "{results:?}");
    assert_eq!(runtime.run::<Worker>(named("next")).await.unwrap().text, "Next.");
}

#[tokio::test]
async fn a_cancel_reaches_a_model_request_and_leaves_an_ended_run_alone() {
    let model = ScriptedModel::new([Answer::text("Half").delay(FOREVER)]);
    let world = World::new();
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    let run = runtime.start::<Worker>(named("r")).await.unwrap();
    until(async || model.requests() == 1).await;
    run.cancel().await.unwrap();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::Cancelled);
    assert_eq!(runtime.thread("t").await.unwrap().messages.len(), 1);
    runtime.shut_down().await;

    let runtime = world.open(worker(&adding(), &Ledger::default())).await;
    runtime.run::<Worker>(named("done")).await.unwrap();
    assert_eq!(runtime.cancel("done").await.unwrap().exit, Exit::Completed);
}

#[tokio::test]
async fn a_run_outlives_its_future_and_its_runtime() {
    let model = ScriptedModel::new([Answer::text("Late.").delay(Duration::from_millis(50))]);
    let world = World::new();
    drop(world.open(worker(&model, &Ledger::default())).await.start::<Worker>(named("r")).await);
    let reader = world.client(builder()).await;
    until(async || reader.run_info("r").await.unwrap().text == "Late.").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn many_runs_work_at_once_and_are_listed_in_pages() {
    let world = World::new();
    let runtime = world.open(worker(&adding(), &Ledger::default())).await;
    let mut runs = Vec::new();
    for number in 0..120 {
        let request = RunRequest::new("Go.").id(number.to_string());
        runs.push(runtime.start::<Worker>(request).await.unwrap());
    }
    for run in runs {
        assert_eq!(run.outcome().await.unwrap().text, "It is 3.");
    }
    let first = runtime.runs(RunFilter::new()).await.unwrap();
    let rest = runtime.runs(RunFilter::new().before(&first[99].run_id)).await.unwrap();
    let ids: Vec<_> = first.iter().chain(&rest).map(|run| run.run_id.to_string()).collect();
    assert_eq!(ids, (0..120).rev().map(|number| number.to_string()).collect::<Vec<_>>());
    assert!(runtime.runs(RunFilter::new().open()).await.unwrap().is_empty());
}
