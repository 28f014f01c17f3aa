//! Inboxes, cuts in mid-run, budgets and journals.

use super::Subject;
use super::records::{end, entry, message};
use crate::agent::Spent;
use crate::session::Input;
use crate::store::{Enqueued, Write};

on_every_store!(
    no_entry_slips_past_a_commit_or_the_end,
    a_cut_and_what_follows_it_are_one_commit,
    what_is_spent_adds_up,
    a_tree_has_one_journal_in_the_order_of_its_commits,
);

async fn no_entry_slips_past_a_commit_or_the_end(it: Subject) {
    let mut run = it.start("r", "t").await;
    assert_eq!(run.enqueue("a").await, Enqueued::Accepted);
    assert_eq!(run.enqueue("a").await, Enqueued::Repeated);
    assert!(!run.commit(vec![message(0, "lost")]).await);
    assert!(it.texts("t").await.is_empty());

    let inbox = it.store.inbox(&run.record.key, 0).await.unwrap();
    assert_eq!(inbox.len(), 1);
    run.record.session.read(&inbox[0]);
    run.record.session.handle(Input::Cancel);
    assert!(run.commit(Vec::new()).await);
    assert_eq!(run.enqueue("b").await, Enqueued::Closed);
    assert!(run.commit(vec![end()]).await);

    assert_eq!(it.start("next", "t").await.enqueue("a").await, Enqueued::Repeated);
    let recipient = it.store.recipient(&it.key("t"), &inbox[0].key()).await.unwrap();
    assert_eq!(recipient, Some("r".into()));
}

async fn a_cut_and_what_follows_it_are_one_commit(it: Subject) {
    let run = it.start("r", "t").await.say(&["a", "b", "c"]).await;
    assert!(run.commit(vec![Write::Truncate(1), message(1, "other")]).await);
    assert_eq!(it.texts("t").await, ["a", "other"]);
}

async fn what_is_spent_adds_up(it: Subject) {
    let root = it.start("r", "t").await;
    let spend = || vec![Write::Spend("r".into(), Spent { tokens: 3, millis: 5, nano_usd: 7 })];
    assert!(root.child("child").await.commit(spend()).await && root.commit(spend()).await);
    assert_eq!(
        it.store.spent(&it.key("r")).await.unwrap(),
        Spent { tokens: 6, millis: 10, nano_usd: 14 }
    );
}

async fn a_tree_has_one_journal_in_the_order_of_its_commits(it: Subject) {
    let write = |times: &[i64]| times.iter().map(|at| Write::Journal(entry(*at))).collect();
    let (root, other) = (it.start("r", "t").await, it.start("other", "u").await);
    assert!(root.commit(write(&[1, 2])).await && other.commit(write(&[9])).await);
    assert!(root.child("child").await.commit(write(&[3])).await && root.commit(write(&[4])).await);
    let read = async |after, limit| it.store.journal(&it.key("r"), after, limit).await.unwrap();
    assert_eq!(read(0, u32::MAX).await, [1, 2, 3, 4].map(entry));
    assert_eq!(read(1, 2).await, [2, 3].map(entry));
    assert!(read(4, 1).await.is_empty() && read(u32::MAX, u32::MAX).await.is_empty());

    assert!(other.commit(vec![end()]).await);
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    it.store
        .delete_runs(&it.key::<crate::types::RunId>("other").namespace, &["other".into()], later)
        .await
        .unwrap();
    it.start("other", "v").await;
    assert!(it.store.journal(&it.key("other"), 0, 9).await.unwrap().is_empty());
}
