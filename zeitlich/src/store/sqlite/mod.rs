//! The store in one SQLite file.

mod backup;
mod columns;
mod commit;
mod copy;
mod delete;
mod errors;
mod events;
#[cfg(feature = "postgres")]
mod export;
pub(crate) mod file;
mod inbox;
mod journal;
mod kept;
mod liveness;
mod log;
pub(crate) mod names;
mod ownership;
mod runs;
#[cfg(feature = "schedules")]
mod schedules;
mod seal;
mod spending;
#[cfg(test)]
mod tests;
mod threads;
mod worker;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub(crate) use backup::Backup;
use columns::Cached;
use liveness::Liveness;
use rusqlite::Connection;
use serde_json::Value;
use worker::Worker;

use super::{
    Catalog, Commit, DeletePlan, DriverState, Enqueued, EventCursor, EventLog, Fence, Inherited,
    KeptRecord, NewRun, Ownership, Poller, Result, Retention, RunKey, RunQuery, RunRecord,
    RunSignals, RunStore, Stamps, StateRepair, StoredCheckpoint, TakeOver, ThreadKey, ThreadRecord,
    ThreadRefs,
};
use crate::agent::Spent;
use crate::session::KeptId;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::state_history::StateHistory;
use crate::types::{Day, Spending};
use crate::types::{Event, Kept, RunId, SandboxSnapshot, StoreError, ThreadId};
use crate::util::disk::real_path;

pub(crate) struct Sqlite {
    /// None in memory.
    pub(crate) path: Option<PathBuf>,
    worker: Worker,
    liveness: Arc<Liveness>,
    poller: Poller,
    hasher: RandomState,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SqliteSettings {
    pub(crate) survive_power_cuts: bool,
    /// How long this process may be frozen before it counts as gone.
    pub(crate) lease: Duration,
    pub(crate) read_only: bool,
}

impl Sqlite {
    /// Opens the database, and creates it if need be.
    pub(crate) async fn open(name: &Path, settings: SqliteSettings) -> Result<Self> {
        let resolved = names::resolve(name)?;
        let path = resolved.as_path();
        let on_disk = (name != Path::new(names::IN_MEMORY)).then_some(path);
        on_disk.map_or(Ok(()), names::check_is_local)?;
        Ok(Self {
            path: on_disk.map(Path::to_owned),
            worker: Worker::start(path.into(), settings).await?,
            liveness: Liveness::new(path, Some(settings.lease).filter(|_| !settings.read_only))?
                .into(),
            poller: Poller::default(),
            hasher: RandomState::new(),
        })
    }

    /// Makes all that a copy has inherited its own, and takes back what has moved.
    pub(crate) async fn promote(&self) -> Result<()> {
        self.worker.write(|db| copy::make_all_own(db).and_then(|()| seal::remove(db))).await
    }
}

#[async_trait::async_trait]
impl RunStore for Sqlite {
    async fn create_run(&self, run: &NewRun) -> Result<bool> {
        let run = run.clone();
        let is_by_driver = run.fence.is_some();
        let create = move |db: &Connection| runs::create(db, &run);
        if is_by_driver {
            self.worker.try_write(create).await
        } else {
            self.worker.write(create).await
        }
    }

    async fn commit(&self, commit: &Arc<Commit>) -> Result<bool> {
        let owned = Arc::clone(commit);
        let apply = move |db: &Connection| commit::apply(db, &owned);
        if commit.may_sync_later {
            self.worker.write_ahead(apply).await
        } else {
            self.worker.try_write(apply).await
        }
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        let run = run.clone();
        self.worker.read(move |db| runs::get(db, &run)).await
    }

    async fn request_cancel(&self, run: &RunKey) -> Result<()> {
        let run = run.clone();
        self.worker.write(move |db| runs::request_cancel(db, &run)).await
    }

    async fn enqueue(&self, run: &RunKey, _: &ThreadId, entry: &InboxEntry) -> Result<Enqueued> {
        let (run, entry) = (run.clone(), entry.clone());
        self.worker.write(move |db| inbox::enqueue(db, &run, &entry)).await
    }

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        let run = run.clone();
        self.worker.read(move |db| inbox::inbox(db, &run, from)).await
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        let run = run.clone();
        self.worker.read(move |db| runs::spent(db, &run)).await
    }

