//! Letters, cuts in mid-run and budgets.

use super::Subject;
use super::records::{end, message};
use crate::agent::Spent;
use crate::session::Event;
use crate::store::{Posted, Write};

on_every_store!(
    no_letter_slips_past_a_commit_or_the_end,
    a_cut_and_what_follows_it_are_one_commit,
    what_is_spent_adds_up,
);

async fn no_letter_slips_past_a_commit_or_the_end(it: Subject) {
    let mut run = it.start("r", "t").await;
    assert_eq!(run.post("a").await, Posted::Accepted);
    assert_eq!(run.post("a").await, Posted::Repeated);
    assert!(!run.commit(vec![message(0, "lost")]).await);
    assert!(it.texts("t").await.is_empty());

    let letters = it.store.letters(&run.record.key, 0).await.unwrap();
    assert_eq!(letters.len(), 1);
    run.record.session.read(&letters[0]);
    run.record.session.handle(Event::Cancel);
    assert!(run.commit(Vec::new()).await);
    assert_eq!(run.post("b").await, Posted::Closed);
    assert!(run.commit(vec![end()]).await);

    assert_eq!(it.start("next", "t").await.post("a").await, Posted::Repeated);
    let recipient = it.store.recipient(&it.key("t"), &letters[0].key()).await.unwrap();
    assert_eq!(recipient, Some("r".into()));
}

async fn a_cut_and_what_follows_it_are_one_commit(it: Subject) {
    let run = it.start("r", "t").await.say(&["a", "b", "c"]).await;
    assert!(run.commit(vec![Write::Truncate(1), message(1, "other")]).await);
    assert_eq!(it.texts("t").await, ["a", "other"]);
}

async fn what_is_spent_adds_up(it: Subject) {
    let root = it.start("r", "t").await;
    let spend = || vec![Write::Spend("r".into(), Spent { tokens: 3, millis: 5 })];
    assert!(root.child("child").await.commit(spend()).await && root.commit(spend()).await);
    assert_eq!(it.store.spent(&it.key("r")).await.unwrap(), Spent { tokens: 6, millis: 10 });
}
