use std::future::ready;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::faults::fails;
use super::tripwire::interrupt;
use super::{RedisStore, raw, server};
use crate::store::redis::{Archive, Redis};
use crate::store::suite::Subject;
use crate::store::suite::records::end;
use crate::store::suite::servers::archive_at;
use crate::store::{ALL, Result, Write};
use crate::types::StoreErrorKind::{Configuration, Corrupt, TooNew, Unavailable};

impl Subject {
    fn fresh(&self) -> Self {
        self.within(&crate::util::random::random())
    }

    pub(super) async fn archives(&self, thread: &str) -> Vec<u64> {
        let cold = self.inner().any_cold_tier().unwrap();
        let versions = cold.versions(&cold.folder(&self.key(thread))).await.unwrap();
        versions.iter().map(|version| version.number).collect()
    }

    fn is_hot(&self, thread: &str) -> bool {
        raw(("HEXISTS", self.keys().thread(thread), 0))
    }

    /// The settings stay, so that the archive is still this store's.
    pub(super) fn lose_redis(&self) {
        let mut keys = self.all_keys();
        keys.remove(&self.keys().settings());
        keys.into_iter().for_each(|key| raw(("DEL", key)));
    }
}

/// What a process can be doing with the thread `t`, which holds `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Archive,
    Restore,
    /// Reads it after Redis has lost it.
    Recover,
    Truncate,
    Delete,
}

impl Work {
    const ALL: [Self; 5] =
        [Self::Archive, Self::Restore, Self::Recover, Self::Truncate, Self::Delete];

    async fn prepare(self, it: &Subject) {
        it.write("t", &["a"]).await;
        assert!(it.start("r", "t").await.say(&["b"]).await.commit(vec![end()]).await);
        if self != Self::Archive {
            it.archive("t").await.unwrap();
        }
        if self == Self::Recover {
            it.lose_redis();
        }
    }

    async fn run(self, it: &Subject) -> Result<()> {
        let key = it.key("t");
        let Some(thread) = it.store.thread(&key).await? else { return Ok(()) };
        match self {
            Self::Archive => it.archive("t").await,
            Self::Recover => it.store.messages(&key, ALL).await.map(drop),
            Self::Truncate => it.store.truncate(&key, thread.version, 2).await.map(drop),
            Self::Delete => it.try_delete(&key, thread.version).await.map(drop),
            Self::Restore => match it.try_continue(&crate::util::random::random(), "t").await? {
                Some(run) => run.try_commit(vec![end()]).await.map(drop),
                None => Ok(()),
            },
        }
    }

    /// Calls `check` with a prepared thread and each point, until it finds none. Returns how many.
    async fn at_each_point(self, check: impl AsyncFn(&Subject, usize) -> Option<()>) -> usize {
        let (shared, mut point) = (Subject::archived().await, 0);
        loop {
            let it = shared.fresh();
            self.prepare(&it).await;
            println!("{self:?} at {point}");
            if Box::pin(check(&it, point)).await.is_none() {
                assert!(point >= 2, "{self:?} made no request");
                return point;
            }
            point += 1;
        }
    }
}