    async fn spending(&self, namespace: &str, days: RangeInclusive<Day>) -> Result<Vec<Spending>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| spending::read(db, &namespace, &days)).await
    }

    async fn subagents(&self, root: &RunKey) -> Result<u32> {
        let root = root.clone();
        self.worker.read(move |db| runs::subagents(db, &root)).await
    }

    async fn state_history(&self, thread: &ThreadKey) -> Result<StateHistory> {
        let thread = thread.clone();
        self.worker.read(move |db| threads::state_history(db, &thread)).await
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        let thread = thread.clone();
        self.worker.read(move |db| threads::get(db, &thread)).await
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let thread = thread.clone();
        self.worker.read(move |db| threads::messages(db, &thread, &at)).await
    }

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        let thread = thread.clone();
        self.worker.read(move |db| kept::checkpoint(db, &thread, length)).await
    }

    async fn inherited(&self, name: &str) -> Result<Option<Inherited>> {
        let (Some(path), name) = (&self.path, name.to_owned()) else { return Ok(None) };
        let is_inherited = self.worker.read(move |db| copy::is_inherited(db, &name)).await?;
        Ok(is_inherited
            .then(|| Inherited { own_files: names::beside(&real_path(path), names::FILES) }))
    }
}

#[async_trait::async_trait]
impl Catalog for Sqlite {
    async fn resumable(&self, namespace: &str, now: SystemTime) -> Result<Vec<RunRecord>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| runs::resumable(db, &namespace, now)).await
    }

    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| runs::list(db, &namespace, &query)).await
    }

    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
        let (thread, key) = (thread.clone(), key.to_owned());
        self.worker.read(move |db| inbox::recipient(db, &thread, &key)).await
    }

    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>> {
        let root = root.clone();
        self.worker.read(move |db| journal::read(db, &root, after, limit)).await
    }

    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>> {
        let (namespace, after) = (namespace.to_owned(), after.to_owned());
        self.worker.read(move |db| threads::list(db, &namespace, &after, limit)).await
    }

    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>> {
        let run = run.clone();
        self.worker.read(move |db| kept::checkpoints_by(db, &run)).await
    }

    async fn import(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool> {
        let (thread, messages, state) = (thread.clone(), messages.to_vec(), state.cloned());
        self.worker.write(move |db| threads::import(db, &thread, &messages, state.as_ref())).await
    }

    async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool> {
        let thread = thread.clone();
        self.worker.write(move |db| threads::truncate(db, &thread, version, length)).await
    }

    async fn namespaces(&self) -> Result<Vec<String>> {
        let sql = "SELECT namespace FROM threads UNION SELECT namespace FROM kept
                   UNION SELECT namespace FROM snapshots UNION SELECT namespace FROM schedules
                   UNION SELECT namespace FROM spending ORDER BY 1";
        self.worker.read(move |db| db.all(sql, [], |row| row.get(0))).await
    }

    async fn repair_state(&self, repair: &StateRepair) -> Result<bool> {
        let repair = repair.clone();
        self.worker.write(move |db| commit::repair_state(db, &repair)).await
    }

    #[cfg(feature = "schedules")]
    async fn last_tick(&self, schedule: &super::Key<String>) -> Result<Option<SystemTime>> {
        let schedule = schedule.clone();
        self.worker.read(move |db| schedules::last_tick(db, &schedule)).await
    }

    #[cfg(feature = "schedules")]
    async fn swap_tick(
        &self,
        schedule: &super::Key<String>,
        from: Option<SystemTime>,
        to: SystemTime,
    ) -> Result<bool> {
        let schedule = schedule.clone();
        self.worker.write(move |db| schedules::swap_tick(db, &schedule, from, to)).await
    }
}

#[async_trait::async_trait]
impl Retention for Sqlite {
    async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>> {
        let thread = thread.clone();
        self.worker.read(move |db| delete::refs(db, &thread)).await
    }

    async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool> {
        let plan = plan.clone();
        self.worker.write(move |db| delete::plan(db, &plan)).await
    }

