//! The store in Redis, with an optional cold tier for idle threads.
//!
//! Each operation reads what it needs, and then writes in one [`Batch`] that holds only if the
//! versions that it read still do.

mod adopt;
mod batch;
#[cfg(feature = "s3")]
mod bucket;
mod checkpoints;
mod cold;
mod commit;
mod connection;
mod delete;
mod events;
mod expiry;
#[cfg(all(feature = "postgres", feature = "temporal"))]
mod export;
mod fields;
mod inbox;
mod kept;
mod keys;
mod link;
mod locks;
mod options;
mod runs;
#[cfg(feature = "schedules")]
mod schedules;
mod server_info;
mod set_up;
mod spending;
mod states;
#[cfg(test)]
#[cfg(feature = "sqlite")]
mod tests;
mod threads;
mod tier;
mod truncate;
mod unlisted;
#[cfg(feature = "temporal")]
mod workflows;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::SystemTime;

use batch::Batch;
pub(crate) use connection::Connection;
use keys::Keys;
#[cfg(feature = "s3")]
pub use options::Archive;
pub use options::Redis;
use serde_json::Value;

use super::{
    Catalog, Commit, DeletePlan, Enqueued, KeptRecord, NewRun, Poller, Result, Retention, RunKey,
    RunQuery, RunRecord, RunState, RunStore, StateRepair, StoredCheckpoint, ThreadKey,
    ThreadRecord, ThreadRefs,
};
use crate::agent::Spent;
use crate::session::KeptId;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::state_history::StateHistory;
use crate::types::{Day, Spending};
use crate::types::{Kept, RunId, SandboxSnapshot, ThreadId};

pub(crate) struct RedisStore {
    connection: Connection,
    prefix: String,
    /// In milliseconds.
    expiry: Option<u64>,
    cold: Option<Arc<dyn tier::ColdTier>>,
    change_settings: bool,
    take_over_archive: bool,
    read_only: bool,
    /// Locked while a namespace is set up, so that this process does that work once.
    changed: tokio::sync::Mutex<set_up::Changed>,
    poller: Poller,
}

impl RedisStore {
    pub(crate) async fn open(options: Redis) -> Result<Self> {
        let connection = Connection::open(&options.url).await?;
        connection.check_server(options.accept_data_loss).await?;
        #[cfg(feature = "s3")]
        let (take_over_archive, cold) = match options.archive.filter(|_| !options.read_only) {
            Some(archive) => {
                (archive.take_over, Some(Arc::new(bucket::Bucket::open(archive).await?) as _))
            }
            None => (false, None),
        };
        #[cfg(not(feature = "s3"))]
        let (take_over_archive, cold) = (false, None);
        let millis = |it: std::time::Duration| it.as_millis().clamp(1, 1 << 50) as u64;
        let store = Self {
            connection,
            prefix: options.prefix,
            expiry: options.expiry.map(millis),
            cold,
            change_settings: options.change_settings,
            take_over_archive,
            read_only: options.read_only,
            changed: Default::default(),
            poller: Poller::default(),
        };
        // A replica or a full server can still be read.
        if !store.read_only
            && let Err(error) = store.migrate_all().await
        {
            tracing::warn!(%error, "a namespace of the first release keeps its expiry until it is used");
        }
        Ok(store)
    }

    fn keys(&self, namespace: &str) -> Keys {
        Keys::new(&self.prefix, namespace)
    }

    fn batch(&self, keys: &Keys) -> Batch<'_> {
        Batch::new(self, keys.clone())
    }
}

#[async_trait::async_trait]
impl RunStore for RedisStore {
    async fn create_run(&self, run: &NewRun) -> Result<bool> {
        self.insert_run(run).await
    }

    async fn commit(&self, commit: &Arc<Commit>) -> Result<bool> {
        self.update_run(commit).await
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        Ok(self.read_runs(&run.namespace, &[run.id.to_string()]).await?.pop().flatten())
    }

    async fn request_cancel(&self, run: &RunKey) -> Result<()> {
        let keys = self.keys(&run.namespace);
        let (mut batch, key) = (self.batch(&keys), keys.run(&run.id));
        batch.expect(&key, "open", 1).add(("HSET", &key, "cancel", 1)).write().await.map(drop)
    }

