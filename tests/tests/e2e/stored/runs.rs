//! A run in each state in which one can be stored, and what must be true of it later.

use serde_json::{Value, json};
use zeitlich::message::{Content, Document, Media, Message};
use zeitlich::prelude::*;
use zeitlich::{FailureKind, RunStatus, Usage};
use zeitlich_tests::{World, result_texts};

use super::program::{Brief, SUMMARY, Shop, Till, builder, calls, thinking};
use crate::stage::{Gate, children};

fn request(id: &str, prompt: impl Into<String>) -> RunRequest {
    RunRequest::new(prompt).id(id).new_thread(id)
}

fn bash(command: &str) -> (&'static str, Value) {
    ("Bash", json!({"command": command}))
}

fn clerk(thread: Option<&str>, call: (&str, Value)) -> (&'static str, Value) {
    let prompt = calls(&[call]);
    (
        "Subagent",
        json!({"subagent": "Clerk", "description": "work", "prompt": prompt, "thread_id": thread}),
    )
}

fn image() -> Media {
    Media::new("image/png", "a picture")
}

fn document() -> Document {
    Document::text("note", "grüß dich")
}

pub async fn make_completed(runtime: &Runtime) {
    let prompt = calls(&[
        ("charge", json!({"cents": 350})),
        ("TaskCreate", json!({"subject": "Count", "description": "the till"})),
        bash("echo tea > order"),
        clerk(None, bash("echo cake > own")),
    ]);
    let request =
        request("completed", prompt).image(image()).document(document()).metadata("table", "7");
    assert_eq!(runtime.run::<Shop>(request).await.unwrap().exit, Exit::Completed);
}

/// What a thread holds without its runs, as after the loss of Redis.
pub async fn check_completed_thread(runtime: &Runtime) {
    let thread = runtime.thread("completed").await.unwrap();
    let [Message::User(prompt), Message::Assistant(reply), .., last] = &thread.messages[..] else {
        panic!("{thread:?}");
    };
    let attachments = [Content::Image(image()), Content::Document(document())];
    assert!(attachments.iter().all(|it| prompt.content.contains(it)), "{prompt:?}");
    assert_eq!((&reply.parts[0], reply.calls().count()), (&thinking(), 4));
    assert_eq!((thread.messages.len(), last.text().as_str()), (7, "done"));
    assert_eq!(thread.state::<Till>().unwrap(), Till { cents: 350 });
    assert_eq!(thread.tasks[0].subject, "Count");

    let child = children(runtime, "completed").await.remove(0).thread_id;
    let again = clerk(Some(child.as_str()), bash("cat own"));
    let prompt = calls(&[("charge", json!({"cents": 1})), bash("cat order"), again]);
    let outcome = runtime.run::<Shop>(RunRequest::new(prompt).continue_thread("completed")).await;
    assert_eq!(outcome.unwrap().exit, Exit::Completed);
    let results = result_texts(runtime, "completed").await;
    assert!(results[4] == "351" && results[5].contains("tea"), "{results:?}");
    assert!(result_texts(runtime, child).await[1].contains("cake"));
}

pub async fn make(world: &World) {
    let gate = Gate::default();
    let runtime = world.open(builder(world, &gate)).await;
    let run = async |id, prompt| runtime.run::<Shop>(request(id, prompt)).await.unwrap().exit;
    make_completed(&runtime).await;
    run("failed", "reject".to_owned()).await;
    run("stalled", calls(&[("charge", json!({"cents": 13}))])).await;
    let question = json!({"questions": [{"question": "Milk?"}]});
    run(
        "waiting",
        calls(&[("AskUserQuestion", question), clerk(None, ("refund", json!({"cents": 5})))]),
    )
    .await;
    runtime.send("waiting", "And sugar.").await.unwrap().outcome().await.unwrap();
    run("cancelled", calls(&[("refund", json!({"cents": 5}))])).await;
    runtime.cancel("cancelled").await.unwrap();
    for prompt in ["x".repeat(1000), "y".to_owned(), "z".to_owned()] {
        runtime.run::<Brief>(RunRequest::new(prompt).thread("compacted")).await.unwrap();
    }
    runtime.shut_down().await;

    let prompt = calls(&[("hang", json!({})), ("wait_at_gate", json!({}))]);
    let has_begun = async || gate.arrivals() == 2;
    world.crash::<Shop>(builder(world, &gate), request("interrupted", prompt), has_begun).await;
}

pub async fn check(world: &World) {
    let gate = Gate::default();
    gate.open();
    let runtime = world.open(builder(world, &gate)).await;
    let exit = async |id| match runtime.run_info(id).await.unwrap().status {
        RunStatus::Stopped(exit) => exit,
        other => panic!("{id} is {other:?}"),
    };
    let resume = async |id| runtime.resume(id).await.unwrap().outcome().await.unwrap().exit;

    let info = runtime.run_info("completed").await.unwrap();
    assert_eq!((info.turns, info.usage, info.text.as_str()), (2, Usage::new(40, 4), "done"));
    assert_eq!((exit("completed").await, &*info.metadata["table"]), (Exit::Completed, "7"));
    assert!(runtime.kept().await.unwrap().len() > 2);
    let fork = RunRequest::new(calls(&[bash("cat order")])).fork_run("completed", 1);
    let fork = runtime.run::<Shop>(fork).await.unwrap().thread_id;
    assert!(result_texts(&runtime, fork).await[4].contains("tea"));
    check_completed_thread(&runtime).await;

    assert!(matches!(exit("failed").await, Exit::Failed(it) if it.kind() == FailureKind::Model));
    assert_eq!(exit("cancelled").await, Exit::Cancelled);
    assert!(matches!(exit("stalled").await, Exit::Stalled(_)));
    assert_eq!(resume("stalled").await, Exit::Completed);
    assert_eq!(result_texts(&runtime, "stalled").await, ["13"]);

    let [question, refund] = &runtime.run_info("waiting").await.unwrap().pending[..] else {
        panic!()
    };
    runtime.answer("waiting", &question.id, "Yes.").await.unwrap().outcome().await.unwrap();
    let approved = runtime.approve("waiting", &refund.id).await.unwrap().outcome().await.unwrap();
    assert_eq!(approved.exit, Exit::Completed);
    let child = children(&runtime, "waiting").await.remove(0).thread_id;
    assert_eq!(result_texts(&runtime, child).await, ["paid 5"]);
    let thread = runtime.thread("waiting").await.unwrap().messages;
    let count = |text| thread.iter().filter(|it| it.text() == text).count();
    assert_eq!([count("Yes."), count("And sugar.")], [1, 1], "{thread:?}");

    assert_eq!(resume("interrupted").await, Exit::Completed);
    let results = result_texts(&runtime, "interrupted").await;
    assert!(results[0].contains("unknown") && results[1] == "passed", "{results:?}");

    let seen = runtime.run::<Brief>(RunRequest::new("first").continue_thread("compacted")).await;
    assert!(seen.unwrap().into_output().unwrap().ends_with(SUMMARY));
}
