//! A Redis that is older than its archive, has lost it all, or is not the archive's.

use std::time::{Duration, SystemTime};

use serde_json::json;

use super::expiry::{DAY, end_of};
use super::faults::fails;
use super::own_server::OwnServer;
use super::{raw, server};
use crate::store::redis::{Archive, Redis};
use crate::store::suite::Subject;
use crate::store::suite::records::{checkpoint, end, roots};
use crate::store::suite::servers::archive_at;
use crate::store::{RunQuery, Write};
use crate::types::StoreErrorKind::Configuration;
use crate::types::state_history::StateChange;

type Backup = Vec<(String, Vec<u8>)>;

impl Subject {
    fn back_up(&self) -> Backup {
        self.all_keys().into_iter().map(|key| (key.clone(), raw(("DUMP", key)))).collect()
    }

    fn go_back(&self, backup: Backup) {
        self.all_keys().into_iter().for_each(|key| raw(("DEL", key)));
        backup.into_iter().for_each(|(key, dump)| raw(("RESTORE", key, 0, dump)));
    }

    async fn runs_on(&self, thread: &str) -> Vec<String> {
        self.runs(RunQuery { thread: Some(thread.into()), ..roots() }).await
    }

    async fn idle_since(&self, since: SystemTime) -> Vec<String> {
        let idle = self.store.idle_threads(&self.namespace, since).await.unwrap();
        idle.iter().map(ToString::to_string).collect()
    }
}

fn archive() -> Archive {
    archive_at(&server("S3"))
}

