//! What a call does: in parallel, nested, typed and counted.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use zeitlich::prelude::*;
use zeitlich::testing::{Answer, ScriptedModel};
use zeitlich::{EventKind, RunFilter, Usage};
use zeitlich_tests::result_texts;

use crate::stage::*;

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    #[expect(dead_code, reason = "only the parent's model reads it")]
    passed: bool,
}

subagent! {
    /// Works, or passes the work on.
    Worker { system: "", tools: [wait_at_gate], subagents: [Worker] }
}

subagent! {
    /// Judges.
    Judge { system: "", output: Verdict }
}

subagent! {
    /// Says for whom it works.
    Envoy { system: |run| format!("for {}", run.context::<String>().unwrap()), model: "envoy" }
}

agent! { Lead { system: "", subagents: [Worker, Judge] } }
agent! { Embassy { system: "", subagents: [Envoy] } }

#[tokio::test]
async fn calls_of_one_reply_run_together_up_to_the_limit() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>().parallel_subagents(3)).await;
    let calls = ["a", "b", "c", "d", "e"].map(|name| ask("Worker", [wait(), say(name)]));
    let run = runtime.start::<Lead>(play("r", [together(calls)])).await.unwrap();

    stage.gate.reached_by(3).await;
    assert_eq!(runtime.runs(RunFilter::new().children_of("r")).await.unwrap().len(), 3);
    stage.gate.open();

    assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
    assert_eq!(result_texts(&runtime, "r").await, ["a", "b", "c", "d", "e"]);
}

#[tokio::test]
async fn a_limit_of_one_still_lets_subagents_nest() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>().parallel_subagents(1)).await;
    let middle = || ask("Worker", [together([ask("Worker", []), ask("Worker", [])]), say("both")]);
    runtime.run::<Lead>(play("r", [together([middle(), middle()])])).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["both", "both"]);
}

#[tokio::test]
async fn a_recursive_subagent_stops_at_the_depth_limit() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>().subagent_depth(2)).await;
    let chain = ask("Worker", [ask("Worker", [ask("Worker", [say("too deep")])])]);
    let outcome = runtime.run::<Lead>(play("r", [chain])).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    let child = children(&runtime, "r").await.remove(0);
    let grandchild = children(&runtime, &child.thread_id).await.remove(0);
    assert_eq!(
        result_texts(&runtime, &grandchild.thread_id).await,
        ["!subagents cannot be nested any deeper; do the task yourself"]
    );
    assert_eq!(runtime.run_info(grandchild.run_id).await.unwrap().parent, Some(child.run_id));
}

#[tokio::test]
async fn a_tree_stops_growing_at_its_total() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>().total_subagents(7)).await;
    let four = |acts: Vec<Act>| together(vec![ask("Worker", acts); 4]);
    let outcome = runtime.run::<Lead>(play("r", [four(vec![four(vec![])]), four(vec![])])).await;

    assert_eq!(outcome.unwrap().exit, Exit::Completed);
    let mut all = children(&runtime, "r").await;
    for child in all.clone() {
        all.extend(children(&runtime, child.thread_id).await);
    }
    assert_eq!(all.len(), 7);
    assert!(result_texts(&runtime, "r").await[7].starts_with("!this run has called as many"));
}

#[tokio::test]
async fn usage_and_events_reach_the_root_from_every_depth() {
    let stage = Stage::new();
    stage.gate.open();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    let acts = [ask("Worker", [ask("Worker", [wait()])]), ask("Worker", [wait(), Act::Fail])];
    let mut run = runtime.start::<Lead>(play("r", acts)).await.unwrap();
    let mut depths = Vec::new();
    while let Some(event) = run.next_event().await {
        depths.extend(matches!(event.kind, EventKind::Replied { .. }).then_some(event.depth));
    }

    assert_eq!(depths, [0, 1, 2, 2, 1, 0, 1, 0]);
    let outcome = run.outcome().await.unwrap();
    assert_eq!((outcome.turns, outcome.usage), (3, Usage::new(80, 40)));
    let child = children(&runtime, "r").await.remove(0);
    assert_eq!(runtime.run_info(child.run_id).await.unwrap().usage, Usage::new(40, 20));
}

#[tokio::test]
async fn a_typed_answer_is_corrected_in_the_child_and_reaches_the_parent_as_json() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    let learns = [say(r#"{"passed": "yes"}"#), say("```json\n{\"passed\": true}\n```")];
    let acts = [ask("Judge", learns), ask("Judge", vec![say("no idea"); 10])];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    let results = result_texts(&runtime, "r").await;
    assert_eq!(results[0], r#"{"passed":true}"#);
    assert!(results[1].starts_with("!the subagent failed: the answer is not"), "{results:?}");
}

#[tokio::test]
async fn a_subagent_has_its_own_model_and_its_parents_context() {
    let stage = Stage::new();
    let echo = ScriptedModel::from_fn(|request| Answer::text(request.system));
    let runtime =
        stage.world.open(stage.builder().agent::<Embassy>().named_model("envoy", echo)).await;
    runtime.run::<Embassy>(play("r", [ask("Envoy", [])]).context(&"Ada")).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["for Ada"]);
}

#[tokio::test]
async fn a_bad_call_says_what_to_correct_and_the_others_go_on() {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    let calls = together([
        ask("Lead", []),
        call("Subagent", json!({"subagent": "Worker", "description": "", "prompt": " "})),
        call("Subagent", json!({"subagent": "Worker", "description": ""})),
        ask("Worker", [say("fine")]),
    ]);
    runtime.run::<Lead>(play("r", [calls])).await.unwrap();

    let results = result_texts(&runtime, "r").await;
    assert_eq!(results[0], "!there is no subagent `Lead`; they are: Worker, Judge");
    assert!(results[1..3].iter().all(|it| it.starts_with('!') && it.contains("`prompt`")));
    assert_eq!(results[3], "fine");
    assert_eq!(runtime.runs(RunFilter::new().children_of("r")).await.unwrap().len(), 1);
}
