//! What is refused inside a run, which then goes on.

use std::time::Duration;

use zeitlich::import::TypeScriptThread;
use zeitlich::{Embedded, FailureKind};

use super::*;

/// Nests the state.
#[tool]
async fn nest(levels: usize, state: &mut State<Value>) {
    state.0 = nested(levels);
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(0), |it, _| json!([it]))
}

agent! {
    Bounded {
        system: "",
        tools: [nest, wait_at_gate, AskUserQuestion, TaskCreate, TaskList, TaskUpdate],
        state: Value,
    }
}

fn questions(count: usize) -> Act {
    call("AskUserQuestion", json!({"questions": vec![json!({"question": "Tea?"}); count]}))
}

#[tokio::test]
async fn what_is_too_deep_or_too_large_for_the_state_is_an_error_result() {
    let set = Set::new();
    let runtime = set.open::<Bounded>().await;
    let task = |text: &str, levels| {
        let metadata = json!({"k": nested(levels)});
        call("TaskCreate", json!({"subject": "s", "description": text, "metadata": metadata}))
    };
    let nest = |levels| call("nest", json!({"levels": levels}));
    let acts = [nest(100), nest(101), task("d", 99), task(&"d".repeat(20_000), 0), task("d", 98)];
    runtime.run::<Bounded>(play("r", acts)).await.unwrap();

    let expected = [
        "done",
        "!the state nests more than 100 levels deep; flatten it",
        "!the task nests more than 100 levels deep; flatten it",
        "!the task is over 20000 bytes; shorten it",
        "created the task 1",
    ];
    assert_eq!(result_texts(&runtime, "r").await, expected);
    assert_eq!(runtime.thread("r").await.unwrap().state::<Value>().unwrap(), nested(100));
}

#[tokio::test]
async fn a_full_list_takes_no_task_but_any_number_of_links() {
    let set = Set::new();
    let runtime = set.open::<Bounded>().await;
    let ids = Vec::from_iter((1..=1000).map(|id| id.to_string()));
    let tasks = ids.iter().map(|id| json!([id, {"id": id, "subject": "s", "status": "pending"}]));
    let archive = json!({"v": 1, "messages": [], "state": {"tasks": Vec::from_iter(tasks)}});
    let thread = TypeScriptThread::from_archive(archive.to_string().as_bytes()).unwrap();
    runtime.import_thread("t", &thread).await.unwrap();

    let repeated = Vec::from_iter(ids[1..].iter().cycle().take(5000));
    let acts = [
        call("TaskCreate", json!({"subject": "s", "description": "d"})),
        call("TaskUpdate", json!({"task_id": "1", "add_blocked_by": repeated})),
    ];
    runtime.run::<Bounded>(play("r", acts).continue_thread("t")).await.unwrap();
    assert_eq!(result_texts(&runtime, "t").await[0], "!the task does not fit: a list holds 1000");
    assert_eq!(runtime.thread("t").await.unwrap().tasks[0].blocked_by, ids[1..]);
}

#[tokio::test]
async fn too_many_questions_and_too_long_an_answer_leave_the_question_open() {
    let set = Set::new();
    let runtime = set.open::<Bounded>().await;
    let waiting = runtime.run::<Bounded>(play("r", [questions(11), questions(10)])).await.unwrap();
    let item = &waiting.pending[0].id;
    let error = runtime.answer("r", item, &"x".repeat((32 << 20) + 1)).await.unwrap_err();
    assert!(error.to_string().contains("at most 32 MiB"), "{error}");

    assert_eq!(rest(runtime.answer("r", item, "Yes.")).await.exit, Exit::Completed);
    let results = result_texts(&runtime, "r").await;
    assert!(results[0].contains("at most 10") && results[1] == "Yes.", "{results:?}");
}

#[tokio::test]
async fn a_full_inbox_takes_only_repeats_until_its_messages_have_landed() {
    let set = Set::new();
    let runtime = set.open::<Bounded>().await;
    let run = runtime.start::<Bounded>(play("r", [wait(), questions(1)])).await.unwrap();
    set.stage.gate.reached_by(1).await;
    let message = |number: usize| RunRequest::new("More.").message_id(number.to_string());
    for number in 0..100 {
        runtime.send("r", message(number)).await.unwrap();
    }
    runtime.send("r", message(0)).await.unwrap();
    let sent = runtime.send("r", message(100)).await.unwrap_err();
    let chatted = runtime.chat::<Bounded>("r", message(100)).await.unwrap_err();
    for error in [sent, chatted] {
        assert!(
            matches!(&error, Error::Request(why) if why.message().contains("100 messages")),
            "{error}"
        );
    }

    set.stage.gate.open();
    assert_eq!(run.outcome().await.unwrap().exit, Exit::WaitingForInput);
    runtime.send("r", message(100)).await.unwrap();
    runtime.cancel("r").await.unwrap();
    let messages = runtime.thread("r").await.unwrap().messages;
    assert_eq!(messages.iter().filter(|it| it.text() == "More.").count(), 101);
}

/// No server's clock can be put forward, so the tests that use this are on the embedded engine.
async fn skip(minutes: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(60 * minutes)).await;
    tokio::time::resume();
}

struct Silent;

impl Hooks for Silent {
    async fn run_started(&self, _: &CallContext) -> HookResult {
        skip(11).await;
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_hook_that_never_returns_fails_the_run() {
    let builder = Set::new().builder().agent::<Bounded>().hooks::<Bounded>(Silent);
    let runtime = builder.embedded(Embedded::in_memory()).await.unwrap();
    let exit = runtime.run::<Bounded>(play("r", [])).await.unwrap().exit;
    assert_eq!(exit.failure().unwrap().kind(), FailureKind::Hook);
    assert!(exit.to_string().contains("it took over 600s"), "{exit}");
}

agent! { Boxed { system: "", sandbox: Lab } }

#[tokio::test]
async fn a_provider_that_never_answers_is_asked_again() {
    let set = Set::new();
    set.lab.hang_after(zeitlich::testing::Operation::Create);
    let runtime = set.builder().agent::<Boxed>().embedded(Embedded::in_memory()).await.unwrap();
    let run = runtime.start::<Boxed>(play("r", [])).await.unwrap();
    until(async || !set.lab.sandboxes().is_empty()).await;
    skip(31).await;
    let outcome = run.outcome().await.unwrap();
    assert_eq!((outcome.exit, Alive::at(&set.lab)), (Exit::Completed, Alive::NOTHING));
}