/// Also after Redis has lost everything.
async fn assert_holds(it: &Subject, texts: &[&str]) {
    assert_eq!(it.texts("t").await, texts);
    it.archive("t").await.unwrap();
    assert_eq!(it.archives("t").await.len(), usize::from(!texts.is_empty()));
    it.lose_redis();
    assert_eq!(it.texts("t").await, texts);
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn messages_leave_redis_only_once_they_are_archived() {
    let check = async |it: &Subject, point| {
        let look = async {
            let archived = it.archives("t").await.contains(&it.thread("t").await.version);
            assert_eq!((archived, it.is_hot("t")), (point >= 3, point <= 3));
        };
        interrupt(it, (point, false), async |it| it.archive("t").await.unwrap(), look).await
    };
    assert_eq!(Work::Archive.at_each_point(check).await, 6);
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_failure_at_any_request_loses_nothing() {
    for work in Work::ALL {
        let check = async |it: &Subject, point| {
            let done =
                interrupt(it, (point, true), async |it| work.run(it).await, ready(())).await?;
            fails(done, Unavailable, "tripped");
            assert_holds(it, if work == Work::Delete { &[] } else { &["a", "b"] }).await;
            Some(())
        };
        work.at_each_point(check).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_whole_run_at_any_request_neither_loses_nor_doubles_a_message() {
    for work in Work::ALL {
        let check = async |it: &Subject, point| {
            let work_on = async |it: &Subject| work.run(it).await.unwrap();
            interrupt(it, (point, false), work_on, it.write("t", &["c"])).await?;
            assert_holds(it, if work == Work::Delete { &["c"] } else { &["a", "b", "c"] }).await;
            Some(())
        };
        work.at_each_point(check).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn the_same_work_twice_at_once_does_no_harm() {
    for work in Work::ALL {
        let check = async |it: &Subject, point| {
            let work_on = async |it: &Subject| work.run(it).await.unwrap();
            interrupt(it, (point, false), work_on, work_on(it)).await?;
            assert_holds(it, if work == Work::Delete { &[] } else { &["a", "b"] }).await;
            Some(())
        };
        work.at_each_point(check).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_delete_at_any_request_is_final() {
    for (work, fails) in [(Work::Archive, true), (Work::Archive, false), (Work::Recover, false)] {
        let check = async |it: &Subject, point| {
            let work_on = async |it: &Subject| work.run(it).await;
            let done = interrupt(it, (point, fails), work_on, it.delete("t")).await?;
            assert_eq!(done.is_err(), fails);
            assert!(fails || it.archives("t").await.is_empty());
            assert!(it.find("t").await.is_none());
            assert_holds(it, &[]).await;
            Some(())
        };
        work.at_each_point(check).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_slow_archiver_leaves_the_only_archive_alone() {
    let check = async |it: &Subject, point| {
        let overtake = async {
            it.archive("t").await.unwrap();
            it.start("open", "t").await;
        };
        interrupt(it, (point, false), async |it| it.archive("t").await.unwrap(), overtake).await?;
        it.lose_redis();
        assert_eq!(it.texts("t").await, ["a", "b"]);
        Some(())
    };
    Work::Archive.at_each_point(check).await;
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_family_that_redis_has_lost_comes_back_and_is_deleted_whole() {
    let it = Subject::archived().await;
    let root = it.start("r", "t").await.say(&["a"]).await;
    assert!(root.commit(vec![Write::State(json!(7).into())]).await);
    let child = root.child("child").await.say(&["b"]).await;
    child.child("grandchild").await.say(&["c"]).await.end().await;
    child.end().await;
    root.end().await;
    let before = format!("{:?}", it.thread("t").await);

    it.lose_redis();
    assert!(!it.import("t", &["other"]).await);
    assert_eq!(format!("{:?}", it.thread("t").await), before);
    it.write("t", &["more"]).await;
    assert_eq!(it.texts("t").await, ["a", "more"]);
    assert_eq!(it.threads("", 9).await, ["t"]);

    it.delete("t").await;
    for thread in ["t", "child", "grandchild"] {
        assert!(it.archives(thread).await.is_empty(), "{thread}");
    }
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn an_import_counts_even_if_its_archive_fails() {
    let it = Subject::archived().await;
    it.write("other", &[]).await;
    let import = async |it: &Subject| it.import("t", &["a"]).await;
    assert_eq!(interrupt(&it, (2, true), import, ready(())).await, Some(true));
    assert!(it.is_hot("t"));
    assert_holds(&it, &["a"]).await;
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn an_archive_that_cannot_be_used_is_reported() {
    let it = Subject::archived().await;
    it.write("t", &["a"]).await;
    let (key, version) = (it.key("t"), it.thread("t").await.version);

    let without = Subject::redis().await.within(&it.namespace);
    fails(without.try_continue("r", "t").await, Configuration, "the archive `s3://threads/suite`");
    // As after a migration, when no archive is stored yet.
    raw::<()>(("HDEL", it.keys().settings(), "archive"));
    fails(without.try_continue("r", "u").await, Configuration, "no archive");
    fails(without.try_delete(&key, version).await, Configuration, "no archive");
    assert_eq!(it.texts("t").await, ["a"]);

    let cold = it.inner().any_cold_tier().unwrap();
    let folder = cold.folder(&key);
    for (json, kind, says) in [(r#"{"format":2}"#, TooNew, "upgrade"), ("{", Corrupt, "damaged")] {
        cold.put(&folder, version, json.into()).await.unwrap();
        fails(it.try_continue("r", "t").await, kind, says);
    }
    cold.delete(&folder, version).await.unwrap();
    fails(it.try_continue("r", "t").await, Corrupt, "is missing");
    it.delete("t").await;
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn a_thread_that_could_not_be_archived_goes_on_while_the_archive_is_away() {
    let it = Subject::archived().await;
    assert!(it.start("r", "t").await.say(&["a"]).await.commit(vec![end()]).await);
    let go_on = async |it: &Subject| it.try_continue("s", "t").await.unwrap().is_some();
    assert_eq!(interrupt(&it, (0, true), go_on, ready(())).await, Some(true));
}

#[tokio::test]
#[ignore = "needs Redis and S3"]
async fn an_archive_is_checked_at_open() {
    let open = async |archive| RedisStore::open(Redis::new(server("REDIS")).archive(archive)).await;
    let at = archive_at(&server("S3"));
    let wrong_key = at.clone().setting("AWS_SECRET_ACCESS_KEY", "wrong");
    fails(open(wrong_key).await, Configuration, "403 Forbidden, SignatureDoesNotMatch");
    fails(
        open(Archive { url: "s3://absent/threads".into(), ..at }).await,
        Configuration,
        "no bucket",
    );

    for (status, kind, says) in [
        (301, Configuration, "set AWS_REGION to eu-west-1"),
        (400, Configuration, "400"),
        (401, Configuration, "refuses the credentials"),
        (503, Unavailable, "check that it is reachable"),
    ] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let headers =
                    "x-amz-bucket-region: eu-west-1\r\nconnection: close\r\ncontent-length: 0";
                assert!(client.read(&mut [0; 8192]).await.unwrap() > 0);
                let response = format!("HTTP/1.1 {status} No\r\n{headers}\r\n\r\n");
                client.write_all(response.as_bytes()).await.unwrap();
            }
        });
        fails(open(archive_at(&endpoint)).await, kind, says);
    }
}
