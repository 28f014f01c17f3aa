//! Runs that are far larger than usual.

use serde_json::json;
use zeitlich::Embedded;
use zeitlich::testing::Answer;
use zeitlich_tests::result_texts;

use super::*;

/// On the embedded engine alone: Temporal's part, to continue as new, is tested with a low limit.
#[tokio::test]
async fn ten_thousand_calls_in_one_run_each_run_once() {
    let calls = (0..50).fold(Answer::text("."), |reply, _| reply.and_call("mark", json!({})));
    let model = ScriptedModel::new(vec![calls; 200].into_iter().chain([Answer::text("Done.")]));
    let ledger = Ledger::default();
    let runtime = worker(&model, &ledger).embedded(Embedded::in_memory()).await.unwrap();
    assert_eq!(runtime.run::<Worker>(named("r").max_turns(201)).await.unwrap().text, "Done.");
    assert_eq!((ledger.lines().len(), result_texts(&runtime, "t").await.len()), (10_000, 10_000));
}
