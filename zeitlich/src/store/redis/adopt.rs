//! Finding a thread whose archive is newer than what Redis has, as after a restore or a loss.

use super::fields::damaged;
use super::threads::{self, Head};
use super::tier::{Archived, ArchivedRun, ColdTier, Version};
use super::{Batch, Keys, RedisStore, checkpoints, states};
use crate::store::{Result, ThreadKey, ThreadRecord};
use crate::util::time::timestamp;

impl RedisStore {
    /// A thread from whichever tier has it.
    pub(super) async fn head(&self, thread: &ThreadKey) -> Result<Option<Head>> {
        loop {
            match self.hot_head(thread).await? {
                Some(Head { deleted: true, .. }) if self.read_only => return Ok(None),
                Some(Head { deleted: true, .. }) => {
                    return self.purge(&thread.namespace).await.map(|()| None);
                }
                None if self.catch_up(thread, None).await? => {}
                head => return Ok(head),
            }
        }
    }

    /// [`head`](Self::head), which also asks the cold tier about an idle thread that Redis has.
    pub(super) async fn newest_head(&self, thread: &ThreadKey) -> Result<Option<Head>> {
        loop {
            let head = self.head(thread).await?;
            let Some(idle) = head.as_ref().filter(|it| it.record.writer.is_none()) else {
                return Ok(head);
            };
            match self.catch_up(thread, Some(idle)).await {
                Ok(true) => {}
                // While the cold tier is away, the threads that could not move there go on.
                Err(error) if idle.cold || !error.is_transient() => return Err(error),
                Ok(false) | Err(_) => return Ok(head),
            }
        }
    }

    /// False if the cold tier has nothing newer than `known`.
    async fn catch_up(&self, thread: &ThreadKey, known: Option<&Head>) -> Result<bool> {
        if self.cold.is_none() {
            return Ok(false);
        }
        let cold = self.cold_tier(&self.keys(&thread.namespace)).await?;
        let newest = cold.versions(&cold.folder(thread)).await?.into_iter().max();
        match newest.filter(|it| Some(it.number) > known.map(|head| head.record.version)) {
            Some(newer) => self.adopt(cold, thread, newer, known).await.map(|()| true),
            None => Ok(false),
        }
    }

    /// Makes Redis's thread that of an archive, or removes the archive if a deleted thread left it.
    /// Does nothing if the thread is no longer as it is `known`.
    pub(super) async fn adopt(
        &self,
        cold: &dyn ColdTier,
        thread: &ThreadKey,
        Version { number: version, written_at }: Version,
        known: Option<&Head>,
    ) -> Result<()> {
        let (folder, buried) = (cold.folder(thread), self.buried(thread).await?);
        if Some(version) <= buried {
            return cold.delete(&folder, version).await;
        }
        let Some(archived) = Archived::read(cold, &folder, version).await? else { return Ok(()) };
        let Archived {
            owner,
            children,
            state,
            state_version,
            state_changes,
            left,
            rested,
            last_run,
            messages,
            ..
        } = archived;
        let length = u32::try_from(messages.len()).map_err(damaged)?;
        let record =
            ThreadRecord { owner, writer: None, version, length, state, state_version, left };
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let (key, mut batch) = (keys.thread(id), self.batch(&keys));
        let buried = buried.map(|version| version.to_string()).unwrap_or_default();
        batch.expect(&keys.tombstone(id), "version", buried);
        match known {
            None => threads::create(&mut batch, &keys, id, &record)?,
            Some(known) => {
                batch.expect(&key, "version", known.record.version);
                threads::drop_messages(&mut batch, &key, 0..known.record.length);
                threads::put_record(batch.add(("HDEL", &key, "state")), &keys, id, &record)?;
                // The checkpoints that Redis knows are not those of these messages.
                checkpoints::add_all(&mut batch, &keys, id, &[(0, None)])?;
            }
        }
        batch.add(("HSET", &key, ("cold", 1), ("rested", rested.unwrap_or(timestamp(written_at)))));
        if let Some(sandbox) = record.left.id() {
            batch.add(("HSET", keys.last_sandboxes(), id, sandbox.0));
        }
        batch.add(("DEL", keys.thread_states(id)));
        for change in &state_changes {
            states::add_change(&mut batch, &keys, id, change)?;
        }
        for child in children {
            batch.add(("SADD", keys.thread_holders(&child), id));
            batch.add(("SADD", keys.thread_children(id), child));
        }
        if let Some(run) = last_run {
            self.add_archived_run(&mut batch, &keys, id, run).await?;
        }
        if batch.write().await? && known.is_some() {
            tracing::warn!(thread = id, "Redis was behind the archive, and now goes on from that");
        }
        Ok(())
    }

    async fn add_archived_run(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        thread: &str,
        ArchivedRun { id, fields }: ArchivedRun,
    ) -> Result<()> {
        let (on,): (Option<String>,) =
            self.batch(keys).add(("HGET", keys.run(&id), "thread")).read().await?;
        if on.as_deref() == Some(thread) {
            return Ok(());
        }
        let number = self.next_number(keys).await?;
        // Its id may have gone to a run on another thread since.
        let id = if on.is_some() { format!("{id}-{number}") } else { id.to_string() };
        let key = keys.run(&id);
        batch.expect_none(&key, "fence").add(("HSET", &key, fields));
        batch.add(("HSET", &key, ("number", number), ("root", &id)));
        batch.add(("ZADD", keys.runs("", false), number, &id));
        batch.add(("RPUSH", keys.thread_runs(thread), id));
        Ok(())
    }
}
