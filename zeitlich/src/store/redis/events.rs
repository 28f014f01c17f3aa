//! The recent events of a root, and the stamps by which its followers are woken.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use futures_util::future::try_join_all;

use super::fields::{json, parse};
use super::{Batch, RedisStore};
use crate::store::{EventCursor, EventLog, Poller, Result, RunKey, Stamps};
use crate::types::Event;
use crate::util::time::millis;

/// About how many batches of events are kept, and for how long after the last.
const EVENT_BATCHES: u32 = 1000;
const EVENT_LIFE: Duration = Duration::from_secs(3600);
/// How many runs one request stamps.
const STAMP_PAGE: usize = 200;

impl RedisStore {
    /// The batch that publishes events.
    pub(super) fn publishing(&self, root: &RunKey, events: &[Event]) -> Result<Batch<'_>> {
        let keys = self.keys(&root.namespace);
        let (stream, run) = (keys.events(&root.id), keys.run(&root.id));
        let mut batch = self.batch(&keys);
        batch.add(("XADD", &stream, ("MAXLEN", "~", EVENT_BATCHES), "*", "events", json(&events)?));
        batch.add(("PEXPIRE", &stream, millis(EVENT_LIFE)));
        batch.add_if((&run, "open", "1"), ("HINCRBY", &run, "published", 1));
        Ok(batch)
    }

    /// `roots` are of one namespace.
    async fn stamp_page(&self, roots: &[RunKey]) -> Result<Vec<u64>> {
        let Some(first) = roots.first() else { return Ok(Vec::new()) };
        let keys = self.keys(&first.namespace);
        let mut batch = self.batch(&keys);
        for root in roots {
            batch.add((
                "HMGET",
                keys.run(&root.id),
                &["fence", "commit", "posted", "cancel", "published"],
            ));
            batch.add(("LLEN", keys.journal(&root.id)));
        }
        let replies: Vec<redis::Value> = batch.read().await?;
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Ok(replies.chunks(2).map(|marks| hasher.hash_one(format!("{marks:?}"))).collect())
    }
}

#[async_trait::async_trait]
impl EventLog for RedisStore {
    async fn subscribe(&self, root: &RunKey) -> Result<EventCursor> {
        let keys = self.keys(&root.namespace);
        let last = ("XREVRANGE", keys.events(&root.id), "+", "-", "COUNT", 1);
        let (mut entries,): (Vec<StreamEntry>,) = self.batch(&keys).add(last).read().await?;
        Ok(EventCursor(entries.pop().map_or_else(|| "0".to_owned(), |StreamEntry(id, _)| id)))
    }

    async fn publish(&self, root: &RunKey, events: Vec<Event>) -> Result<()> {
        self.publishing(root, &events)?.write().await.map(drop)
    }

    async fn events(
        &self,
        root: &RunKey,
        EventCursor(cursor): &mut EventCursor,
    ) -> Result<Vec<Event>> {
        let keys = self.keys(&root.namespace);
        let range = ("XRANGE", keys.events(&root.id), format!("({cursor}"), "+");
        let (entries,): (Vec<StreamEntry>,) = self.batch(&keys).add(range).read().await?;
        let mut events = Vec::new();
        for StreamEntry(id, batch) in entries {
            *cursor = id;
            events.extend(Event::known(&parse::<Vec<_>>(&batch)?));
        }
        Ok(events)
    }
}

#[async_trait::async_trait]
impl Stamps for RedisStore {
    fn poller(&self) -> &Poller {
        &self.poller
    }

    async fn stamps(&self, roots: &[RunKey]) -> Result<Vec<u64>> {
        let mut pages = Vec::new();
        for namespace in roots.chunk_by(|a, b| a.namespace == b.namespace) {
            pages.extend(namespace.chunks(STAMP_PAGE).map(|page| self.stamp_page(page)));
        }
        Ok(try_join_all(pages).await?.concat())
    }
}

/// The id of a stream's entry, and its one value.
struct StreamEntry(String, String);

impl redis::FromRedisValue for StreamEntry {
    fn from_redis_value(value: redis::Value) -> std::result::Result<Self, redis::ParsingError> {
        let (id, (_, batch)): (String, (String, String)) = redis::from_redis_value(value)?;
        Ok(Self(id, batch))
    }
}
