//! What only the store in Redis does.

#[cfg(feature = "s3")]
mod cold;
mod expiry;
mod faults;
mod own_server;
#[cfg(feature = "s3")]
mod recovery;
mod servers;
mod settings;
#[cfg(feature = "s3")]
mod tripwire;

use std::collections::BTreeSet;
use std::time::Duration;

use redis::{FromRedisValue, ToRedisArgs};

use super::{Keys, RedisStore};
use crate::store::suite::Subject;
use crate::store::suite::servers::server;

fn ask<T: FromRedisValue>(url: &str, command: impl ToRedisArgs) -> redis::RedisResult<T> {
    redis::Cmd::new().arg(command).query(&mut redis::Client::open(url)?.get_connection()?)
}

/// Runs a command on the shared server, past the store.
fn raw<T: FromRedisValue>(command: impl ToRedisArgs) -> T {
    ask(&server("REDIS"), command).unwrap()
}

async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect("it never happened");
}

impl Subject {
    fn inner(&self) -> &RedisStore {
        self.redis.as_ref().unwrap()
    }

    fn keys(&self) -> Keys {
        self.inner().keys(&self.namespace)
    }

    /// Every key of the namespace on the shared server.
    fn all_keys(&self) -> BTreeSet<String> {
        raw(("KEYS", format!("{{zeitlich:{}}}:*", self.namespace)))
    }
}

#[tokio::test]
#[ignore = "needs a Redis cluster"]
async fn namespaces_spread_over_a_cluster_and_each_stays_on_one_node() {
    let (it, mut used) = (Subject::cluster().await, BTreeSet::new());
    let nodes: String = ask(&server("REDIS_CLUSTER"), ("CLUSTER", "NODES")).unwrap();
    let nodes: Vec<_> = nodes.lines().map(|line| line.split([' ', '@']).nth(1).unwrap()).collect();
    let thread = it.namespace.to_string();
    for namespace in (0..12).map(|n| format!("spread-{n}")) {
        it.within(&namespace).write(&thread, &["a"]).await;
        let holders = nodes.iter().filter(|node| {
            let keys = ("KEYS", format!("{{zeitlich:{namespace}}}:*"));
            !ask::<Vec<String>>(&format!("redis://{node}"), keys).unwrap().is_empty()
        });
        let [holder] = holders.collect::<Vec<_>>()[..] else { panic!("{namespace} is split") };
        used.insert(holder);
    }
    assert_eq!(used.len(), 3);
}
