//! The workflows that Temporal was asked to delete.

use std::time::{Duration, SystemTime};

use super::RedisStore;
use crate::store::{DeletedWorkflows, Result};
use crate::util::time::{millis, timestamp};

const REMEMBERED: Duration = Duration::from_secs(86_400);

#[async_trait::async_trait]
impl DeletedWorkflows for RedisStore {
    async fn note_deleted(&self, namespace: &str, executions: &[String]) -> Result<()> {
        let (keys, now) = (self.keys(namespace), timestamp(SystemTime::now()));
        let (key, mut batch) = (keys.deleted_workflows(), self.batch(&keys).repeatable());
        batch.add(("ZREMRANGEBYSCORE", &key, "-inf", now - millis(REMEMBERED)));
        for execution in executions {
            batch.add(("ZADD", &key, now, execution));
        }
        batch.add(("PEXPIRE", &key, millis(REMEMBERED))).write().await.map(drop)
    }

    async fn is_deleted(&self, namespace: &str, execution: &str) -> Result<bool> {
        let keys = self.keys(namespace);
        let read = ("ZSCORE", keys.deleted_workflows(), execution);
        let (at,): (Option<i64>,) = self.batch(&keys).add(read).read().await?;
        Ok(at.is_some())
    }
}
