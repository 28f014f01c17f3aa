//! Moving threads to the cold tier, and reading them there.
//!
//! An archive is named after the version of the thread that it holds, so a slow writer can never
//! replace a newer one. Messages leave Redis only after their archive exists.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::value::RawValue;

use super::fields::{damaged, json, parse};
use super::threads::{self, Head, Stored};
use super::tier::{ARCHIVE_FORMAT, Archived, ArchivedRun, ColdTier, Version};
use super::{Keys, RedisStore};
use crate::sandbox::SandboxOptions;
use crate::store::{Result, RunInput, ThreadKey, ThreadRecord};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::random::token;

impl RedisStore {
    /// The cold tier, once it is known that the namespace's archives there are this store's.
    ///
    /// That is read each time, since another store can take them over.
    pub(super) async fn cold_tier(&self, keys: &Keys) -> Result<&dyn ColdTier> {
        let (cold, id) = (self.any_cold_tier()?, self.store_id(keys).await?);
        match cold.owner(keys.namespace()).await? {
            Some(owner) if owner == id => {}
            None if self.may_claim(cold, keys).await? => {
                cold.set_owner(keys.namespace(), &id).await?
            }
            Some(_) | None => {
                let message = format_args!(
                    "the archive `{}` belongs to another Redis; give this one a place of its own, \
                     or, if the other is gone for good, take it over with `Archive::take_over` or \
                     --take-over-archive",
                    cold.url()
                );
                return Err(StoreError::new(StoreErrorKind::Configuration, message));
            }
        }
        Ok(cold)
    }

    pub(super) fn any_cold_tier(&self) -> Result<&dyn ColdTier> {
        self.cold.as_deref().ok_or_else(|| {
            let message = "threads here are archived, and this program has no archive; name it";
            StoreError::new(StoreErrorKind::Configuration, message)
        })
    }

    pub(super) async fn store_id(&self, keys: &Keys) -> Result<String> {
        let (key, mut batch) = (keys.settings(), self.batch(keys));
        batch.add_if((&key, "id", ""), ("HSET", &key, "id", token()));
        let (id,) = batch.add(("HGET", &key, "id")).read().await?;
        Ok(id)
    }

    /// None if the thread has changed since it was at `version`, so that this archive is gone.
    pub(super) async fn archived_messages(
        &self,
        thread: &ThreadKey,
        version: u64,
    ) -> Result<Option<Stored>> {
        let cold = self.cold_tier(&self.keys(&thread.namespace)).await?;
        if let Some(archived) = Archived::read(cold, &cold.folder(thread), version).await? {
            let text = |message: Box<RawValue>| Box::<str>::from(message).into_string();
            return Ok(Some((0..).zip(archived.messages.into_iter().map(text)).collect()));
        }
        match self.newest_head(thread).await? {
            Some(head) if head.cold && head.record.version == version => {
                Err(damaged(format_args!("the archive of the thread `{}` is missing", thread.id)))
            }
            _ => Ok(None),
        }
    }

    /// Moves a thread to the cold tier, if there is one and no run has the thread.
    pub(super) async fn move_to_cold_tier(&self, thread: &ThreadKey) -> Result<()> {
        if self.cold.is_none() {
            return Ok(());
        }
        let head = self.hot_head(thread).await?;
        let Some(head) = head.filter(|it| it.record.writer.is_none() && !it.deleted) else {
            return Ok(());
        };
        let cold = self.cold_tier(&self.keys(&thread.namespace)).await?;
        let (folder, version) = (cold.folder(thread), head.record.version);
        let versions = cold.versions(&folder).await?;
        let newest = versions.iter().max().copied();
        if let Some(newer) = newest.filter(|it| it.number > version) {
            return self.adopt(cold, thread, newer, Some(&head)).await;
        }
        let has_namesake = newest.is_some_and(|it| it.number == version);
        if !head.cold && !self.move_out(cold, thread, &head, has_namesake).await? {
            return Ok(());
        }
        for older in versions.into_iter().filter(|it| it.number < version) {
            cold.delete(&folder, older.number).await?;
        }
        Ok(())
    }

