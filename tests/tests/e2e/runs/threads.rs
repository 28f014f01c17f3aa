use serde_json::json;
use zeitlich::message::Message;
use zeitlich::testing::Answer;
use zeitlich::{Error, ThreadFilter, ThreadId};
use zeitlich_tests::{World, until};

use super::*;

/// Notes each prompt, and answers with all the notes.
fn noting() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.messages.last().unwrap() {
        Message::Tool(result) => Answer::text(result.text()),
        prompt => Answer::call("note", json!({"text": prompt.text()}))
            .and_call("mark", json!({"line": "m"}))
            .and_call("note", json!({"text": "."})),
    })
}

async fn say(runtime: &Runtime, request: RunRequest) -> String {
    runtime.run::<Worker>(request).await.unwrap().into_output().unwrap()
}

async fn length(runtime: &Runtime, thread: &str) -> usize {
    runtime.thread(thread).await.unwrap().messages.len()
}

#[tokio::test]
async fn a_thread_goes_on_with_its_state_and_a_fork_is_independent() {
    let world = World::new();
    let runtime = world.open(worker(&noting(), &Ledger::default())).await;
    assert_eq!(say(&runtime, RunRequest::new("a").new_thread("t")).await, "a,.");
    assert_eq!(
        say(&runtime, RunRequest::new("b").fork_thread("t").new_thread("f")).await,
        "a,.,b,."
    );
    assert_eq!(say(&runtime, RunRequest::new("c").continue_thread("t")).await, "a,.,c,.");
    assert_eq!(
        zeitlich_tests::thread_ids(&runtime, ThreadFilter::new()).await,
        ["f", "t"].map(ThreadId::from)
    );
    let page = ThreadFilter::new().limit(1);
    assert_eq!(zeitlich_tests::thread_ids(&runtime, page.clone()).await, [ThreadId::from("f")]);
    assert_eq!(zeitlich_tests::thread_ids(&runtime, page.after("f")).await, [ThreadId::from("t")]);

    runtime.delete_thread("t").await.unwrap();
    assert!(matches!(runtime.thread("t").await, Err(Error::UnknownThread(_))));
    assert_eq!(say(&runtime, RunRequest::new("d").continue_thread("f")).await, "a,.,b,.,d,.");
    assert_eq!(length(&runtime, "f").await, 18);
}

#[tokio::test]
async fn no_cut_parts_a_call_from_its_result() {
    let world = World::new();
    let runtime = world.open(worker(&noting(), &Ledger::default())).await;
    say(&runtime, named("r")).await;
    for (asked, kept) in [(0, 0), (1, 1), (2, 1), (3, 1), (4, 1), (5, 5), (6, 6), (99, 6)] {
        let [fork, copy] = ["fork", "copy"].map(|it| format!("{it}{asked}"));
        say(&runtime, RunRequest::new("x").fork_thread_at("t", asked).new_thread(&fork)).await;
        assert_eq!(length(&runtime, &fork).await, kept as usize + 6);

        say(&runtime, RunRequest::new("x").new_thread(&copy)).await;
        assert_eq!(runtime.truncate_thread(&copy, asked).await.unwrap(), kept);
        say(&runtime, RunRequest::new("y").continue_thread(&copy)).await;
        assert_eq!(length(&runtime, &copy).await, kept as usize + 6);
    }
}

#[tokio::test]
async fn a_run_is_forked_by_its_own_turns() {
    let world = World::new();
    let runtime = world.open(worker(&noting(), &Ledger::default())).await;
    for run in ["first", "second", "third"] {
        say(&runtime, named(run)).await;
    }
    for (turn, kept) in [(0, 7), (1, 11), (2, 12)] {
        let fork = turn.to_string();
        say(&runtime, RunRequest::new("x").fork_run("second", turn).new_thread(&fork)).await;
        assert_eq!(length(&runtime, &fork).await, kept + 6);
    }
    let error =
        runtime.run::<Worker>(RunRequest::new("x").fork_run("second", 3)).await.unwrap_err();
    assert_eq!(error.to_string(), "the run `second` has no turn 3; choose one from 0 to 2");
}

#[tokio::test]
async fn a_thread_has_one_writer() {
    let model = ScriptedModel::new([Answer::call("hang", json!({}))]);
    let (world, ledger) = (World::new(), Ledger::default());
    let one = world.open(worker(&model, &ledger)).await;
    let two = world.open(worker(&model, &ledger)).await;
    let (a, b) = tokio::join!(one.start::<Worker>(named("a")), two.start::<Worker>(named("b")));
    let ((Ok(winner), Err(refusal)) | (Err(refusal), Ok(winner))) = (a, b) else {
        panic!("not one")
    };
    assert!(matches!(refusal, Error::ThreadBusy { run_id: run, .. } if run == *winner.run_id()));
    until(async || ledger.lines().len() == 1).await;
    assert!(matches!(one.delete_thread("t").await, Err(Error::ThreadBusy { .. })));
    assert!(matches!(two.truncate_thread("t", 0).await, Err(Error::ThreadBusy { .. })));

    // A fork of a busy thread leaves out the turn that is under way.
    let fork = RunRequest::new("x").fork_thread("t").new_thread("f").max_turns(0);
    one.run::<Worker>(fork).await.unwrap();
    assert_eq!(length(&one, "f").await, 2);
}

#[tokio::test]
async fn namespaces_keep_the_same_ids_apart() {
    let world = World::new();
    let runtime = world.open(worker(&noting(), &Ledger::default())).await;
    for tenant in ["a", "b"] {
        let request = RunRequest::new(tenant).id("r").thread("t");
        let view = runtime.namespace(&format!("{} {tenant}", world.name));
        assert_eq!(say(&view, request).await, format!("{tenant},."));
    }
    assert!(matches!(runtime.run_info("r").await, Err(Error::UnknownRun(_))));
    assert!(runtime.threads(ThreadFilter::new()).await.unwrap().is_empty());
}
