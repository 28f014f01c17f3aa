//! Deleting threads and runs, and the lists of what they have left at providers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::SystemTime;

use super::{KeptRecord, Result, StoredCheckpoint, ThreadKey};
use crate::session::KeptId;
use crate::types::{RunId, ThreadId};

#[async_trait::async_trait]
pub(crate) trait Retention: Send + Sync {
    /// An expired thread has them too, until it is deleted.
    async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>>;

    /// Deletes `to_delete`, their runs and all runs below those. False if a thread of the plan is no
    /// longer as it was read.
    async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool>;

    /// The threads that no subagent owns, and that have had no run after `since`.
    async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>>;

    /// The roots that had ended `by` then, oldest first.
    async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>>;

    /// Deletes those of the roots that had ended `by` then, with all runs below them.
    async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()>;

    /// Lets a store with a cold tier delete what it wrote there `by` then, and no thread leads to.
    async fn delete_unlisted(&self, _namespace: &str, _by: SystemTime) -> Result<()> {
        Ok(())
    }

    /// Gives back the space of what was deleted, also by calls that a crash cut short.
    async fn reclaim(&self, namespace: &str) -> Result<()>;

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

/// What decides whether a thread can be deleted, and what goes with it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ThreadRefs {
    pub(crate) id: ThreadId,
    pub(crate) version: u64,
    /// Changes whenever `holders` does, in a store that cannot compare those.
    pub(crate) edition: u64,
    pub(crate) writer: Option<RunId>,
    /// When its last run ended, or it was made.
    pub(crate) rested_at: SystemTime,
    pub(crate) holds: BTreeSet<ThreadId>,
    pub(crate) holders: BTreeSet<ThreadId>,
}

/// Threads as they were read. A delete holds only while all of them are still so.
#[derive(Clone, Debug)]
pub(crate) struct DeletePlan {
    pub(crate) namespace: Arc<str>,
    pub(crate) to_delete: Vec<ThreadRefs>,
    /// Held by a thread that goes, and by one that stays.
    pub(crate) to_keep: Vec<ThreadRefs>,
}
