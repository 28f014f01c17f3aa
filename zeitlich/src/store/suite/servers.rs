//! The stores on the servers of `tests/tools/with-servers.sh`.

use std::sync::Arc;

use super::Subject;
#[cfg(feature = "postgres")]
use crate::store::postgres::{EngineKind, LeaseSettings, Postgres, PostgresStore};
#[cfg(feature = "redis")]
use crate::store::redis::{Redis, RedisStore};

pub(crate) fn server(name: &str) -> String {
    let variable = format!("ZEITLICH_TEST_{name}");
    std::env::var(&variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run under tests/tools/with-servers.sh"))
}

#[cfg(feature = "s3")]
pub(crate) fn archive_at(endpoint: &str) -> crate::store::redis::Archive {
    crate::store::redis::Archive::new("s3://threads/suite")
        .setting("AWS_ENDPOINT_URL", endpoint)
        .setting("AWS_ALLOW_HTTP", "true")
        .setting("AWS_ACCESS_KEY_ID", "test")
        .setting("AWS_SECRET_ACCESS_KEY", "test")
}

#[cfg(feature = "postgres")]
pub(crate) async fn open_postgres(options: &Postgres) -> Arc<PostgresStore> {
    let lease =
        LeaseSettings { length: std::time::Duration::from_secs(30), machine: "here".to_owned() };
    Arc::new(PostgresStore::open(options, EngineKind::Embedded, Some(lease)).await.unwrap())
}

#[cfg(feature = "postgres")]
impl Subject {
    /// In a schema of its own.
    pub(crate) async fn postgres(name: &str) -> Self {
        let options =
            Postgres::new(server(name)).schema(format!("s{}", crate::util::random::random()));
        let store = open_postgres(&options).await;
        Self { postgres: Some((options, Arc::clone(&store))), ..Self::new(store) }
    }
}

#[cfg(feature = "redis")]
impl Subject {
    pub(crate) fn of_redis(store: RedisStore) -> Self {
        let store = Arc::new(store);
        Self { redis: Some(Arc::clone(&store)), ..Self::new(store) }
    }

    pub(crate) async fn on(options: Redis) -> Self {
        Self::of_redis(RedisStore::open(options).await.unwrap())
    }

    pub(crate) async fn redis() -> Self {
        Self::on(Redis::new(server("REDIS"))).await
    }

    pub(crate) async fn cluster() -> Self {
        Self::on(Redis::new(server("REDIS_CLUSTER"))).await
    }

    #[cfg(feature = "s3")]
    pub(crate) async fn archived() -> Self {
        Self::on(Redis::new(server("REDIS")).archive(archive_at(&server("S3")))).await
    }
}
