use std::future::ready;

use serde_json::json;

use super::faults::fails;
use super::raw;
use super::tripwire::{interrupt, with_archive_at};
use crate::store::suite::Subject;
use crate::store::suite::records::end;
use crate::store::{ALL, Result, Write};
use crate::types::StoreErrorKind::{Configuration, Corrupt, TooNew, Unavailable};

impl Subject {
    fn fresh(&self) -> Self {
        self.within(&crate::util::random::random())
    }

    async fn archives(&self, thread: &str) -> Vec<u64> {
        self.inner().cold_tier().unwrap().versions(&self.key(thread)).await.unwrap()
    }

    fn is_hot(&self, thread: &str) -> bool {
        raw(("HEXISTS", self.keys().thread(thread), 0))
    }

    fn lose_redis(&self) {
        self.all_keys().into_iter().for_each(|key| raw(("DEL", key)));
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
            assert_eq!((archived, it.is_hot("t")), (point >= 1, point <= 1));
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

    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let cut_off = with_archive_at(&it, &format!("http://{}", closed.local_addr().unwrap())).await;
    fails(cut_off.try_continue("r", "t").await, Unavailable, "s3://threads/suite");

    let without = Subject::redis().await.within(&it.namespace);
    fails(without.try_continue("r", "t").await, Configuration, "no archive");
    fails(without.try_delete(&key, version).await, Configuration, "no archive");
    assert_eq!(it.texts("t").await, ["a"]);

    let cold = it.inner().cold_tier().unwrap();
    for (json, kind, says) in [(r#"{"format":2}"#, TooNew, "upgrade"), ("{", Corrupt, "damaged")] {
        cold.put(&key, version, json.into()).await.unwrap();
        fails(it.try_continue("r", "t").await, kind, says);
    }
    cold.delete(&key, version).await.unwrap();
    fails(it.try_continue("r", "t").await, Corrupt, "is missing");
    it.delete("t").await;
}
