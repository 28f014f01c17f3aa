use std::time::{Duration, SystemTime};

use super::{raw, server, until};
use crate::store::redis::Redis;
use crate::store::suite::Subject;
use crate::store::suite::records::{checkpoint, end, roots};
use crate::store::{RunQuery, ThreadSource};

const MOMENT: Duration = Duration::from_millis(20);
pub(super) const DAY: Duration = Duration::from_secs(86_400);

pub(super) async fn with_expiry(expiry: Option<Duration>) -> Subject {
    Subject::on(Redis::new(server("REDIS")).expiry(expiry)).await
}

/// When a key expires, or -1.
pub(super) fn end_of(key: &str) -> i64 {
    raw(("PEXPIRETIME", key))
}

/// The keys without a time to live, apart from those that serve a whole namespace.
pub(super) fn lasting(it: &Subject) -> Vec<String> {
    let keys = it.all_keys().into_iter().filter(|key| end_of(key) == -1);
    let names = keys.map(|key| key.split_once("}:").unwrap().1.to_owned());
    names.filter(|name| !name.ends_with(':') && !name.starts_with("snapshot-users")).collect()
}

/// Gives the thread `t` every kind of key, and two subagents' threads below it.
pub(super) async fn grow_tree(it: &Subject) {
    let root = it.start("root", "t").await.say(&["a"]).await;
    let child = root.child("child").await.say(&["b"]).await;
    let grandchild = child.child("grandchild").await;
    for mut run in [grandchild, child, root] {
        run.enqueue("letter").await;
        run.record.session.read(&it.store.inbox(&run.record.key, 0).await.unwrap()[0]);
        assert!(it.all_keys().iter().all(|key| end_of(key) == -1));
        assert!(run.commit(vec![end(), checkpoint(0, Some(run.thread()))]).await);
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_busy_thread_outlives_its_expiry() {
    let it = with_expiry(Some(MOMENT)).await;
    let mut run = it.start("r", "t").await;
    for _ in 0..10 {
        run = run.say(&["a"]).await;
        tokio::time::sleep(MOMENT * 2).await;
    }
    assert_eq!(it.texts("t").await, ["a"; 10]);
    run.end().await;
    until(async || it.find("t").await.is_none()).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_keys_of_a_thread_expire_together_and_not_under_a_run() {
    let it = with_expiry(Some(DAY)).await;
    grow_tree(&it).await;
    let ends = |thread| {
        let keys = it
            .keys()
            .of_thread(thread)
            .into_iter()
            .filter(|key| !key.contains("holders") && !key.contains("states"));
        <[_; 5]>::try_from(Vec::from_iter(keys.map(|key| end_of(&key)))).unwrap()
    };
    let run = it.start("again", "t").await;
    assert_eq!([ends("t"), ends("child")], [[-1; 5]; 2]);
    run.end().await;
    it.fork("t", 1, "fork", true).await.end().await;
    it.truncate("t", 0).await;
    assert!(it.import("imported", &["a"]).await);

    assert_eq!(lasting(&it), [""; 0]);
    for [hash, others @ ..] in [ends("t"), ends("child")] {
        assert!(others.iter().all(|end| (hash..hash + 5000).contains(end)), "{hash} {others:?}");
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_subagents_thread_does_not_expire_under_a_run_of_its_own() {
    let it = with_expiry(Some(DAY)).await;
    grow_tree(&it).await;
    let direct = it.start("direct", "child").await;
    it.write("t", &["more"]).await;
    assert_eq!(end_of(&it.keys().thread("child")), -1);
    direct.end().await;
    assert_eq!(lasting(&it), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_thread_that_another_owners_subagent_continued_expires_again() {
    let it = with_expiry(Some(DAY)).await;
    grow_tree(&it).await;
    let fork = it.fork("t", 1, "fork", true).await;
    let claim = ThreadSource::Existing { version: it.thread("child").await.version };
    let guest = it.try_start(("guest", Some(&fork)), ("child", 1), claim).await.unwrap().unwrap();
    guest.end().await;
    fork.end().await;
    assert_eq!(lasting(&it), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn what_has_expired_leaves_only_its_checkpoints_to_remove() {
    let it = with_expiry(Some(MOMENT)).await;
    grow_tree(&it).await;
    until(async || it.all_keys().iter().all(|key| end_of(key) == -1)).await;
    assert_eq!(lasting(&it), [""; 0]);
    assert!(it.threads("", 9).await.is_empty() && it.runs(roots()).await.is_empty());
    assert_eq!(it.sweep().await, ["child", "grandchild", "t"]);

    it.inner().next_number(&it.keys()).await.unwrap();
    let keys = it.keys();
    assert_eq!(
        it.all_keys(),
        [keys.counter(), keys.expired(), keys.format(), keys.settings()].into()
    );
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn an_expired_thread_is_remembered_until_it_is_deleted_or_imported() {
    let it = with_expiry(Some(DAY)).await;
    let has_expired = async |id| it.store.has_expired(&it.key(id)).await.unwrap();
    for (id, leaves_index) in [("listed", false), ("unlisted", true), ("imported", true)] {
        it.write(id, &["a"]).await;
        assert!(!has_expired(id).await);
        raw::<()>(("DEL", &it.keys().of_thread(id)));
        if leaves_index {
            it.inner().next_number(&it.keys()).await.unwrap();
            let due = it.store.idle_threads(&it.namespace, SystemTime::now()).await.unwrap();
            assert_eq!(due, [id.into()]);
        }
        assert!(has_expired(id).await && !has_expired("unknown").await);
        if id == "imported" {
            assert!(it.import(id, &["b"]).await);
            it.delete(id).await;
        } else {
            assert!(it.try_delete(&it.key(id), 0).await.unwrap());
        }
        assert!(!has_expired(id).await);
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_truncation_renews_a_threads_last_run_too() {
    let it = with_expiry(Some(DAY)).await;
    it.start("r", "t").await.say(&["a"]).await.end().await;
    raw::<()>(("EXPIRE", it.keys().run("r"), 60));
    it.truncate("t", 0).await;
    assert!(end_of(&it.keys().run("r")) >= end_of(&it.keys().thread("t")));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_id_of_an_expired_run_is_no_longer_its_threads() {
    let it = with_expiry(Some(DAY)).await;
    it.start("r", "old").await.end().await;
    raw::<()>(("PEXPIRE", it.keys().run("r"), 0));
    it.start("r", "new").await;
    assert!(it.runs(RunQuery { thread: Some("old".into()), ..roots() }).await.is_empty());
    it.delete("old").await;
    assert!(!it.run("r").await.unwrap().prompt.is_empty());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn by_default_everything_stays() {
    let it = Subject::redis().await;
    grow_tree(&it).await;
    assert!(it.all_keys().iter().all(|key| end_of(key) == -1));
}
