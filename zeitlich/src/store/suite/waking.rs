//! Parked runs, and how those who wait learn of a change.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use super::Subject;
use super::records::{self, end, text_event};
use crate::store::{Need, Parked, Watch, Write};
use crate::types::Exit;

on_every_store!(
    a_parked_run_needs_a_person_until_its_time_or_news_comes,
    whatever_can_go_on_is_resumable,
    a_watch_tells_of_each_kind_of_change,
    events_come_in_order_from_the_subscription_on,
);

async fn a_parked_run_needs_a_person_until_its_time_or_news_comes(it: Subject) {
    let deadline = UNIX_EPOCH + Duration::from_secs(100);
    let before = deadline - Duration::from_millis(1);
    let need = async |now| it.run("r").await.unwrap().need(now);
    let mut run = it.start("r", "t").await;
    assert_eq!(need(before).await, Need::Driver);

    run.park(Parked::WaitingForInput, Some(deadline));
    assert!(run.commit(Vec::new()).await);
    assert_eq!(need(before).await, Need::Person(Exit::WaitingForInput));
    assert_eq!(need(deadline).await, Need::Timer(Exit::WaitingForInput));

    run.enqueue("a").await;
    assert_eq!(need(before).await, Need::Driver);
    run.read_inbox().await;
    assert!(run.commit(Vec::new()).await);
    assert_eq!(need(before).await, Need::Person(Exit::WaitingForInput));
    it.store.request_cancel(&it.key("r")).await.unwrap();
    assert_eq!(need(before).await, Need::Driver);
}

async fn whatever_can_go_on_is_resumable(it: Subject) {
    let now = UNIX_EPOCH + Duration::from_secs(100);
    it.start("working", "working").await.child("child").await;
    it.start("ended", "ended").await.end().await;
    for (id, how, deadline) in [
        ("stalled", Parked::Stalled, None),
        ("overdue", Parked::WaitingForInput, Some(now)),
        ("cancelled", Parked::WaitingForInput, None),
        ("written to", Parked::WaitingForInput, None),
    ] {
        let mut run = it.start(id, id).await;
        run.park(how, deadline);
        assert!(run.commit(Vec::new()).await);
        match id {
            "cancelled" => it.store.request_cancel(&it.key(id)).await.unwrap(),
            "written to" => _ = run.enqueue("a").await,
            _ => {}
        }
    }
    let resumable = it.store.resumable(&it.namespace, now).await.unwrap();
    let ids = Vec::from_iter(resumable.iter().map(|run| run.key.id.as_str()));
    assert_eq!(ids, ["written to", "cancelled", "overdue", "stalled", "working"]);
}

/// Waits until the watch has been quiet for a while, so that its next wake-up has a new cause.
async fn settle(watch: &mut Watch) {
    while tokio::time::timeout(Duration::from_millis(200), watch.changed()).await.is_ok() {}
}

async fn a_watch_tells_of_each_kind_of_change(it: Subject) {
    let (mut root, key) = (it.start("r", "t").await, it.key("r"));
    let child = root.child("child").await;
    let mut watch = Arc::clone(&it.store).watch(&key);
    for change in ["inbox", "commit", "journal", "events", "cancel", "end"] {
        settle(&mut watch).await;
        match change {
            "inbox" => _ = root.enqueue("a").await,
            "commit" => {
                root.read_inbox().await;
                assert!(root.commit(Vec::new()).await);
            }
            "journal" => assert!(child.commit(vec![Write::Journal(records::entry(1))]).await),
            "events" => it.events.publish(&key, vec![text_event("a")]).await.unwrap(),
            "cancel" => it.store.request_cancel(&key).await.unwrap(),
            _ => assert!(root.commit(vec![end()]).await),
        }
        let woken = tokio::time::timeout(Duration::from_secs(60), watch.changed()).await;
        assert!(woken.is_ok(), "it missed a change: {change}");
    }
}

async fn events_come_in_order_from_the_subscription_on(it: Subject) {
    let (root, other) = (it.start("r", "t").await.record.key, it.start("o", "u").await.record.key);
    it.events.publish(&root, vec![text_event("early")]).await.unwrap();
    let mut cursor = it.events.subscribe(&root).await.unwrap();
    it.events.publish(&root, vec![text_event("a"), text_event("b")]).await.unwrap();
    it.events.publish(&other, vec![text_event("another's")]).await.unwrap();
    it.events.publish(&root, vec![text_event("c")]).await.unwrap();

    let events = it.events.events(&root, &mut cursor).await.unwrap();
    assert_eq!(format!("{events:?}"), format!("{:?}", ["a", "b", "c"].map(text_event)));
    assert!(it.events.events(&root, &mut cursor).await.unwrap().is_empty());
}
