//! What it takes to move a whole store elsewhere, beyond what the other traits read.

use std::time::SystemTime;

use super::{Catalog, Result, RunKey, ThreadKey};
use crate::types::RunId;

#[async_trait::async_trait]
pub(crate) trait Export: Catalog {
    /// Has the store refuse to change its runs and threads, in every process, so that none goes on
    /// in two places. If a run is at work, it gives that run instead.
    async fn seal(&self) -> Result<Option<RunKey>>;

    async fn is_sealed(&self) -> Result<bool>;

    /// Whether it is a copy with anything [inherited](super::RunStore::inherited).
    async fn has_inherited(&self) -> Result<bool> {
        Ok(false)
    }

    async fn unseal(&self) -> Result<()>;

    async fn ended_at(&self, run: &RunKey) -> Result<Option<SystemTime>>;

    async fn links(&self, thread: &ThreadKey) -> Result<ThreadLinks>;

    /// Each schedule, with the time up to which it has started its runs.
    async fn ticks(&self, namespace: &str) -> Result<Vec<(String, SystemTime)>>;
}

/// What leads from a thread to runs and snapshots.
pub(crate) struct ThreadLinks {
    /// The keys of its inbox entries, each with the run that got it.
    pub(crate) recipients: Vec<(String, RunId)>,
    /// Positions, each with the number of a snapshot if the files are known. The oldest comes first.
    pub(crate) checkpoints: Vec<(u32, Option<i64>)>,
}
