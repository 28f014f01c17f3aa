//! What drivers and steps need of a store.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::{
    Commit, Enqueued, Inherited, NewRun, Result, Retention, RunKey, RunRecord, RunState, ThreadKey,
    ThreadRecord,
};
use crate::agent::Spent;
use crate::types::inbox::InboxEntry;
use crate::types::message::Message;
use crate::types::state_history::StateHistory;
use crate::types::{Day, SandboxSnapshot, Spending, ThreadId};

/// Every position of a thread.
pub(crate) const ALL: Range<u32> = 0..u32::MAX;

#[async_trait::async_trait]
pub(crate) trait RunStore: Retention {
    /// Stores a run and makes it its thread's writer. False if the id is taken, the thread is not as
    /// expected, the fence that it is created under has moved, or its tree is full.
    async fn create_run(&self, run: &NewRun) -> Result<bool>;

    /// Stores the session and applies the writes, all or nothing.
    ///
    /// False if the fence has moved, the run has ended, or its inbox has an entry that the session
    /// has not read. True, with nothing written, if this very commit was the run's last one and the
    /// fence is as that left it.
    async fn commit(&self, commit: &Arc<Commit>) -> Result<bool>;

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>>;

    /// The part of a run that changes, which a store may be able to read for less.
    async fn run_state(&self, run: &RunKey) -> Result<Option<RunState>> {
        Ok(self.run(run).await?.as_ref().map(RunRecord::state))
    }

    /// Sets `cancel_requested`, if the run is open.
    async fn request_cancel(&self, run: &RunKey) -> Result<()>;

    /// Appends to a run's inbox, unless its `thread` has had an entry with the same key.
    async fn enqueue(
        &self,
        run: &RunKey,
        thread: &ThreadId,
        entry: &InboxEntry,
    ) -> Result<Enqueued>;

    /// The entries from the one numbered `from`. The first is number 0.
    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>>;

    /// What counts against the run's budget.
    async fn spent(&self, run: &RunKey) -> Result<Spent>;

    /// One for each day and model, in no order. Deleting a thread changes none of it.
    async fn spending(&self, namespace: &str, days: RangeInclusive<Day>) -> Result<Vec<Spending>>;

    /// How many runs have been created below a root.
    async fn subagents(&self, root: &RunKey) -> Result<u32>;

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>>;

    /// Whether a thread is gone although nobody deleted it.
    async fn has_expired(&self, _: &ThreadKey) -> Result<bool> {
        Ok(false)
    }

    /// Read at one instant.
    async fn state_history(&self, thread: &ThreadKey) -> Result<StateHistory>;

    /// With their positions, which have gaps while calls are under way.
    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>>;

    /// The files as they were when the thread had `length` messages, if that was recorded.
    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>>;

    /// Whether this is a copy that has an open root or a kept thing from its original. `name` is the
    /// root's nonce or the thing's `KeptId`. A root is inherited until it is taken over.
    async fn inherited(&self, _name: &str) -> Result<Option<Inherited>> {
        Ok(None)
    }

    /// Lets a store with a cold tier move a thread there, unless a run has it.
    #[cfg_attr(not(feature = "temporal"), allow(dead_code))]
    async fn archive(&self, _: &ThreadKey) -> Result<()> {
        Ok(())
    }
}
