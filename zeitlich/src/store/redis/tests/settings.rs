//! The settings that processes share, and the migration from format 1.

use std::time::Duration;

use super::expiry::{DAY, end_of, grow_tree, lasting, with_expiry};
use super::faults::fails;
use super::own_server::OwnServer;
use super::{raw, server};
use crate::store::redis::Redis;
use crate::store::suite::Subject;
use crate::store::suite::records::end;
use crate::types::StoreErrorKind::Configuration;

async fn changing(it: &Subject, expiry: Option<Duration>) -> Subject {
    let options = Redis::new(server("REDIS")).expiry(expiry).change_settings(true);
    Subject::on(options).await.within(&it.namespace)
}

fn expiring(it: &Subject) -> Vec<String> {
    it.all_keys().into_iter().filter(|key| end_of(key) != -1).collect()
}

fn days_left(key: &str) -> i64 {
    (raw::<i64>(("TTL", key)) + 3600) / 86_400
}

/// A namespace as the first release left it, with a tree that has ended and an open run.
async fn of_format_1(days: u32) -> Subject {
    let it = with_expiry(Some(days * DAY)).await;
    grow_tree(&it).await;
    it.start("open", "busy").await;
    raw::<()>(("DEL", it.keys().settings()));
    raw::<()>(("SET", it.keys().format(), 1));
    it
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_process_with_another_expiry_is_refused() {
    let it = with_expiry(Some(30 * DAY)).await;
    let other = Subject::redis().await.within(&it.namespace);
    // To read decides nothing.
    assert!(other.find("t").await.is_none());
    assert!(it.all_keys().is_empty());

    let run = it.start("r", "t").await;
    let says = "the expiry `30days`, and this program has `never`";
    fails(other.try_continue("s", "u").await, Configuration, says);
    fails(other.store.request_cancel(&it.key("r")).await, Configuration, "--change-settings");
    other.within(&crate::util::random::random()).write("t", &["a"]).await;
    run.end().await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_change_of_the_expiry_reaches_all_that_no_run_needs() {
    let it = Subject::redis().await;
    grow_tree(&it).await;
    let open = it.start("open", "busy").await;
    open.child("helper").await.end().await;

    let daily = changing(&it, Some(DAY)).await;
    daily.find("t").await;
    let is_open = |key: &String| ["open", "busy", "helper"].iter().any(|id| key.ends_with(id));
    assert!(lasting(&it).iter().all(is_open), "{:?}", lasting(&it));
    assert!(!expiring(&it).iter().any(is_open), "{:?}", expiring(&it));
    fails(open.try_commit(vec![end()]).await, Configuration, "the expiry `1day`");

    changing(&it, None).await.find("t").await;
    assert_eq!(expiring(&it), [""; 0]);
    fails(daily.store.thread(&it.key("t")).await, Configuration, "the expiry `never`");
    open.end().await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn any_process_finishes_a_change_that_was_cut_short() {
    let it = with_expiry(Some(DAY)).await;
    grow_tree(&it).await;
    raw::<()>(("HSET", it.keys().settings(), "expiry", "none", "unfinished", "change"));
    Subject::redis().await.within(&it.namespace).thread("t").await;
    assert_eq!(expiring(&it), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn what_format_1_stored_expires_only_if_that_is_asked() {
    let migrated = async |stored_days, expiry| {
        let reader = with_expiry(expiry).await;
        let it = reader.within(&of_format_1(stored_days).await.namespace);
        it.thread("t").await;
        assert_eq!(raw::<u32>(("GET", it.keys().format())), 2);
        assert_eq!(end_of(&it.keys().thread("busy")), -1);
        it
    };
    let read = migrated(90, None).await;
    assert_eq!(expiring(&read), [""; 0]);
    // That reader has decided nothing for the workers.
    with_expiry(Some(30 * DAY)).await.within(&read.namespace).write("new", &["a"]).await;
    assert_eq!(days_left(&read.keys().thread("t")), 30);
    for (stored, asked, left) in [(90, 1, 90), (30, 30, 30), (90, 365, 365)] {
        let keys = migrated(stored, Some(asked * DAY)).await.keys();
        for key in [keys.thread("t"), keys.thread("grandchild"), keys.run("child")] {
            assert_eq!(days_left(&key), left, "{key}");
        }
    }
}

#[tokio::test]
#[ignore = "needs redis-server and a Redis cluster"]
async fn opening_migrates_the_namespaces_that_nobody_uses() {
    let (own, prefix) = (OwnServer::new().await, crate::util::random::random());
    let names = Vec::from_iter((0..6).map(|n| format!("ten}}ant *{n}")));
    for url in [own.url(super::own_server::PASSWORD), server("REDIS_CLUSTER")] {
        let options = Redis::new(url).prefix(&prefix);
        let old = Subject::on(options.clone().expiry(Some(90 * DAY))).await;
        let connection = &old.inner().connection;
        for name in &names {
            let it = old.within(name);
            it.write("t", &["a"]).await;
            connection.query::<()>(redis::Cmd::del(it.keys().settings())).await.unwrap();
            connection.query::<()>(redis::Cmd::set(it.keys().format(), 1)).await.unwrap();
        }
        connection.query::<()>(redis::Cmd::del(old.within("").keys().migrated())).await.unwrap();

        Subject::on(options).await;
        for name in &names {
            let life = redis::Cmd::ttl(old.within(name).keys().thread("t"));
            assert_eq!(connection.query::<i64>(life).await.unwrap(), -1, "{name}");
        }
    }
}