    async fn enqueue(
        &self,
        run: &RunKey,
        thread: &ThreadId,
        entry: &InboxEntry,
    ) -> Result<Enqueued> {
        self.append_to_inbox(run, thread, entry).await
    }

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        self.read_inbox(run, from).await
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        let keys = self.keys(&run.namespace);
        let read = ("HMGET", keys.run(&run.id), "spent_tokens", "spent_millis", "spent_nano_usd");
        let (counts,): ([Option<u64>; 3],) = self.batch(&keys).add(read).read().await?;
        let [tokens, millis, nano_usd] = counts.map(Option::unwrap_or_default);
        Ok(Spent { tokens, millis, nano_usd })
    }

    async fn spending(&self, namespace: &str, days: RangeInclusive<Day>) -> Result<Vec<Spending>> {
        self.read_spending(namespace, days).await
    }

    async fn subagents(&self, root: &RunKey) -> Result<u32> {
        let keys = self.keys(&root.namespace);
        let (count,): (Option<u32>,) =
            self.batch(&keys).add(("HGET", keys.run(&root.id), "subagents")).read().await?;
        Ok(count.unwrap_or_default())
    }

    async fn state_history(&self, thread: &ThreadKey) -> Result<StateHistory> {
        self.read_state_history(thread).await
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        Ok(self.head(thread).await?.map(|head| head.record))
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let stored = self.stored_messages(thread, at).await?;
        stored.into_iter().map(|(at, json)| Ok((at, fields::parse(&json)?))).collect()
    }

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        self.checkpoint_at(thread, length).await
    }

    async fn run_state(&self, run: &RunKey) -> Result<Option<RunState>> {
        self.read_state(run).await
    }

    async fn has_expired(&self, thread: &ThreadKey) -> Result<bool> {
        Ok(self.expired_at(thread).await?.is_some())
    }

    async fn archive(&self, thread: &ThreadKey) -> Result<()> {
        self.move_to_cold_tier(thread).await
    }
}

#[async_trait::async_trait]
impl Catalog for RedisStore {
    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>> {
        self.list_runs(namespace, &query).await
    }

    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
        self.read_recipient(thread, key).await
    }

    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>> {
        let keys = self.keys(&root.namespace);
        let range = (
            "LRANGE",
            keys.journal(&root.id),
            after,
            u64::from(after) + u64::from(limit.max(1)) - 1,
        );
        let (entries,): (Vec<String>,) = self.batch(&keys).add(range).read().await?;
        entries.iter().take(limit as usize).map(|entry| fields::parse(entry)).collect()
    }

    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>> {
        self.list_threads(namespace, after, limit).await
    }

    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>> {
        self.checkpoints_taken_by(run).await
    }

    async fn import(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool> {
        self.insert_thread(thread, messages, state).await
    }

    async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool> {
        self.cut_thread(thread, version, length).await
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        let formats = self.connection.find_keys(&Keys::all_formats(&self.prefix)).await?;
        let mut all = Vec::from_iter(formats.iter().filter_map(|key| Keys::namespace_of(key)));
        all.sort();
        all.dedup();
        Ok(all)
    }

    async fn repair_state(&self, repair: &StateRepair) -> Result<bool> {
        self.write_repair(repair).await
    }

    #[cfg(feature = "schedules")]
    async fn last_tick(
        &self,
        schedule: &super::Key<String>,
    ) -> Result<Option<std::time::SystemTime>> {
        self.read_tick(schedule).await
    }

    #[cfg(feature = "schedules")]
    async fn swap_tick(
        &self,
        schedule: &super::Key<String>,
        from: Option<std::time::SystemTime>,
        to: std::time::SystemTime,
    ) -> Result<bool> {
        self.write_tick(schedule, from, to).await
    }
}

#[async_trait::async_trait]
impl Retention for RedisStore {
    async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>> {
        self.read_refs(thread).await
    }

    async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool> {
        self.remove_threads(plan).await
    }

    async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>> {
        self.threads_idle_since(namespace, since).await
    }

    async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>> {
        self.runs_ended_by(namespace, by).await
    }

    async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()> {
        self.remove_runs(namespace, runs, by).await
    }

    async fn delete_unlisted(&self, namespace: &str, by: SystemTime) -> Result<()> {
        self.remove_unlisted(&self.keys(namespace), by).await
    }

    async fn reclaim(&self, namespace: &str) -> Result<()> {
        self.purge(namespace).await
    }

    async fn stored_checkpoints(
        &self,
        namespace: &str,
        only_unused: bool,
    ) -> Result<Vec<StoredCheckpoint>> {
        self.list_checkpoints(namespace, only_unused).await
    }

    async fn forget_checkpoint(&self, namespace: &str, number: i64) -> Result<()> {
        let keys = self.keys(namespace);
        let mut batch = self.batch(&keys);
        batch.add(("HDEL", keys.snapshots(), number)).add(("DEL", keys.snapshot_users(number)));
        batch.write().await.map(drop)
    }

    async fn kept(&self, namespace: &str) -> Result<Vec<KeptRecord>> {
        self.list_kept(namespace).await
    }

    async fn forget_kept(&self, namespace: &str, id: &KeptId) -> Result<()> {
        let keys = self.keys(namespace);
        self.batch(&keys).add(("HDEL", keys.kept(), &id.0)).write().await.map(drop)
    }

    async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>> {
        self.list_last_sandboxes(namespace).await
    }
}
