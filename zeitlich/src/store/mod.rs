//! Where threads and runs are kept.
//!
//! Every operation is atomic by itself and none spans two calls, so a store needs no transaction
//! that it could share with an engine. Races are settled by versions and fences.

mod delete_plan;
mod kept;
mod records;
#[cfg(feature = "redis")]
pub(crate) mod redis;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
#[cfg(test)]
#[cfg(feature = "sqlite")]
mod suite;

use std::ops::Range;
use std::time::SystemTime;

pub(crate) use delete_plan::{DeletePlan, ThreadRefs};
pub(crate) use kept::{KeptRecord, StoredCheckpoint};
pub(crate) use records::{
    Commit, Enqueued, Fence, Key, NewRun, RunInput, RunKey, RunQuery, RunRecord, ThreadClaim,
    ThreadKey, ThreadRecord, Write,
};
use serde_json::Value;

use crate::agent::Spent;
use crate::session::KeptId;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{Kept, RunId, SandboxSnapshot, StoreError, ThreadId};

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// Every position of a thread.
pub(crate) const ALL: Range<u32> = 0..u32::MAX;

#[async_trait::async_trait]
pub(crate) trait Store: Send + Sync {
    /// Stores a run and claims its thread. False if the id is taken, the thread is not as the claim
    /// expects, or the lease that it is created under has passed.
    async fn create_run(&self, run: &NewRun) -> Result<bool>;

    /// Applies the writes and stores the session. False if the lease has passed, the run has ended, or it
    /// has a letter that the session has not read.
    async fn commit(&self, commit: Commit<'_>) -> Result<bool>;

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>>;

    /// Newest first.
    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>>;

    /// The open roots, newest first. It may leave out those that only wait for input.
    async fn resumable(&self, namespace: &str) -> Result<Vec<RunRecord>> {
        self.runs(namespace, RunQuery::open(None)).await
    }

    async fn request_cancel(&self, run: &RunKey) -> Result<()>;

    /// `thread` is the run's.
    async fn enqueue(
        &self,
        run: &RunKey,
        thread: &ThreadId,
        entry: &InboxEntry,
    ) -> Result<Enqueued>;

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>>;

    /// The run that got the thread's letter with this key.
    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>>;

    /// Up to `limit` entries of a root's journal, from the one numbered `after + 1`.
    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>>;

    /// What counts against the run's budget.
    async fn spent(&self, run: &RunKey) -> Result<Spent>;

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>>;

    /// The threads that no subagent owns, in the order of their ids.
    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>>;

    /// With their positions, which have gaps while calls are under way.
    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>>;

    /// Stores a thread that no run made. False if the id is taken.
    async fn import(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool>;

    /// False if the thread is no longer at `version`.
    async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool>;

    async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>>;

    /// Deletes the doomed threads, their runs and all runs below those. False if a thread of the
    /// family is no longer as it was read.
    async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool>;

    /// The threads that no subagent owns, and that have had no run after `since`.
    async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>>;

    /// The roots that had ended `by` then, oldest first.
    async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>>;

    /// Deletes those of the roots that had ended `by` then, with all runs below them.
    async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()>;

    /// Gives back the space of what was deleted, also by calls that a crash cut short.
    async fn reclaim(&self, namespace: &str) -> Result<()>;

    /// The files as they were when the thread had `length` messages, if that was recorded.
    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>>;

    /// The checkpoints that a run took, and for a root those of its whole tree.
    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>>;

    async fn stored_checkpoints(
        &self,
        namespace: &str,
        only_unused: bool,
    ) -> Result<Vec<StoredCheckpoint>>;

    async fn forget_checkpoint(&self, namespace: &str, number: i64) -> Result<()>;

    /// What runs have left at providers, apart from checkpoints.
    async fn kept(&self, namespace: &str) -> Result<Vec<KeptRecord>>;

    async fn forget_kept(&self, namespace: &str, id: &KeptId) -> Result<()>;

    /// The threads whose last runs left a sandbox or a snapshot, each with that.
    async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>>;
}
