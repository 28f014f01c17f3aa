//! Moving threads to the cold tier, and finding them there.
//!
//! An archive is named after the version of the thread that it holds, so a slow writer can never
//! replace a newer one. Messages leave Redis only after their archive exists.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::RedisStore;
use super::connection::FORMAT;
use super::fields::damaged;
use super::threads::{self, Head, Stored};
use crate::session::origin::LastSandbox;
use crate::store::{Result, ThreadKey, ThreadRecord};
use crate::types::{StoreError, StoreErrorKind, ThreadId};

const ARCHIVE_FORMAT: u32 = 1;

#[async_trait::async_trait]
pub(super) trait ColdTier: Send + Sync {
    async fn put(&self, thread: &ThreadKey, version: u64, json: Vec<u8>) -> Result<()>;
    async fn get(&self, thread: &ThreadKey, version: u64) -> Result<Option<Vec<u8>>>;
    async fn versions(&self, thread: &ThreadKey) -> Result<Vec<u64>>;
    /// Deleting what is gone succeeds.
    async fn delete(&self, thread: &ThreadKey, version: u64) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
struct Archived {
    format: u32,
    owner: Option<ThreadId>,
    children: Vec<String>,
    state: Option<Value>,
    state_version: u64,
    left: LastSandbox,
    messages: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl RedisStore {
    /// A thread from whichever tier has it.
    pub(super) async fn head(&self, thread: &ThreadKey) -> Result<Option<Head>> {
        loop {
            match (self.hot_head(thread).await?, &self.cold) {
                (Some(Head { deleted: true, .. }), _) => {
                    return self.purge(&thread.namespace).await.map(|()| None);
                }
                (None, Some(cold)) if self.adopt(cold.as_ref(), thread).await? => {}
                (head, _) => return Ok(head),
            }
        }
    }

    /// Makes a thread that Redis has forgotten known again, or removes what a deleted one left.
    /// False if there is no archive.
    async fn adopt(&self, cold: &dyn ColdTier, thread: &ThreadKey) -> Result<bool> {
        let Some(version) = cold.versions(thread).await?.into_iter().max() else {
            return Ok(false);
        };
        let buried = self.buried(thread).await?;
        if Some(version) <= buried {
            return cold.delete(thread, version).await.map(|()| true);
        }
        let Some(archived) = read(cold, thread, version).await? else { return Ok(true) };
        let Archived { owner, children, state, state_version, left, messages, .. } = archived;
        let length = u32::try_from(messages.len()).map_err(damaged)?;
        let record =
            ThreadRecord { owner, writer: None, version, length, state, state_version, left };
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let mut batch = self.batch(&keys);
        let buried = buried.map(|version| version.to_string()).unwrap_or_default();
        batch.expect(&keys.tombstone(id), "version", buried);
        threads::create(&mut batch, &keys, id, &record)?;
        batch.add(("HSET", keys.thread(id), "cold", 1)).add(("SETNX", keys.format(), FORMAT));
        for child in children {
            batch.add(("SADD", keys.thread_children(id), child));
        }
        batch.write().await.map(|_| true)
    }

    /// None if the thread has changed since it was at `version`, so that this archive is gone.
    pub(super) async fn archived_messages(
        &self,
        thread: &ThreadKey,
        version: u64,
    ) -> Result<Option<Stored>> {
        if let Some(archived) = read(self.cold_tier()?, thread, version).await? {
            let text = |message: Box<RawValue>| Box::<str>::from(message).into_string();
            return Ok(Some((0..).zip(archived.messages.into_iter().map(text)).collect()));
        }
        match self.hot_head(thread).await? {
            Some(head) if head.cold && head.record.version == version => {
                Err(damaged(format_args!("the archive of the thread `{}` is missing", thread.id)))
            }
            _ => Ok(None),
        }
    }

    /// Moves a thread to the cold tier, if there is one and no run has the thread.
    pub(super) async fn move_to_cold_tier(&self, thread: &ThreadKey) -> Result<()> {
        let Some(cold) = self.cold.as_deref() else { return Ok(()) };
        let head = self.hot_head(thread).await?;
        let Some(head) = head.filter(|it| it.record.writer.is_none() && !it.deleted) else {
            return Ok(());
        };
        let version = head.record.version;
        if !head.cold && !self.move_out(cold, thread, head.record).await? {
            return Ok(());
        }
        for older in cold.versions(thread).await?.into_iter().filter(|it| *it < version) {
            cold.delete(thread, older).await?;
        }
        Ok(())
    }

    /// False if the thread changed meanwhile.
    async fn move_out(
        &self,
        cold: &dyn ColdTier,
        thread: &ThreadKey,
        record: ThreadRecord,
    ) -> Result<bool> {
        let ThreadRecord { owner, version, length, state, state_version, left, .. } = record;
        let keys = self.keys(&thread.namespace);
        let (key, mut batch) = (keys.thread(&thread.id), self.batch(&keys));
        let stored = self.stored_messages(thread, 0..length).await?;
        let (children,) = batch.add(("SMEMBERS", keys.thread_children(&thread.id))).read().await?;
        // What was read is of this version only if that still stands.
        if !batch.expect(&key, "version", version).write().await? {
            return Ok(false);
        }
        let messages =
            stored.into_iter().map(|(_, json)| RawValue::from_string(json).map_err(damaged));
        let messages = messages.collect::<Result<_>>()?;
        let archived = Archived {
            format: ARCHIVE_FORMAT,
            owner,
            children,
            state,
            state_version,
            left,
            messages,
        };
        cold.put(thread, version, serde_json::to_vec(&archived).map_err(damaged)?).await?;

        threads::drop_messages(&mut batch, &key, 0..length);
        for key in keys.of_thread(thread.id.as_str()) {
            batch.add(("PERSIST", key));
        }
        let moved = batch.add(("HSET", &key, "cold", 1)).write().await?;
        if !moved && self.is_obsolete(thread, version).await? {
            cold.delete(thread, version).await?;
        }
        Ok(moved)
    }

    /// Until a later archive exists, this one may be all that is left if Redis loses the thread.
    async fn is_obsolete(&self, thread: &ThreadKey, version: u64) -> Result<bool> {
        let head = self.hot_head(thread).await?;
        Ok(head.is_some_and(|head| head.cold && head.record.version > version)
            || Some(version) <= self.buried(thread).await?)
    }

    pub(super) fn cold_tier(&self) -> Result<&dyn ColdTier> {
        self.cold.as_deref().ok_or_else(|| {
            let message = "threads here are archived, and this program has no archive; name it";
            StoreError::new(StoreErrorKind::Configuration, message)
        })
    }
}

async fn read(cold: &dyn ColdTier, thread: &ThreadKey, version: u64) -> Result<Option<Archived>> {
    let Some(json) = cold.get(thread, version).await? else { return Ok(None) };
    if serde_json::from_slice::<Versioned>(&json).map_err(damaged)?.format > ARCHIVE_FORMAT {
        let message = format!("a newer zeitlich archived the thread `{}`; upgrade", thread.id);
        return Err(StoreError::new(StoreErrorKind::TooNew, message));
    }
    serde_json::from_slice(&json).map(Some).map_err(damaged)
}
