use std::process::Command;

use zeitlich::Error;
use zeitlich::import::TypeScriptThread;
use zeitlich_tests::{World, builder, server};

use super::{ADAPTERS, read, sample, stored};

fn redis(url: &str, words: &[&str]) {
    let done =
        Command::new("redis-cli").args(["-e", "-c", "-u", url]).args(words).output().unwrap();
    assert!(done.status.success(), "{done:?}");
}

#[tokio::test]
#[ignore = "needs Redis and a Redis cluster"]
async fn both_layouts_are_read_without_a_marker() {
    for url in ["REDIS", "REDIS_CLUSTER"].map(server) {
        let world = World::new();
        let (runtime, key) = (world.client(builder()).await, &world.name);
        for adapter in ADAPTERS {
            let (messages, old) = (stored(adapter), format!("old-{adapter}"));
            for list in [format!("{key}:thread:{adapter}"), format!("thread:{old}:{key}")] {
                let words = ["RPUSH", &list].into_iter().chain(messages.iter().map(String::as_str));
                redis(&url, &words.collect::<Vec<_>>());
            }
            let state = sample(adapter, "state:thread");
            redis(
                &url,
                &["SET", &format!("{key}:state:thread:{adapter}"), state.as_str().unwrap()],
            );

            for (id, state_version) in [(adapter, 1), (&old, 0)] {
                let thread = TypeScriptThread::from_redis(&url, key, id).await.unwrap();
                runtime.import_thread(id, &thread).await.unwrap();
                let thread = runtime.thread(id).await.unwrap();
                assert_eq!(thread.messages, read(&messages).unwrap().messages());
                assert_eq!(thread.state_version, state_version);
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn only_a_marker_tells_an_empty_thread_from_none() {
    let (url, key) = (server("REDIS"), World::new().name);
    for (id, marker) in
        [("a", format!("{key}:meta:thread:a")), ("b", format!("thread:b:{key}:meta"))]
    {
        let missing = TypeScriptThread::from_redis(&url, &key, id).await;
        assert!(
            matches!(missing, Err(Error::Request(it)) if it.message().contains(&format!("{key}:thread:{id}")))
        );
        redis(&url, &["SET", &marker, "1"]);
        assert!(TypeScriptThread::from_redis(&url, &key, id).await.unwrap().messages().is_empty());
    }
}