    /// False if the thread changed meanwhile.
    async fn move_out(
        &self,
        cold: &dyn ColdTier,
        thread: &ThreadKey,
        head: &Head,
        has_namesake: bool,
    ) -> Result<bool> {
        let ThreadRecord { version, length, .. } = head.record;
        let (keys, folder) = (self.keys(&thread.namespace), cold.folder(thread));
        let (key, mut batch) = (keys.thread(&thread.id), self.batch(&keys));
        let archived = self.to_archived(&keys, thread, head.record.clone()).await?;
        // What was read is of this version only if that still stands.
        if !batch.expect(&key, "version", version).write().await? {
            return Ok(false);
        }
        if has_namesake
            && let Some(first) = Archived::read(cold, &folder, version).await?
            && !first.has_same_messages(&archived)
        {
            // Redis came back from the middle of a run, which had ended once already.
            let newer = Version { number: version + 1, written_at: SystemTime::now() };
            first.write(cold, &folder, newer.number).await?;
            return self.adopt(cold, thread, newer, Some(head)).await.map(|()| false);
        }
        archived.write(cold, &folder, version).await?;

        threads::drop_messages(&mut batch, &key, 0..length);
        for key in keys.of_thread(thread.id.as_str()) {
            batch.add(("PERSIST", key));
        }
        let moved = batch.add(("HSET", &key, "cold", 1)).write().await?;
        if !moved && self.is_obsolete(thread, version).await? {
            cold.delete(&folder, version).await?;
        }
        Ok(moved)
    }

    async fn to_archived(
        &self,
        keys: &Keys,
        thread: &ThreadKey,
        record: ThreadRecord,
    ) -> Result<Archived> {
        let ThreadRecord { owner, length, state, state_version, left, .. } = record;
        let (id, stored) = (thread.id.as_str(), self.stored_messages(thread, 0..length).await?);
        let mut batch = self.batch(keys);
        batch.add(("SMEMBERS", keys.thread_children(id))).add(("HGET", keys.thread(id), "rested"));
        let (children, rested) = batch.read().await?;
        let last_run = if owner.is_none() { self.last_run(keys, id).await? } else { None };
        let messages =
            stored.into_iter().map(|(_, json)| RawValue::from_string(json).map_err(damaged));
        Ok(Archived {
            format: ARCHIVE_FORMAT,
            id: Some(thread.id.clone()),
            owner,
            children,
            state,
            state_version,
            state_changes: self.read_state_history(thread).await?.changes,
            left,
            rested,
            last_run,
            messages: messages.collect::<Result<_>>()?,
        })
    }

    async fn last_run(&self, keys: &Keys, thread: &str) -> Result<Option<ArchivedRun>> {
        let Some(id) = self.run_from_end(keys, thread, -1).await? else { return Ok(None) };
        let (mut fields,): (BTreeMap<String, String>,) =
            self.batch(keys).add(("HGETALL", keys.run(&id))).read().await?;
        let Some(input) = fields.get_mut("input") else { return Ok(None) };
        // The variables of its sandbox may be secrets, and no later run needs them.
        *input = json(&RunInput { sandbox_options: SandboxOptions::new(), ..parse(input)? })?;
        fields.remove("files");
        Ok(Some(ArchivedRun { id: id.into(), fields }))
    }

    /// Until a later archive exists, this one may be all that is left if Redis loses the thread.
    async fn is_obsolete(&self, thread: &ThreadKey, version: u64) -> Result<bool> {
        let head = self.hot_head(thread).await?;
        Ok(head.is_some_and(|head| head.cold && head.record.version > version)
            || Some(version) <= self.buried(thread).await?)
    }
}
