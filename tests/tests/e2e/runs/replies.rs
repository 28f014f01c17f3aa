//! Whatever a model sends, the thread stays usable.

use zeitlich::message::{Part, ToolCall};
use zeitlich::model::{Reply, StopReason};
use zeitlich::testing::Answer;
use zeitlich::{FailureKind, Outcome, Usage};
use zeitlich_tests::{World, result_texts, results};

use super::*;

fn reply(stop: StopReason, text: &str, calls: &[(&str, &str, &str)]) -> Answer {
    let calls = calls.iter().map(|(id, name, json)| Part::Call(ToolCall::new(*id, *name, json)));
    let parts = [Part::Text(text.to_owned())].into_iter().chain(calls).collect();
    Reply::new(parts, stop, Usage::default()).into()
}

/// The outcome, the results and the ledger of a run whose first reply is `first`.
async fn after(first: Answer) -> (Outcome, Vec<String>, Vec<String>) {
    let (world, ledger) = (World::new(), Ledger::default());
    let runtime =
        world.open(worker(&ScriptedModel::new([first, Answer::text("Done.")]), &ledger)).await;
    let outcome = runtime.run::<Worker>(named("r")).await.unwrap();
    (outcome, result_texts(&runtime, "t").await, ledger.lines())
}

async fn results_of(calls: &[(&str, &str, &str)]) -> (Vec<String>, Vec<String>) {
    let (outcome, results, ledger) = after(reply(StopReason::Finished, "", calls)).await;
    assert_eq!(outcome.exit, Exit::Completed);
    (results, ledger)
}

#[tokio::test]
async fn the_same_id_twice_gives_two_calls() {
    let calls = [("c1", "add", r#"{"a":1,"b":2}"#), ("c1", "add", r#"{"a":3,"b":4}"#)];
    assert_eq!(results_of(&calls).await.0, ["3", "7"]);
}

#[tokio::test]
async fn no_arguments_are_an_empty_object() {
    let (results, _) = results_of(&[("a", "mark", ""), ("b", "add", " ")]).await;
    assert_eq!(results, ["default", "!the required argument `a` is missing"]);
}

#[tokio::test]
async fn malformed_arguments_do_not_become_the_defaults() {
    let calls =
        [("a", "mark", r#"{"line": "x"#), ("b", "mark", "[]"), ("c", "mark", r#"{"line":"ok"}"#)];
    let (results, ledger) = results_of(&calls).await;
    assert!(results[..2].iter().all(|it| it.contains("not a JSON object")), "{results:?}");
    assert_eq!(ledger, ["ok"]);
}

#[tokio::test]
async fn an_unknown_tool_or_argument_is_answered_with_the_known_ones() {
    let (results, ledger) =
        results_of(&[("a", "ad d", "{}"), ("b", "mark", r#"{"lime":"x"}"#)]).await;
    assert!(results[0].starts_with("!there is no tool `ad d`; the tools are: add, mark"));
    assert_eq!(results[1], "!there is no argument `lime`; the tool takes: line");
    assert!(ledger.is_empty());
}

#[tokio::test]
async fn calls_past_the_limit_are_refused() {
    let (results, ledger) = results_of(&[("a", "mark", ""); 130]).await;
    assert_eq!((results.len(), ledger.len()), (130, 128));
    assert!(results[128].contains("at most 128"));
}

#[tokio::test]
async fn json_of_any_depth_in_a_reply_leaves_a_thread_that_can_be_read() {
    let nested = |levels| format!(r#"{{"line":{}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    let deep: serde_json::Value = serde_json::from_str(&nested(126)).unwrap();
    let mut signed = ToolCall::new("a", "mark", "");
    signed.native = Some(deep.clone());
    let calls =
        [126, 100_000].map(|levels| Part::Call(ToolCall::new("b", "mark", &nested(levels))));
    let parts = [Part::Native(deep), Part::Call(signed)].into_iter().chain(calls).collect();
    let (_, results, ledger) =
        after(Reply::new(parts, StopReason::Finished, Usage::default()).into()).await;
    assert_eq!((results.len(), ledger.len()), (3, 1));
    assert!(results[2].contains("recursion limit"), "{results:?}");
}

#[tokio::test]
async fn a_reply_cut_at_the_token_limit_runs_nothing_and_is_continued() {
    let (outcome, results, ledger) =
        after(reply(StopReason::TokenLimit, "", &[("a", "mark", "")])).await;
    assert!(results[0].contains("token limit") && ledger.is_empty());
    assert_eq!(outcome.exit, Exit::Completed);

    let (outcome, ..) = after(reply(StopReason::TokenLimit, "Half", &[])).await;
    assert_eq!((outcome.exit, outcome.text.as_str()), (Exit::Completed, "HalfDone."));
}

#[tokio::test]
async fn a_refusal_fails_and_runs_nothing() {
    let (outcome, results, ledger) =
        after(reply(StopReason::Refused, "", &[("a", "mark", "")])).await;
    assert_eq!(outcome.exit.failure().unwrap().kind(), FailureKind::Refused);
    assert!(results.is_empty() && ledger.is_empty());
}

#[tokio::test]
async fn generated_replies_never_spoil_a_thread() {
    const IDS: [&str; 6] = ["", "c1", "call_2_0", "call_3_0", "a b/é", "c1 "];
    const NAMES: [&str; 6] = ["add", "mark", "note", "", "Subagent", "no such"];
    const JSON: [&str; 7] =
        ["", "{", "null", r#"{"a":1,"b":2}"#, r#"{"text":"\ud800"}"#, r#"{"text":"x"}"#, "{}{}"];
    const STOPS: [StopReason; 4] =
        [StopReason::Finished, StopReason::Finished, StopReason::TokenLimit, StopReason::Refused];
    let random = Mutex::new(fastrand::Rng::with_seed(7));
    let model = ScriptedModel::from_fn(move |_| {
        let mut random = random.lock().unwrap();
        let mut pick = |count: usize| random.usize(..count);
        let calls: Vec<_> =
            (0..pick(4)).map(|_| (IDS[pick(6)], NAMES[pick(6)], JSON[pick(7)])).collect();
        reply(STOPS[pick(4)], ["", " \n", "text"][pick(3)], &calls)
    });
    let world = World::new();
    let runtime = world.open(worker(&model, &Ledger::default())).await;
    for run in 0..40 {
        let outcome = runtime.run::<Worker>(named(&run.to_string()).max_turns(5)).await.unwrap();
        let kind = outcome.exit.failure().map(|failure| failure.kind());
        assert!(
            matches!(kind, None | Some(FailureKind::TokenLimit | FailureKind::Refused)),
            "{outcome:?}"
        );
    }
    let results = results(&runtime, "t").await;
    assert!(results.len() > 50);
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    assert!(results.iter().all(|result| result.call_id.chars().all(plain)));
}
