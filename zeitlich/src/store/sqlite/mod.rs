//! The store in one SQLite file.

mod columns;
mod delete;
pub(crate) mod file;
mod inbox;
mod journal;
mod kept;
mod log;
mod runs;
mod threads;
mod worker;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use columns::Cached;
use serde_json::Value;
use worker::Worker;

use super::{
    Commit, DeletePlan, Enqueued, Fence, KeptRecord, NewRun, Result, RunKey, RunQuery, RunRecord,
    Store, StoredCheckpoint, ThreadKey, ThreadRecord, ThreadRefs,
};
use crate::agent::Spent;
use crate::session::KeptId;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{Event, Kept, RunId, SandboxSnapshot, ThreadId};

pub(crate) struct Sqlite {
    path: Arc<Path>,
    worker: Worker,
}

impl Sqlite {
    pub(crate) async fn open(path: &Path, survive_power_cuts: bool) -> Result<Self> {
        let path = Arc::from(path);
        Ok(Self { worker: Worker::start(Arc::clone(&path), survive_power_cuts).await?, path })
    }

    /// Like [`Store::commit`], for a commit after which only repeatable work begins. It may return
    /// while the disk still syncs.
    pub(crate) async fn commit_ahead(&self, commit: Commit<'_>) -> Result<bool> {
        let commit = self.own(commit)?;
        self.worker.write_ahead(move |db| commit.apply(db)).await
    }

    fn own(&self, commit: Commit<'_>) -> Result<runs::OwnedCommit> {
        runs::OwnedCommit::new(commit).map_err(|why| file::explain(&self.path, &why))
    }

    /// Gives an open run to `driver` under a higher fence, unless that has risen past `lease`.
    pub(crate) async fn take_over(&self, lease: &Fence, driver: &str) -> Result<Option<RunRecord>> {
        let (lease, driver) = (lease.clone(), driver.to_owned());
        self.worker.write(move |db| runs::take_over(db, &lease, &driver)).await
    }

    /// Gives the run up, if the lease still holds.
    pub(crate) async fn release(&self, lease: &Fence) -> Result<()> {
        let lease = lease.clone();
        self.worker.write(move |db| runs::release(db, &lease)).await
    }

    /// The runs of `driver` that somebody has cancelled, written to or begun to follow.
    pub(crate) async fn attention(&self, driver: &str) -> Result<Vec<runs::Attention>> {
        let driver = driver.to_owned();
        self.worker.read(move |db| runs::attention(db, &driver)).await
    }

    pub(crate) async fn watch(&self, run: &RunKey) -> Result<i64> {
        let run = run.clone();
        self.worker.write(move |db| inbox::watch(db, &run)).await
    }

    pub(crate) async fn publish(&self, run: &RunKey, events: Vec<Event>) -> Result<()> {
        let run = run.clone();
        self.worker.write(move |db| inbox::publish(db, &run, &events)).await
    }

    pub(crate) async fn events(&self, run: &RunKey, cursor: i64) -> Result<Vec<(i64, Vec<Event>)>> {
        let run = run.clone();
        self.worker.read(move |db| inbox::events(db, &run, cursor)).await
    }

    /// The roots that have work to do at `now`, each with its driver, which may be dead.
    #[cfg(feature = "server")]
    pub(crate) async fn due(&self, now: SystemTime) -> Result<Vec<(RunKey, Option<String>)>> {
        self.worker.read(move |db| runs::due(db, now)).await
    }

    /// The stalled and waiting runs whose deadline is before `now`.
    pub(crate) async fn overdue(&self, now: SystemTime) -> Result<Vec<RunKey>> {
        self.worker.read(move |db| runs::overdue(db, now)).await
    }
}

#[async_trait::async_trait]
impl Store for Sqlite {
    async fn create_run(&self, run: &NewRun) -> Result<bool> {
        let run = run.clone();
        self.worker.write(move |db| runs::create(db, &run)).await
    }

    async fn commit(&self, commit: Commit<'_>) -> Result<bool> {
        let commit = self.own(commit)?;
        self.worker.write(move |db| commit.apply(db)).await
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        let run = run.clone();
        self.worker.read(move |db| runs::get(db, &run)).await
    }

    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| runs::list(db, &namespace, &query)).await
    }

    async fn resumable(&self, namespace: &str) -> Result<Vec<RunRecord>> {
        let namespace = namespace.to_owned();
        self.worker.read(move |db| runs::resumable(db, &namespace)).await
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

    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
        let (thread, key) = (thread.clone(), key.to_owned());
        self.worker.read(move |db| inbox::recipient(db, &thread, &key)).await
    }

    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>> {
        let root = root.clone();
        self.worker.read(move |db| journal::read(db, &root, after, limit)).await
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        let run = run.clone();
        self.worker.read(move |db| runs::spent(db, &run)).await
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        let thread = thread.clone();
        self.worker.read(move |db| threads::get(db, &thread)).await
    }

    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>> {
        let (namespace, after) = (namespace.to_owned(), after.to_owned());
        self.worker.read(move |db| threads::list(db, &namespace, &after, limit)).await
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let thread = thread.clone();
        self.worker.read(move |db| threads::messages(db, &thread, &at)).await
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

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        let thread = thread.clone();
        self.worker.read(move |db| kept::checkpoint(db, &thread, length)).await
    }

    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>> {
        let run = run.clone();
        self.worker.read(move |db| kept::checkpoints_by(db, &run)).await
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
