//! Listing what a store holds, and changing threads from outside a run.

use std::time::SystemTime;

use serde_json::Value;

use super::{Result, RunKey, RunQuery, RunRecord, RunStore, StateRepair, ThreadKey};
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{Kept, RunId, ThreadId};

#[async_trait::async_trait]
pub(crate) trait Catalog: RunStore {
    /// Newest first. None come `before` a run that does not exist.
    async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>>;

    /// The open roots, newest first. It may leave out those that at `now` only wait for input.
    async fn resumable(&self, namespace: &str, _now: SystemTime) -> Result<Vec<RunRecord>> {
        self.runs(namespace, RunQuery::open(None)).await
    }

    /// The run that got the thread's inbox entry with this key.
    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>>;

    /// Up to `limit` entries of a root's journal, from the one numbered `after + 1`.
    async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>>;

    /// Every namespace that may hold anything, in order.
    async fn namespaces(&self) -> Result<Vec<String>>;

    /// The threads that no subagent owns, in the order of their ids.
    async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>>;

    /// The checkpoints that a run took, and for a root those of its whole tree.
    async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>>;

    /// The time up to which a schedule has started its runs, to the millisecond.
    #[cfg(feature = "schedules")]
    async fn last_tick(&self, schedule: &super::Key<String>) -> Result<Option<SystemTime>>;

    /// Moves that time on. False if it is no longer `from`.
    #[cfg(feature = "schedules")]
    async fn swap_tick(
        &self,
        schedule: &super::Key<String>,
        from: Option<SystemTime>,
        to: SystemTime,
    ) -> Result<bool>;

    /// Stores a thread that no run made. False if the id is taken.
    #[cfg_attr(not(feature = "import"), allow(dead_code))]
    async fn import(
        &self,
        thread: &ThreadKey,
        messages: &[Message],
        state: Option<&Value>,
    ) -> Result<bool>;

    /// As [`Write::Truncate`](super::Write::Truncate). False if the thread is no longer at `version`.
    async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool>;

    /// As [`Write::State`](super::Write::State) with its change. False if anything is no longer as it was read.
    async fn repair_state(&self, repair: &StateRepair) -> Result<bool>;
}
