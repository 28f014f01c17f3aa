//! What only matters while a run works: who is doing a step, and the recent events.

use std::time::Duration;

use super::RedisStore;
use super::fields::{json, parse};
use crate::session::StepId;
use crate::store::{Result, RunKey};
use crate::types::Event;
use crate::util::time::millis;

/// About how many batches of events are kept, and for how long after the last.
const EVENT_BATCHES: u32 = 1000;
const EVENT_LIFE: Duration = Duration::from_secs(3600);

/// One worker's hold on a step. It keeps a second attempt waiting while the first is alive.
#[derive(Clone, Debug)]
pub(crate) struct StepLease {
    pub(crate) run: RunKey,
    pub(crate) step: StepId,
    pub(crate) holder: u64,
    pub(crate) length: Duration,
}

impl RedisStore {
    /// Takes a lease that is free, or renews one that is the caller's. False if it is another's.
    pub(crate) async fn take_lease(&self, lease: &StepLease) -> Result<bool> {
        let keys = self.keys(&lease.run.namespace);
        let (key, mut batch) = (keys.step(&lease.run.id, lease.step), self.batch(&keys));
        batch.expect_none(&key, "holder").add(("HSET", &key, "holder", lease.holder));
        Ok(batch.add(("PEXPIRE", &key, millis(lease.length))).write().await?
            || self.renew_lease(lease).await?)
    }

    /// False, with nothing written, if the lease has lapsed.
    pub(crate) async fn renew_lease(&self, lease: &StepLease) -> Result<bool> {
        self.set_lease(lease, lease.length).await
    }

    pub(crate) async fn end_lease(&self, lease: &StepLease) -> Result<()> {
        self.set_lease(lease, Duration::ZERO).await.map(drop)
    }

    async fn set_lease(&self, lease: &StepLease, length: Duration) -> Result<bool> {
        let keys = self.keys(&lease.run.namespace);
        let (key, mut batch) = (keys.step(&lease.run.id, lease.step), self.batch(&keys));
        batch
            .expect(&key, "holder", lease.holder)
            .add(("PEXPIRE", &key, millis(length)))
            .write()
            .await
    }

    pub(crate) async fn fence(&self, run: &RunKey) -> Result<Option<i64>> {
        let keys = self.keys(&run.namespace);
        let (fence,) = self.batch(&keys).add(("HGET", keys.run(&run.id), "fence")).read().await?;
        Ok(fence)
    }

    pub(crate) async fn is_cancel_requested(&self, run: &RunKey) -> Result<bool> {
        let keys = self.keys(&run.namespace);
        let (is,) = self.batch(&keys).add(("HEXISTS", keys.run(&run.id), "cancel")).read().await?;
        Ok(is)
    }

    /// Those of a step whose lease has lapsed are dropped.
    pub(crate) async fn publish(
        &self,
        root: &RunKey,
        events: &[Event],
        by: Option<&StepLease>,
    ) -> Result<()> {
        let keys = self.keys(&root.namespace);
        let (key, mut batch) = (keys.events(&root.id), self.batch(&keys));
        if let Some(lease) = by {
            batch.expect(&keys.step(&lease.run.id, lease.step), "holder", lease.holder);
        }
        batch.add(("XADD", &key, ("MAXLEN", "~", EVENT_BATCHES), "*", "events", json(&events)?));
        batch.add(("PEXPIRE", &key, millis(EVENT_LIFE))).write().await.map(drop)
    }

    /// The cursor behind all events so far.
    pub(crate) async fn end_of_events(&self, root: &RunKey) -> Result<String> {
        let keys = self.keys(&root.namespace);
        let last = ("XREVRANGE", keys.events(&root.id), "+", "-", "COUNT", 1);
        let (mut entries,): (Entries,) = self.batch(&keys).add(last).read().await?;
        Ok(entries.pop().map_or_else(|| "0".to_owned(), |Entry(id, _)| id))
    }

    /// The events after `cursor`, which is moved past them.
    pub(crate) async fn events(&self, root: &RunKey, cursor: &mut String) -> Result<Vec<Event>> {
        let keys = self.keys(&root.namespace);
        let range = ("XRANGE", keys.events(&root.id), format!("({cursor}"), "+");
        let (entries,): (Entries,) = self.batch(&keys).add(range).read().await?;
        let mut events = Vec::new();
        for Entry(id, batch) in entries {
            *cursor = id;
            events.extend(Event::known(&parse::<Vec<_>>(&batch)?));
        }
        Ok(events)
    }
}

type Entries = Vec<Entry>;

/// The id of a stream's entry, and its one value.
struct Entry(String, String);

impl redis::FromRedisValue for Entry {
    fn from_redis_value(value: redis::Value) -> std::result::Result<Self, redis::ParsingError> {
        let (id, (_, batch)): (String, (String, String)) = redis::from_redis_value(value)?;
        Ok(Self(id, batch))
    }
}
