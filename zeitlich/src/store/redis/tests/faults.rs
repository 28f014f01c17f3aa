use super::own_server::{OwnServer, PASSWORD};
use super::{RedisStore, ask, raw};
use crate::store::redis::Redis;
use crate::store::suite::Subject;
use crate::store::suite::records::{NEW, end, message, roots};
use crate::store::{ALL, Result};
use crate::types::StoreErrorKind::{Configuration, Corrupt, Full, TooNew, Unavailable};
use crate::types::{StoreError, StoreErrorKind};

#[track_caller]
pub(super) fn fails<T>(result: Result<T>, kind: StoreErrorKind, says: &str) -> StoreError {
    let error = result.err().expect("it did not fail");
    assert!(error.kind() == kind && error.to_string().contains(says), "{error:?}");
    error
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_newer_format_is_neither_read_nor_written() {
    let it = Subject::redis().await;
    let run = it.start("r", "t").await;
    assert_eq!(raw::<u32>(("GETSET", it.keys().format(), 3)), 2);
    let before = it.all_keys();
    fails(it.store.thread(&it.key("t")).await, TooNew, "upgrade");
    fails(it.store.runs(&it.namespace, roots()).await, TooNew, "upgrade");
    fails(it.try_start(("s", None), ("u", 0), NEW).await, TooNew, "upgrade");
    fails(run.try_commit(vec![end()]).await, TooNew, "upgrade");
    assert_eq!(it.all_keys(), before);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn damaged_data_is_reported() {
    let shared = Subject::redis().await;
    let thread = ["0", "version", "length", "state", "left", ""].map(|field| ("thread:t", field));
    let run = ["session", "input", "prompt", "fence", ""].map(|field| ("run:r", field));
    let places = thread.into_iter().chain(run).chain([("format:", ""), ("threads:", "")]);
    for (key, field) in places {
        for garbage in [&b"{"[..], b"\xff"] {
            let it = shared.within(&crate::util::random::random());
            it.start("r", "t").await.say(&["a"]).await;
            let key = format!("{{zeitlich:{}}}:{key}", it.namespace);
            match field {
                "" => raw::<()>(("SET", key, garbage)),
                _ => raw::<()>(("HSET", key, field, garbage)),
            }
            let read = async {
                it.store.thread(&it.key("t")).await?;
                it.store.messages(&it.key("t"), ALL).await?;
                it.store.threads(&it.namespace, "", 9).await?;
                it.store.run(&it.key("r")).await
            };
            fails(read.await, Corrupt, "damaged");
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_newer_session_that_cannot_be_read_is_not_called_damaged() {
    let it = Subject::redis().await;
    it.start("r", "t").await;
    let key = format!("{{zeitlich:{}}}:run:r", it.namespace);
    raw::<()>(("HSET", key, "session", r#"{"plan": {"version": 1000}, "pending": "unknown"}"#));
    fails(it.store.run(&it.key("r")).await, TooNew, "upgrade");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_full_server_writes_nothing_and_still_reads_and_deletes() {
    let server = OwnServer::new().await;
    let limit = |bytes| ask::<()>(&server.url(PASSWORD), ("CONFIG", "SET", "maxmemory", bytes));
    let it = Subject::on(Redis::new(server.url(PASSWORD))).await;
    it.write("old", &["a"]).await;
    let run = it.start("r", "t").await.say(&["a"]).await;

    limit(1).unwrap();
    fails(run.try_commit(vec![message(1, "b"), end()]).await, Full, "no room");
    fails(it.try_continue("s", "u").await, Full, "no room");
    assert_eq!(it.texts("t").await, ["a"]);
    it.delete("old").await;

    limit(0).unwrap();
    run.say(&["c"]).await.end().await;
    assert_eq!(it.texts("t").await, ["a", "c"]);
    assert_eq!(it.threads("", 9).await, ["t"]);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_killed_server_is_reported_and_used_again_when_it_is_back() {
    let mut server = OwnServer::new().await;
    let options = Redis::new(server.url(PASSWORD));
    let it = Subject::on(options.clone()).await;
    let run = it.start("r", "t").await.say(&["a"]).await;

    server.kill();
    let address = format!("127.0.0.1:{}", server.port);
    let lost = fails(run.try_commit(vec![end()]).await, Unavailable, &address);
    let absent = fails(RedisStore::open(options).await, Unavailable, &address);
    assert!(!format!("{lost:?}{absent:?}").contains(PASSWORD));

    server.start().await;
    run.say(&["b"]).await.end().await;
    assert_eq!(it.texts("t").await, ["a", "b"]);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_wrong_password_is_named_and_never_shown() {
    let server = OwnServer::new().await;
    let wrong = server.url("wrong-9e2b");
    let urls = [
        (wrong.clone(), "password"),
        (wrong.replace("//:", "//somebody:"), "password"),
        (wrong.replace(":wrong-9e2b@", ""), "password"),
        (wrong.replace("redis:", "http:"), "not valid"),
        (format!("{wrong}/first"), "not valid"),
    ];
    for (url, says) in urls {
        let options = Redis::new(url);
        let error = fails(RedisStore::open(options.clone()).await, Configuration, says);
        assert!(!format!("{error:?}{options:?}").contains("9e2b"));
    }
}