    async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| delete::idle_threads(db, &namespace, since)).await
    }

    async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| delete::ended_runs(db, &namespace, by)).await
    }

    async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()> {
        let (namespace, runs) = (namespace.to_owned(), runs.to_vec());
        self.worker.write(move |db| delete::runs(db, &namespace, &runs, by)).await
    }

    async fn reclaim(&self, _: &str) -> Result<()> {
        while self.worker.write(delete::free_pages).await? {}
        self.worker.maintain(delete::empty_log).await
    }

    async fn stored_checkpoints(
        &self,
        namespace: &str,
        only_unused: bool,
    ) -> Result<Vec<StoredCheckpoint>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| kept::checkpoints(db, &namespace, only_unused)).await
    }

    async fn forget_checkpoint(&self, _: &str, number: i64) -> Result<()> {
        let sql = "DELETE FROM snapshots WHERE key = ?1";
        self.worker.write(move |db| db.change(sql, [number]).map(drop)).await
    }

    async fn kept(&self, namespace: &str) -> Result<Vec<KeptRecord>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| kept::list(db, &namespace)).await
    }

    async fn forget_kept(&self, namespace: &str, id: &KeptId) -> Result<()> {
        let (namespace, id) = (namespace.to_owned(), id.clone());
        self.worker.write(move |db| kept::forget(db, &namespace, &id).map(drop)).await
    }

    async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| kept::last_sandboxes(db, &namespace)).await
    }
}

#[async_trait::async_trait]
impl Ownership for Sqlite {
    fn driver_id(&self) -> &str {
        self.liveness.id()
    }

    async fn driver_state(&self, driver: &str) -> Result<DriverState> {
        Ok(self.liveness.state_of(driver))
    }

    fn lapses(&self) -> u64 {
        self.liveness.lapses()
    }

    fn report_store_error(&self, error: Option<&StoreError>) {
        self.liveness.report(error);
    }

    async fn take_over(&self, fence: &Fence, most_at_work: Option<u32>) -> Result<TakeOver> {
        let (fence, liveness) = (fence.clone(), Arc::clone(&self.liveness));
        self.worker
            .try_write(move |db| ownership::take_over(db, &fence, &liveness, most_at_work))
            .await
    }

    async fn release(&self, fence: &Fence) -> Result<()> {
        let (fence, driver) = (fence.clone(), self.driver_id().to_owned());
        self.worker.write(move |db| ownership::release(db, &fence, &driver)).await
    }

    async fn queue(&self, fence: &Fence) -> Result<()> {
        let fence = fence.clone();
        self.worker.try_write(move |db| ownership::queue(db, &fence)).await
    }

    async fn queued(&self, most_of_each: u32) -> Result<Vec<RunKey>> {
        self.worker.read(move |db| ownership::queued(db, most_of_each)).await
    }

    async fn signals(&self) -> Result<Vec<RunSignals>> {
        let driver = self.driver_id().to_owned();
        self.worker.read(move |db| ownership::signals(db, &driver)).await
    }

    async fn timers_due(&self, now: SystemTime) -> Result<Vec<RunKey>> {
        self.worker.read(move |db| ownership::timers_due(db, now)).await
    }

    async fn unparked(&self) -> Result<Vec<(RunKey, Option<String>)>> {
        self.worker.read(ownership::unparked).await
    }
}

#[async_trait::async_trait]
impl EventLog for Sqlite {
    async fn subscribe(&self, root: &RunKey) -> Result<EventCursor> {
        let root = root.clone();
        self.worker.write(move |db| events::subscribe(db, &root)).await
    }

    async fn end(&self, _: &RunKey) -> Result<EventCursor> {
        self.worker.read(events::end).await
    }

    async fn publish(&self, root: &RunKey, events: Vec<Event>) -> Result<()> {
        let root = root.clone();
        self.worker.write(move |db| events::publish(db, &root, &events)).await
    }

    async fn events(&self, root: &RunKey, cursor: &mut EventCursor) -> Result<Vec<Event>> {
        let (root, after) = (root.clone(), cursor.clone());
        let (events, end) = self.worker.read(move |db| events::read(db, &root, &after)).await?;
        *cursor = end;
        Ok(events)
    }
}

#[async_trait::async_trait]
impl Stamps for Sqlite {
    fn poller(&self) -> &Poller {
        &self.poller
    }

    async fn stamps(&self, roots: &[RunKey]) -> Result<Vec<u64>> {
        let roots = roots.to_vec();
        let read =
            move |db: &Connection| roots.iter().map(|root| events::marks(db, root)).collect();
        let marks: Vec<_> = self.worker.read(read).await?;
        let mut states = HashMap::new();
        let stamps = marks.into_iter().map(|(driver, marks)| {
            let state = driver.map(|driver| {
                *states
                    .entry(driver)
                    .or_insert_with_key(|it| std::mem::discriminant(&self.liveness.state_of(it)))
            });
            self.hasher.hash_one((state, marks))
        });
        Ok(stamps.collect())
    }
}
