//! The locks of steps: keys that expire.

use std::time::Duration;

use super::RedisStore;
use crate::session::StepId;
use crate::store::{Renewal, Result, RunKey, StepLock, StepLocks};
use crate::types::Event;
use crate::util::time::millis;

impl RedisStore {
    /// False, with nothing written, if the lock is not the caller's.
    async fn expire_lock_in(&self, lock: &StepLock, length: Duration) -> Result<bool> {
        let keys = self.keys(&lock.run.namespace);
        let key = keys.step(&lock.run.id, lock.step);
        let mut batch = self.batch(&keys).repeatable();
        batch.expect(&key, "holder", lock.attempt).add(("PEXPIRE", &key, millis(length)));
        batch.write().await
    }
}

#[async_trait::async_trait]
impl StepLocks for RedisStore {
    async fn lock_step(&self, lock: &StepLock) -> Result<bool> {
        let keys = self.keys(&lock.run.namespace);
        let key = keys.step(&lock.run.id, lock.step);
        let mut batch = self.batch(&keys).repeatable();
        batch.expect_none(&key, "holder").add(("HSET", &key, "holder", lock.attempt));
        batch.add(("PEXPIRE", &key, millis(lock.length)));
        Ok(batch.write().await? || self.expire_lock_in(lock, lock.length).await?)
    }

    async fn renew_lock(&self, lock: &StepLock) -> Result<Renewal> {
        let keys = self.keys(&lock.run.namespace);
        let mut batch = self.batch(&keys);
        batch.add(("HMGET", keys.run(&lock.run.id), "fence", "cancel"));
        let read = batch.read::<((Option<i64>, Option<String>),)>();
        let (is_held, ((fence, cancel),)) =
            tokio::try_join!(self.expire_lock_in(lock, lock.length), read)?;
        Ok(Renewal { is_held, fence, cancel_requested: cancel.is_some() })
    }

    async fn unlock_step(&self, lock: &StepLock) -> Result<()> {
        self.expire_lock_in(lock, Duration::ZERO).await.map(drop)
    }

    async fn lock_holder(&self, run: &RunKey, step: StepId) -> Result<Option<u64>> {
        let keys = self.keys(&run.namespace);
        let read = ("HGET", keys.step(&run.id, step), "holder");
        let (holder,) = self.batch(&keys).add(read).read().await?;
        Ok(holder)
    }

    async fn publish_locked(
        &self,
        lock: &StepLock,
        root: &RunKey,
        events: Vec<Event>,
    ) -> Result<()> {
        let key = self.keys(&root.namespace).step(&lock.run.id, lock.step);
        self.publishing(root, &events)?.expect(&key, "holder", lock.attempt).write().await.map(drop)
    }
}
