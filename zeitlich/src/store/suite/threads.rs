use serde_json::json;

use super::Subject;
use super::records::{self, message, roots};
use crate::session::origin::LastSandbox;
use crate::store::{ALL, RunQuery, StateRepair, Write};
use crate::types::message::Message;
use crate::types::state_history::StateChange;
use crate::types::thread_state::ToolState;

on_every_store!(
    a_position_is_written_once,
    the_state_and_the_sandbox_outlive_a_run,
    a_fork_is_independent_of_its_source,
    the_history_of_a_state_goes_with_its_thread,
    a_tree_stops_growing_at_its_limit,
    a_truncated_thread_grows_again,
    an_old_version_changes_nothing,
    a_delete_takes_subagents_and_runs_along,
    a_delete_spares_a_new_thread_with_a_subagents_id,
    a_deleted_thread_takes_no_more_writes,
    a_long_thread_is_imported_read_and_continued,
    awkward_ids_and_namespaces_stay_apart,
    a_repair_holds_only_if_nothing_has_changed,
);

async fn a_position_is_written_once(it: Subject) {
    let run = it.start("r", "t").await;
    assert!(run.commit(vec![message(0, "a"), message(2, "c")]).await);
    assert!(run.commit(vec![message(0, "again"), message(10, "k"), message(2, "again")]).await);
    let all = [(0, "a"), (2, "c"), (10, "k")].map(|(at, text)| (at, Message::user(text)));
    for (range, expected) in
        [(ALL, &all[..]), (1..10, &all[1..2]), (2..2, &[]), (3..5000, &all[2..])]
    {
        assert_eq!(it.store.messages(&it.key("t"), range).await.unwrap(), expected);
    }
}

async fn the_state_and_the_sandbox_outlive_a_run(it: Subject) {
    let run = it.start("r", "t").await.say(&["a"]).await;
    let end = Write::End { text: String::new(), left: Some(LastSandbox::Lost) };
    let states = [json!(1), json!({ "é": null })].map(|state| Write::State(state.into()));
    assert!(run.commit(states.into_iter().chain([end]).collect()).await);
    it.archive("t").await.unwrap();
    it.write("t", &["b"]).await;
    let thread = it.thread("t").await;
    assert_eq!((thread.state, thread.state_version), (Some(json!({ "é": null })), 2));
    assert_eq!((thread.left, thread.length, thread.writer), (LastSandbox::Lost, 2, None));
}

async fn a_fork_is_independent_of_its_source(it: Subject) {
    let run = it.start("r", "t").await.say(&["a", "b", "c"]).await;
    assert!(run.commit(vec![Write::State(json!(7).into())]).await);
    it.fork("t", 1, "bare", false).await.end().await;
    run.end().await;
    it.fork("t", 2, "whole", true).await.say(&["x"]).await.end().await;
    assert_eq!(it.texts("t").await, ["a", "b", "c"]);

    it.delete("t").await;
    assert_eq!(it.texts("bare").await, ["a"]);
    assert_eq!(it.texts("whole").await, ["a", "b", "x"]);
    let (bare, whole) = (it.thread("bare").await, it.thread("whole").await);
    assert_eq!((bare.state, bare.state_version), (None, 0));
    assert_eq!(
        (whole.state, whole.state_version, whole.left),
        (Some(json!(7)), 1, LastSandbox::Lost)
    );
}

async fn the_history_of_a_state_goes_with_its_thread(it: Subject) {
    let changes = async |id| it.store.state_history(&it.key(id)).await.unwrap().changes;
    let after = ToolState { unnamed: Some(json!({"é": 1})), ..ToolState::default() };
    let change = StateChange::new(3, &ToolState::default(), &after);
    let run = it.start("r", "t").await.say(&["a", "b", "c"]).await;
    assert!(run.commit(vec![Write::StateChange(change.clone()), Write::Truncate(3)]).await);
    run.end().await;
    it.archive("t").await.unwrap();
    it.truncate("t", 1).await;
    let all = [change, StateChange::none(3), StateChange::none(1)];
    assert_eq!(changes("t").await, all);

    it.fork("t", 1, "whole", true).await.end().await;
    it.fork("t", 1, "bare", false).await.end().await;
    it.delete("t").await;
    it.write("t", &["new"]).await;
    assert_eq!(changes("whole").await, all);
    assert_eq!((changes("bare").await, changes("t").await), (vec![], vec![]));
}

async fn a_tree_stops_growing_at_its_limit(it: Subject) {
    let root = it.start("r", "t").await;
    let ids = Vec::from_iter((0..2 * records::MOST_SUBAGENTS).map(|number| format!("c{number}")));
    let starts =
        ids.iter().map(|id| it.try_start((id, Some(&root)), (id, 0), records::owned_by("t")));
    let started = futures_util::future::try_join_all(starts).await.unwrap();
    assert_eq!(started.iter().flatten().count() as u32, records::MOST_SUBAGENTS);
    assert_eq!(it.store.subagents(&it.key("r")).await.unwrap(), records::MOST_SUBAGENTS);
}

async fn a_truncated_thread_grows_again(it: Subject) {
    it.write("t", &["a", "b", "c"]).await;
    for (length, left) in [(9, 3), (1, 1)] {
        it.truncate("t", length).await;
        assert_eq!(it.thread("t").await.length, left);
    }
    it.write("t", &["x"]).await;
    assert_eq!(it.texts("t").await, ["a", "x"]);
    it.truncate("t", 0).await;
    assert!(it.texts("t").await.is_empty());
}

