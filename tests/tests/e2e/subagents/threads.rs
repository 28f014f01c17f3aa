//! The thread modes, and which `thread_id` a model may pass.

use zeitlich::message::Message;
use zeitlich::prelude::*;
use zeitlich::{Error, ThreadFilter, ThreadId};
use zeitlich_tests::result_texts;

use crate::stage::*;

subagent! {
    /// Forgets.
    Temp { system: "" }
}

subagent! {
    /// Remembers.
    Scribe { system: "", thread: continue }
}

subagent! {
    /// Branches.
    Brancher { system: "", thread: fork }
}

subagent! {
    /// Knows what its parent knows.
    Twin { system: "", thread: fork, from_parent: true }
}

agent! { Lead { system: "", subagents: [Temp, Scribe, Brancher, Twin] } }

async fn start() -> (Stage, Runtime) {
    let stage = Stage::new();
    let runtime = stage.world.open(stage.builder().agent::<Lead>()).await;
    (stage, runtime)
}

/// The replies in the thread of each call.
async fn memories(runtime: &Runtime, parent: &str) -> Vec<String> {
    let mut memories = Vec::new();
    for child in children(runtime, parent).await {
        let messages = runtime.thread(child.thread_id).await.unwrap().messages;
        let replies = messages.iter().filter(|it| matches!(it, Message::Assistant(_)));
        memories.push(replies.map(Message::text).collect());
    }
    memories
}

#[tokio::test]
async fn new_starts_afresh_and_returns_no_id() {
    let (_stage, runtime) = start().await;
    let acts = [ask("Temp", [say("a")]), ask("Temp", [say("b")])];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();
    assert_eq!(result_texts(&runtime, "r").await, ["a", "b"]);
    assert_eq!(memories(&runtime, "r").await, ["a", "b"]);
}

#[tokio::test]
async fn continue_goes_on_in_place_also_in_the_parents_next_run() {
    let (_stage, runtime) = start().await;
    let acts =
        [ask("Scribe", [say("a")]), ask_on("Scribe", 0, [say("b")]), ask("Scribe", [say("x")])];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();
    let again = play("s", [ask_on("Scribe", 1, [say("c")])]).continue_thread("r");
    runtime.run::<Lead>(again).await.unwrap();

    assert_eq!(memories(&runtime, "r").await, ["abc", "abc", "x", "abc"]);
    let thread = children(&runtime, "r").await.remove(0).thread_id;
    assert_eq!(result_texts(&runtime, "r").await[3], format!("c\n\nthread_id: {thread}"));
}

#[tokio::test]
async fn calls_of_one_reply_on_one_thread_take_turns() {
    let (_stage, runtime) = start().await;
    let calls = together(["b", "c", "d"].map(|word| ask_on("Scribe", 0, [say(word)])));
    runtime.run::<Lead>(play("r", [ask("Scribe", [say("a")]), calls])).await.unwrap();
    assert_eq!(memories(&runtime, "r").await, ["abcd"; 4]);
}

#[tokio::test]
async fn fork_goes_on_in_a_copy() {
    let (_stage, runtime) = start().await;
    let branches = together(["b", "c"].map(|word| ask_on("Brancher", 0, [say(word)])));
    let acts = [ask("Brancher", [say("a")]), branches, ask_on("Brancher", 2, [say("d")])];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();
    assert_eq!(memories(&runtime, "r").await, ["a", "ab", "ac", "acd"]);
}

#[tokio::test]
async fn from_parent_copies_the_parents_thread_up_to_the_calling_reply() {
    let (_stage, runtime) = start().await;
    let acts = [ask("Temp", []), ask("Twin", [say("a")]), ask_on("Twin", 1, [say("b")])];
    runtime.run::<Lead>(play("r", acts)).await.unwrap();

    let parent = runtime.thread("r").await.unwrap().messages;
    let twin = runtime.thread(&children(&runtime, "r").await[1].thread_id).await.unwrap().messages;
    assert_eq!((&twin[..3], twin.len()), (&parent[..3], 5));
    assert_eq!(memories(&runtime, "r").await, ["done", ".a", ".ab"]);
}

#[tokio::test]
async fn only_an_id_that_this_subagent_returned_on_this_thread_is_accepted() {
    let (_stage, runtime) = start().await;
    runtime.run::<Lead>(play("other", [ask("Scribe", [say("secret")])])).await.unwrap();
    let foreign = children(&runtime, "other").await.remove(0).thread_id;
    let wrong = together([
        ask_on("Scribe", "invented", []),
        ask_on("Scribe", foreign.as_str(), []),
        ask_on("Brancher", foreign.as_str(), []),
        ask_on("Brancher", "other", []),
        ask_on("Brancher", "r", []),
        ask_on("Brancher", 0, []),
        ask_on("Temp", 0, []),
    ]);
    let outcome = runtime.run::<Lead>(play("r", [ask("Scribe", [say("a")]), wrong])).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    let results = result_texts(&runtime, "r").await;
    let refused = results.iter().filter(|it| it.starts_with('!') && it.contains("not a thread_id"));
    assert_eq!(refused.count(), 7, "{results:?}");
    assert_eq!(memories(&runtime, "r").await, ["a"]);
    assert_eq!(memories(&runtime, "other").await, ["secret"]);
}

#[tokio::test]
async fn a_forked_parent_leaves_its_sources_children_as_they_are() {
    let (_stage, runtime) = start().await;
    runtime.run::<Lead>(play("r", [ask("Scribe", [say("a")])])).await.unwrap();
    let acts = [ask_on("Scribe", 0, [say("b")]), ask_on("Scribe", 1, [say("c")])];
    runtime.run::<Lead>(play("fork", acts).fork_thread("r")).await.unwrap();
    assert_eq!(memories(&runtime, "fork").await, ["a", "abc", "abc"]);
}

#[tokio::test]
async fn the_threads_of_subagents_are_unlisted_and_go_with_their_parents() {
    let (_stage, runtime) = start().await;
    runtime.run::<Lead>(play("r", [ask("Scribe", [])])).await.unwrap();
    let child = children(&runtime, "r").await.remove(0).thread_id;
    assert_eq!(
        zeitlich_tests::thread_ids(&runtime, ThreadFilter::new()).await,
        [ThreadId::from("r")]
    );

    runtime.delete_thread("r").await.unwrap();
    assert!(matches!(runtime.thread(child).await, Err(Error::UnknownThread(_))));
}

#[tokio::test]
async fn a_deleted_thread_is_an_error_for_the_model() {
    let (_stage, runtime) = start().await;
    runtime.run::<Lead>(play("r", [ask("Scribe", [])])).await.unwrap();
    runtime.delete_thread(&children(&runtime, "r").await[0].thread_id).await.unwrap();
    runtime.run::<Lead>(play("s", [ask_on("Scribe", 0, [])]).continue_thread("r")).await.unwrap();
    assert!(result_texts(&runtime, "r").await[1].starts_with("!that thread is gone"));
}

#[tokio::test]
async fn an_oversized_answer_is_shortened_and_keeps_its_thread_id() {
    let (_stage, runtime) = start().await;
    let acts = [ask("Scribe", [Act::Ramble(5 << 20)]), ask_on("Scribe", 0, [say("b")])];
    let outcome = runtime.run::<Lead>(play("r", acts)).await.unwrap();

    assert_eq!(outcome.exit, Exit::Completed);
    let result = result_texts(&runtime, "r").await.remove(0);
    assert!(result.len() < 51_000 && result.contains("bytes left out"));
    assert_eq!(memories(&runtime, "r").await[1].len(), (5 << 20) + 1);
}
