//! Cutting a thread, with its checkpoints and its runs' ranges.

use super::threads::drop_messages;
use super::{Batch, Keys, RedisStore};
use crate::store::{Result, ThreadKey};
use crate::types::ThreadId;
use crate::types::state_history::StateChange;

impl RedisStore {
    /// Adds what cuts the thread of the run that is committing, whose length only it knows.
    pub(super) async fn cut_open_thread(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        id: &ThreadId,
        length: u32,
    ) -> Result<()> {
        let (key, id) = (keys.thread(id), id.as_str());
        let (fields,): (Vec<String>,) = self.batch(keys).add(("HKEYS", &key)).read().await?;
        let end =
            fields.iter().filter_map(|field| field.parse::<u32>().ok()).max().unwrap_or_default();
        drop_messages(batch, &key, length..end + 1);
        self.cut_histories(batch, keys, id, length).await
    }

    /// Adds what cuts the checkpoints, and the history of the state.
    async fn cut_histories(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        id: &str,
        length: u32,
    ) -> Result<()> {
        super::states::add_change(batch, keys, id, &StateChange::none(length))?;
        let mut checkpoints = self.checkpoints(keys, id).await?;
        super::checkpoints::remove_all(batch, keys, id, &checkpoints);
        checkpoints.retain(|(position, _)| *position <= length);
        super::checkpoints::add_all(batch, keys, id, &checkpoints)
    }

    /// Adds what tells a thread's runs that their messages end at `length`.
    async fn cut_runs(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        id: &str,
        length: u32,
    ) -> Result<()> {
        let mut read = self.batch(keys);
        let (runs,): (Vec<String>,) =
            read.add(("LRANGE", keys.thread_runs(id), 0, -1)).read().await?;
        for run in &runs {
            read.add(("HGET", keys.run(run), "cut"));
        }
        for (run, earlier) in runs.iter().zip(read.read::<Vec<Option<u32>>>().await?) {
            let (key, cut) = (keys.run(run), earlier.unwrap_or(length).min(length));
            batch.add_if((&key, "thread", id), ("HSET", &key, "cut", cut));
        }
        Ok(())
    }

    pub(super) async fn cut_thread(
        &self,
        thread: &ThreadKey,
        version: u64,
        length: u32,
    ) -> Result<bool> {
        let Some(head) = self.head_at(thread, version).await? else { return Ok(false) };
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let (key, mut batch) = (keys.thread(id), self.batch(&keys));
        batch.expect(&key, "version", version).add(("HINCRBY", &key, "version", 1));
        batch.add(("HSET", &key, "length", length.min(head.record.length)));
        self.warm(&mut batch, &key, thread, &head, length).await?;
        drop_messages(&mut batch, &key, length..head.record.length);
        self.cut_histories(&mut batch, &keys, id, length).await?;
        self.cut_runs(&mut batch, &keys, id, length).await?;
        self.restart_expiry(&mut batch, &keys, id).await?;
        let written = batch.write().await?;
        if written {
            self.move_to_cold_tier(thread).await?;
        }
        Ok(written)
    }
}
