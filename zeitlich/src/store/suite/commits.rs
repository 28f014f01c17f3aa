//! A commit that is repeated after a lost answer, and the list of what runs have kept.

use std::sync::Arc;

use serde_json::json;

use super::records::{self, end, keep, kept_id, message};
use super::{Run, Subject};
use crate::agent::Spent;
use crate::store::{Commit, Enqueued, Write};

on_every_store!(
    a_repeated_commit_holds_and_writes_nothing_twice,
    a_repeat_holds_although_the_inbox_has_grown,
    a_repeated_end_leaves_the_next_run_its_thread,
    a_repeat_fails_once_another_has_raised_the_fence,
    what_is_kept_is_listed_once_until_it_is_taken_off,
    a_refused_commit_keeps_nothing,
);

fn commit_of(run: &Run, writes: Vec<Write>) -> Commit {
    records::commit(&run.record, &run.record.fence(), writes)
}

async fn a_repeated_commit_holds_and_writes_nothing_twice(it: Subject) {
    for raises_fence in [false, true] {
        let id = &raises_fence.to_string();
        let (mut run, spent) =
            (it.start(id, id).await, Spent { tokens: 3, millis: 5, nano_usd: 7 });
        let mut writes = run.append(&["a"]);
        writes.extend([
            Write::Spend(id.into(), spent),
            Write::Journal(records::entry(1)),
            Write::State(json!(1).into()),
            records::checkpoint(1, Some(id)),
        ]);
        let commit = Arc::new(Commit { raises_fence, ..commit_of(&run, writes) });
        assert!(it.store.commit(&commit).await.unwrap());
        let state_version = it.thread(id).await.state_version;
        assert!(it.store.commit(&commit).await.unwrap());

        assert_eq!(it.store.spent(&it.key(id)).await.unwrap(), spent);
        assert_eq!(it.store.journal(&it.key(id), 0, 9).await.unwrap(), [records::entry(1)]);
        assert_eq!(it.checkpoints_by(id).await, [id.as_str()]);
        assert_eq!(it.thread(id).await.state_version, state_version);
        assert_eq!(it.run(id).await.unwrap().fence, commit.fence_after().value);
    }
}

async fn a_repeat_holds_although_the_inbox_has_grown(it: Subject) {
    let run = it.start("r", "t").await;
    let commit = Arc::new(commit_of(&run, vec![message(0, "a")]));
    assert!(it.store.commit(&commit).await.unwrap());
    assert_eq!(run.enqueue("late").await, Enqueued::Accepted);
    assert!(it.store.commit(&commit).await.unwrap());
    assert!(!run.commit(Vec::new()).await, "the repeat has read the entry");
}

async fn a_repeated_end_leaves_the_next_run_its_thread(it: Subject) {
    let commit = Arc::new(commit_of(&it.start("r", "t").await, vec![end()]));
    assert!(it.store.commit(&commit).await.unwrap());
    it.start("next", "t").await;
    let version = it.thread("t").await.version;

    assert!(it.store.commit(&commit).await.unwrap());
    let thread = it.thread("t").await;
    assert_eq!((thread.writer, thread.version), (Some("next".into()), version));
}

/// Its driver would otherwise start the steps that the commit hands out.
async fn a_repeat_fails_once_another_has_raised_the_fence(it: Subject) {
    let root = it.start("r", "t").await;
    let child = root.child("child").await;
    let commit = Arc::new(records::commit(&child.record, &root.record.fence(), Vec::new()));
    assert!(it.store.commit(&commit).await.unwrap());
    let another = Commit { raises_fence: true, ..commit_of(&root, Vec::new()) };
    assert!(it.store.commit(&another.into()).await.unwrap());
    assert!(!it.store.commit(&commit).await.unwrap());
}

async fn what_is_kept_is_listed_once_until_it_is_taken_off(it: Subject) {
    let (first, second) = (it.start("first", "t").await, it.start("second", "u").await);
    assert!(first.commit(vec![keep("a", "old"), keep("b", "old"), keep("c", "old"), end()]).await);
    let unkeep = |sandbox| Write::Unkeep(kept_id(sandbox));
    assert!(second.commit(vec![keep("a", "new"), unkeep("b"), unkeep("unknown")]).await);
    assert_eq!(it.kept().await, ["a by new", "c by old"]);
    assert!(it.within(&format!("{}-other", it.namespace)).kept().await.is_empty());

    it.delete("t").await;
    assert_eq!(it.kept().await, ["a by new", "c by old"], "the list outlives its runs");
    it.store.forget_kept(&it.namespace, &kept_id("c")).await.unwrap();
    // The writes of one commit apply in their order.
    assert!(second.commit(vec![unkeep("a"), keep("a", "last"), keep("d", "x"), unkeep("d")]).await);
    assert_eq!(it.kept().await, ["a by last"]);
}

async fn a_refused_commit_keeps_nothing(it: Subject) {
    let run = it.start("r", "t").await;
    assert!(run.commit(vec![keep("a", "old")]).await);
    run.enqueue("unread").await;
    assert!(!run.commit(vec![keep("b", "old"), Write::Unkeep(kept_id("a"))]).await);
    assert_eq!(it.kept().await, ["a by old"]);
}