async fn an_old_version_changes_nothing(it: Subject) {
    it.write("t", &["a"]).await;
    let deleted = it.thread("t").await.version;
    it.delete("t").await;
    it.write("t", &["b"]).await;
    let truncated = it.thread("t").await.version;
    it.truncate("t", 1).await;
    for version in [deleted, truncated] {
        assert!(!it.store.truncate(&it.key("t"), version, 0).await.unwrap());
        assert!(!it.try_delete(&it.key("t"), version).await.unwrap());
    }
    assert_eq!(it.texts("t").await, ["b"]);
}

async fn a_delete_takes_subagents_and_runs_along(it: Subject) {
    let root = it.start("t", "t").await.say(&["a"]).await;
    let child = root.child("child").await.say(&["b"]).await;
    child.child("grandchild").await.say(&["c"]).await.end().await;
    child.end().await;
    root.end().await;
    it.write("other", &["d"]).await;
    assert_eq!(it.threads("", 9).await, ["other", "t"]);

    it.delete("t").await;
    for id in ["t", "child", "grandchild"] {
        assert!(it.find(id).await.is_none() && it.texts(id).await.is_empty());
        assert!(it.run(id).await.is_none());
    }
    assert_eq!(it.threads("", 9).await, ["other"]);
    assert!(it.import("t", &[]).await);
    assert!(it.runs(RunQuery { thread: Some("t".into()), ..roots() }).await.is_empty());
}

async fn a_delete_spares_a_new_thread_with_a_subagents_id(it: Subject) {
    let root = it.start("r", "t").await;
    root.child("child").await.end().await;
    root.end().await;
    it.delete("child").await;
    it.write("child", &["unrelated"]).await;
    it.delete("t").await;
    assert_eq!(it.texts("child").await, ["unrelated"]);
}

async fn a_deleted_thread_takes_no_more_writes(it: Subject) {
    let root = it.start("r", "t").await;
    root.child("child").await.end().await;
    root.end().await;
    let direct = it.start("direct", "child").await;
    it.delete("t").await;
    assert!(!direct.commit(vec![message(0, "late")]).await);
    assert!(it.texts("child").await.is_empty());
}

/// It has more messages than Lua can pass to one command.
async fn a_long_thread_is_imported_read_and_continued(it: Subject) {
    let mut texts: Vec<_> = (0..9000).map(|n| n.to_string()).collect();
    let messages: Vec<_> = texts.iter().map(Message::user).collect();
    assert!(it.store.import(&it.key("t"), &messages, Some(&json!([1]))).await.unwrap());
    assert!(!it.import("t", &["again"]).await);
    let thread = it.thread("t").await;
    assert_eq!((thread.length, thread.state, thread.state_version), (9000, Some(json!([1])), 1));

    texts.push("🦀\0".repeat(200_000));
    it.write("t", &[&texts[9000]]).await;
    assert!(it.texts("t").await == texts);
}

async fn awkward_ids_and_namespaces_stay_apart(it: Subject) {
    let long = ["é".repeat(128), "é".repeat(127), "x".repeat(256)];
    let short =
        ["a", "A", "a:b", "a~3Ab", "a/b", "a/", "..", "{a}", "}", "*", "(a", "+", " ", "%2F", "IF"];
    let mut ids: Vec<_> = short.into_iter().chain(long.iter().map(String::as_str)).collect();
    ids.sort_unstable();
    for id in &ids {
        let own = it.within(&format!("{}{id}", it.namespace));
        own.start("a", "a").await.say(&[id, "inside"]).await.end().await;
        it.start(id, id).await.say(&[id]).await.end().await;
    }
    for (at, id) in ids.iter().enumerate() {
        let own = it.within(&format!("{}{id}", it.namespace));
        assert_eq!(own.texts("a").await, [id, "inside"]);
        assert_eq!(own.runs(roots()).await, ["a"]);
        assert_eq!(it.threads(id, 99).await, ids[at + 1..]);
        assert_eq!(it.texts(id).await, [*id]);
        it.delete(id).await;
    }
}

async fn a_repair_holds_only_if_nothing_has_changed(it: Subject) {
    let run = it.start("r", "t").await.say(&["a"]).await;
    assert!(
        it.store.namespaces().await.unwrap().contains(&it.key::<String>("t").namespace.to_string())
    );
    let repair = async |state: u32| {
        let thread = it.thread("t").await;
        StateRepair {
            thread: it.key("t"),
            version: thread.version,
            state_version: thread.state_version,
            fences: Vec::new(),
            state: json!(state),
            change: StateChange::new(1, &ToolState::default(), &ToolState::default()),
        }
    };
    let stale = repair(1).await;
    assert!(run.commit(vec![Write::State(json!(2).into())]).await);
    assert!(!it.store.repair_state(&stale).await.unwrap());
    run.end().await;

    it.archive("t").await.unwrap();
    assert!(it.store.repair_state(&repair(3).await).await.unwrap());
    let thread = it.thread("t").await;
    assert_eq!((thread.state, thread.state_version), (Some(json!(3)), 2));
    assert_eq!(it.texts("t").await, ["a"]);
}