fn soon() -> SystemTime {
    SystemTime::now() + Duration::from_secs(60)
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_thread_goes_on_from_an_archive_that_is_newer_than_redis() {
    let shared = Subject::archived().await;
    for (was_archived, reads_first) in [(true, true), (true, false), (false, false)] {
        let it = shared.within(&crate::util::random::random());
        let first = it.start("first", "t").await.say(&["a"]).await;
        let state = Write::State(json!(1).into());
        assert!(first.commit(vec![state, checkpoint(1, Some("old files")), end()]).await);
        if was_archived {
            it.archive("t").await.unwrap();
        }
        let backup = it.back_up();
        let second = it.start("second", "t").await.say(&["b"]).await;
        let change = StateChange::none(2);
        let writes = vec![Write::State(json!(2).into()), Write::StateChange(change.clone())];
        assert!(second.commit(writes).await);
        second.end().await;

        it.go_back(backup);
        if reads_first {
            assert_eq!(it.texts("t").await, ["a", "b"]);
        } else {
            // The start was planned on the old thread, and so has to be planned again.
            assert!(it.try_continue("third", "t").await.unwrap().is_none());
        }
        it.start("third", "t").await.say(&["c"]).await.end().await;
        assert_eq!(it.texts("t").await, ["a", "b", "c"]);
        assert_eq!(
            (it.thread("t").await.state, it.checkpoint("t", 2).await),
            (Some(json!(2)), None)
        );
        assert_eq!(it.store.state_history(&it.key("t")).await.unwrap().changes, [change]);
        assert_eq!(it.runs_on("t").await, ["third", "second", "first"]);
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_run_that_comes_back_from_its_middle_replaces_no_archive() {
    let shared = Subject::archived().await;
    for later in [&[][..], &["c"]] {
        let it = shared.within(&crate::util::random::random());
        let mut run = it.start("r", "t").await.say(&["a"]).await;
        let (backup, then) = (it.back_up(), run.record.clone());
        run = run.say(&["b"]).await;
        run.end().await;
        if !later.is_empty() {
            it.write("t", later).await;
        }

        it.go_back(backup);
        run.record = then;
        run.end().await;
        assert_eq!(it.texts("t").await, [&["a", "b"][..], later].concat());
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_thread_keeps_its_last_run() {
    let it = Subject::on(Redis::new(server("REDIS")).expiry(Some(DAY)).archive(archive())).await;
    it.start("first", "t").await.end().await;
    it.start("last", "t").await.end().await;
    it.start("taken", "u").await.end().await;
    assert!(end_of(&it.keys().run("first")) > 0);
    assert_eq!(end_of(&it.keys().run("last")), -1);

    it.lose_redis();
    assert_eq!(it.runs_on("t").await, ["last"]);
    assert_eq!(it.run("last").await.unwrap().text, "answer");
    it.start("taken", "other").await;
    assert!(it.runs_on("u").await[0].starts_with("taken-"));
}

#[tokio::test]
#[ignore = "needs redis-server, Redis and S3"]
async fn an_archive_belongs_to_one_store_until_another_takes_it_over() {
    let (first, server) = (Subject::archived().await, OwnServer::new().await);
    let second = async |archive| {
        Subject::on(server.options().archive(archive)).await.within(&first.namespace)
    };
    first.write("t", &["a"]).await;

    let refused = second(archive()).await;
    fails(refused.try_continue("r", "t").await, Configuration, "belongs to another Redis");
    let new = refused.try_start(("r", None), ("new", 0), crate::store::suite::records::NEW);
    fails(new.await, Configuration, "--take-over-archive");
    fails(refused.store.idle_threads(&first.namespace, soon()).await, Configuration, "belongs");
    assert_eq!(first.texts("t").await, ["a"]);

    assert_eq!(second(archive().take_over(true)).await.texts("t").await, ["a"]);
    refused.write("t", &["b"]).await;
    let version = first.thread("t").await.version;
    fails(first.try_delete(&first.key("t"), version).await, Configuration, "belongs");
    assert_eq!(refused.texts("t").await, ["a", "b"]);
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn the_archive_changes_only_to_a_place_that_has_the_threads() {
    let it = Subject::archived().await;
    it.write("t", &["a"]).await;
    let changing = Redis::new(server("REDIS")).change_settings(true);
    let elsewhere = Archive { url: "s3://threads/elsewhere".into(), ..archive() };
    let without = Subject::on(changing.clone()).await.within(&it.namespace);
    let moved = Subject::on(changing.archive(elsewhere)).await.within(&it.namespace);
    fails(without.store.thread(&it.key("t")).await, Configuration, "no archive");
    fails(moved.store.thread(&it.key("t")).await, Configuration, "lacks the thread `t`");

    let [from, to] = [&it, &moved].map(|it| it.inner().any_cold_tier().unwrap());
    let (folder, version) = (from.folder(&it.key("t")), it.thread("t").await.version);
    to.put(&folder, version, from.get(&folder, version).await.unwrap().unwrap()).await.unwrap();
    assert_eq!(moved.texts("t").await, ["a"]);
    fails(it.store.thread(&it.key("t")).await, Configuration, "s3://threads/elsewhere");
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn pruning_finds_what_only_the_archive_has() {
    let it = Subject::archived().await;
    let cold = it.inner().any_cold_tier().unwrap();
    it.write("plain", &["a"]).await;
    it.write("hashed name", &["a"]).await;
    // Its owner's first run has not ended, so nothing will lead to it.
    it.start("open", "owner").await.child("orphan").await.end().await;
    let of_first_release = json!({"format": 1, "owner": null, "children": [], "state": null,
        "state_version": 0, "left": "nothing", "messages": []});
    cold.put(&cold.folder(&it.key("no id")), 1, of_first_release.to_string().into()).await.unwrap();
    let before = SystemTime::now() - DAY;
    let between = SystemTime::now();
    tokio::time::sleep(Duration::from_millis(5)).await;
    it.write("young", &["a"]).await;

    it.lose_redis();
    assert_eq!(it.idle_since(before).await, [""; 0]);
    it.store.delete_unlisted(&it.namespace, before).await.unwrap();
    assert_eq!(cold.list(&it.namespace).await.unwrap().len(), 5);

    assert_eq!(it.idle_since(between).await, ["hashed name", "plain"]);
    it.store.delete_unlisted(&it.namespace, soon()).await.unwrap();
    assert_eq!(cold.list(&it.namespace).await.unwrap().len(), 3);
    assert!(it.archives("orphan").await.is_empty() && it.archives("no id").await.is_empty());
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_thread_is_as_young_as_its_newest_archive() {
    let it = Subject::archived().await;
    it.write("t", &["a"]).await;
    let (backup, between) = (it.back_up(), SystemTime::now());
    tokio::time::sleep(Duration::from_millis(5)).await;
    it.write("t", &["b"]).await;
    it.go_back(backup);
    assert_eq!(it.idle_since(between).await, [""; 0]);
    assert_eq!(it.idle_since(soon()).await, ["t"]);
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn pruning_after_a_loss_keeps_all_that_a_staying_thread_leads_to() {
    let it = Subject::archived().await;
    let root = it.start("r", "t").await;
    let child = root.child("child").await;
    child.child("grandchild").await.say(&["deep"]).await.end().await;
    child.end().await;
    root.end().await;

    it.lose_redis();
    assert_eq!(it.idle_since(soon()).await, ["t"]);
    it.store.delete_unlisted(&it.namespace, soon()).await.unwrap();
    assert_eq!(it.texts("grandchild").await, ["deep"]);
    let refs = it.store.refs(&it.key("child")).await.unwrap().unwrap();
    assert_eq!(refs.holders, ["t".into()].into());
}
