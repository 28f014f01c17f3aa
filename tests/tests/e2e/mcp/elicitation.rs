//! Servers that ask for a form or a visit.

use axum::http::StatusCode;
use serde_json::{Value, json};
use zeitlich::hook::{Before, HookResult, Hooks, ToolUse};
use zeitlich::tool::CallContext;
use zeitlich::{Error, Outcome, PendingKind};

use super::fake::{Fake, booked};
use super::*;
use crate::stage::{call, together};

fn question(message: &str) -> Act {
    call("question", json!({"message": message}))
}

async fn answer(runtime: &Runtime, waiting: &Outcome, with: Value) -> Outcome {
    let run = runtime.answer(&waiting.run_id, &waiting.pending[0].id, &with.to_string()).await;
    run.unwrap().outcome().await.unwrap()
}

#[tokio::test]
async fn a_call_goes_on_after_each_wait_in_another_process() {
    let (stage, fake) = (Stage::new(), Fake::start());
    let reopen = async || open(&stage, &fake.server().connect().await.unwrap()).await;
    let form = reopen().await.run::<User>(play("r", [plain("book")])).await.unwrap();
    let item = &form.pending[0];
    assert_eq!((item.kind, item.tool.as_str()), (PendingKind::Form, "book"));
    assert_eq!(item.reason.as_deref(), Some("the MCP server `fake` asks: <b>Who</b> travels?"));

    let runtime = reopen().await;
    let wrong = runtime.answer("r", &item.id, r#"{"name": 7}"#).await.unwrap_err();
    assert!(
        matches!(wrong, Error::Request(why) if why.message().contains("needs a string in `name`"))
    );
    let visit = answer(&runtime, &form, json!({"name": "Ada"})).await;
    let item = &visit.pending[0];
    assert_eq!(
        (item.kind, item.url.as_deref()),
        (PendingKind::Visit, Some("https://pay.example/1"))
    );
    drop(runtime);

    let runtime = reopen().await;
    runtime.deny("r", &item.id, "too dear").await.unwrap().outcome().await.unwrap();
    let result = &result_texts(&runtime, "r").await[0];
    let filled = json!({"action": "accept", "content": {"name": "Ada", "seats": 1}});
    assert_eq!(booked(result), json!({"a": filled, "b": {"action": "decline"}}));
    assert_has(result, &["declined: too dear"]);
    assert_eq!(fake.state().calls.len(), 3);
}

#[tokio::test]
async fn nobody_is_asked_twice_when_the_servers_state_has_expired() {
    for may_repeat in [false, true] {
        let (stage, fake) = (Stage::new(), Fake::start());
        let server = fake.server().idempotent(may_repeat.then_some("book"));
        let runtime = open(&stage, &server.connect().await.unwrap()).await;
        let acts = (0..if may_repeat { 1 } else { 2 }).map(|_| plain("book"));
        let form = runtime.run::<User>(play("r", acts)).await.unwrap();
        let visit = answer(&runtime, &form, json!({"name": "Ada"})).await;
        fake.state().has_restarted = true;
        let run = runtime.approve("r", &visit.pending[0].id).await.unwrap();
        assert_eq!(run.outcome().await.unwrap().exit, Exit::Completed);
        let results = result_texts(&runtime, "r").await;
        if !may_repeat {
            assert_has(&results[0], &["!", "that state has expired", "the answer is kept"]);
        }
        assert_eq!(booked(results.last().unwrap())["a"]["content"]["name"], "Ada");
    }
}

#[tokio::test]
async fn no_call_waits_for_an_odd_address_or_with_elicitation_off() {
    let fake = Fake::start();
    let odd_address = call("book", json!({"url": "javascript:alert(1)"}));
    for (server, act, why) in [
        (fake.server(), odd_address, "not plain `https`"),
        (fake.server().elicitation(false), plain("book"), "a person's input"),
    ] {
        assert_has(&results_of(&server.connect().await.unwrap(), [act]).await[0], &["!", why]);
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_older_servers_question_is_never_given_to_the_wrong_call() {
    let (stage, odd) = (Stage::new(), Odd::new());
    let runtime = open(&stage, &odd.server().connect().await.unwrap()).await;
    let words = ["first", "second"];
    let acts = [together([plain("pause")].into_iter().chain(words.map(question)))];
    let mut waiting = runtime.run::<User>(play("r", acts)).await.unwrap();
    while let Some(item) = waiting.pending.first() {
        let word = item.reason.as_ref().unwrap().rsplit(' ').next().unwrap();
        assert_has(&item.arguments, &[word]);
        waiting = answer(&runtime, &waiting, json!({"word": word})).await;
    }
    let results = result_texts(&runtime, "r").await;
    assert_eq!(results[0], "paused");
    let is_answered = |at: usize| results[at + 1].contains(&format!(r#""word":"{}""#, words[at]));
    assert!(is_answered(0) || is_answered(1), "{results:?}");
    assert!((0..2).all(|at| is_answered(at) || results[at + 1].contains("again on its own")));
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_older_servers_call_is_repeated_after_a_restart_only_if_it_may_be() {
    for may_repeat in [false, true] {
        let (stage, odd) = (Stage::new(), Odd::new());
        let server = odd.server().idempotent(may_repeat.then_some("question"));
        let reopen = async || {
            let tools = server.clone().connect().await.unwrap();
            let builder = stage.builder().agent::<User>().mcp::<User>(&tools);
            // On Temporal, the first runtime's worker could still take the step.
            builder.embedded(stage.world.database()).await.unwrap()
        };
        let acts = (0..if may_repeat { 1 } else { 2 }).map(|_| question("Which?"));
        let waiting = reopen().await.run::<User>(play("r", acts)).await.unwrap();
        let runtime = reopen().await;
        assert_eq!(answer(&runtime, &waiting, json!({"word": "this"})).await.exit, Exit::Completed);
        let results = result_texts(&runtime, "r").await;
        if !may_repeat {
            assert_has(&results[0], &["!", "before it asked is unknown", "the answer is kept"]);
        }
        assert_has(results.last().unwrap(), &[r#""word":"this""#]);
        assert_eq!(odd.logged("call").len(), 2);
    }
}

#[tokio::test]
async fn a_call_that_is_cancelled_while_it_asks_may_have_run() {
    let stage = Stage::new();
    let runtime = open(&stage, &Fake::start().server().connect().await.unwrap()).await;
    runtime.run::<User>(play("r", [plain("book")])).await.unwrap();
    runtime.cancel("r").await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!", "outcome is unknown"]);
}

#[tokio::test]
async fn a_question_that_holds_the_callers_key_is_not_stored() {
    let server = Fake::start().server().header("Authorization", "Bearer dummy-key-1");
    let act = call("book", json!({"url": "https://pay.example/?token=dummy-key-1"}));
    let results = results_of(&server.connect().await.unwrap(), [act]).await;
    assert_has(&results[0], &["!", "holds the caller's key"]);
}

struct AskFirst;

impl Hooks for AskFirst {
    async fn before_tool(&self, _: &ToolUse, _: &CallContext) -> HookResult<Before<Value>> {
        Ok(Before::Ask(String::new()))
    }
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn an_approved_call_gets_its_answer_though_each_decision_is_in_a_new_process() {
    let (stage, odd) = (Stage::new(), Odd::new());
    let reopen = async || {
        let tools = odd.server().connect().await.unwrap();
        let builder = stage.builder().agent::<User>().mcp::<User>(&tools).hooks_for_all(AskFirst);
        builder.embedded(stage.world.database()).await.unwrap()
    };
    let approve = async |waiting: Outcome| {
        let runtime = reopen().await;
        runtime.approve("r", &waiting.pending[0].id).await.unwrap().outcome().await.unwrap()
    };
    let form = approve(reopen().await.run::<User>(play("r", [question("Which?")])).await.unwrap());
    let again = answer(&reopen().await, &form.await, json!({"word": "this"})).await;
    assert_has(again.pending[0].reason.as_ref().unwrap(), &["approve to make it again"]);
    assert!(again.pending[0].is_repeat());
    assert_eq!(approve(again).await.exit, Exit::Completed);
    assert_has(&result_texts(&reopen().await, "r").await[0], &[r#""word":"this""#]);
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn a_question_beside_a_call_that_never_ends_is_given_up() {
    let (stage, odd) = (Stage::new(), Odd::new());
    let runtime = open(&stage, &odd.server().connect().await.unwrap()).await;
    let _hanging = runtime.start::<User>(play("hanging", [plain("hang")])).await.unwrap();
    while odd.logged("call").is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    runtime.run::<User>(play("r", [question("Which?")])).await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["again on its own"]);
    runtime.cancel("hanging").await.unwrap();
}

#[tokio::test]
async fn a_call_that_is_refused_after_its_question_may_have_run() {
    let (stage, fake) = (Stage::new(), Fake::start());
    let runtime = open(&stage, &fake.server().connect().await.unwrap()).await;
    let form = runtime.run::<User>(play("r", [plain("book")])).await.unwrap();
    let visit = answer(&runtime, &form, json!({"name": "Ada"})).await;
    fake.state().refuses_state_with = Some(StatusCode::FORBIDDEN);
    runtime.approve("r", &visit.pending[0].id).await.unwrap().outcome().await.unwrap();
    assert_has(&result_texts(&runtime, "r").await[0], &["!the call began", "403"]);
}
