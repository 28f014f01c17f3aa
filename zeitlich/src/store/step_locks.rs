//! Which attempt is at work on a step, where several workers share a run.
//!
//! A lock only keeps a second attempt waiting while the first is alive. What may be committed is
//! settled by the claim in the session.

use std::time::Duration;

use super::{Result, RunKey};
use crate::session::StepId;
use crate::types::Event;

#[derive(Clone, Debug)]
pub(crate) struct StepLock {
    pub(crate) run: RunKey,
    pub(crate) step: StepId,
    pub(crate) attempt: u64,
    /// How long it holds without being renewed, by the store's clock.
    pub(crate) length: Duration,
}

/// What an attempt learns when it renews its lock.
pub(crate) struct Renewal {
    /// False if the lock had lapsed, and then nothing was written.
    pub(crate) is_held: bool,
    /// The run's, unless that is gone.
    pub(crate) fence: Option<i64>,
    pub(crate) cancel_requested: bool,
}

#[async_trait::async_trait]
pub(crate) trait StepLocks: Send + Sync {
    /// Takes a lock that is free, or renews one that is the caller's. False if it is another's.
    async fn lock_step(&self, lock: &StepLock) -> Result<bool>;

    async fn renew_lock(&self, lock: &StepLock) -> Result<Renewal>;

    /// Frees the lock, if it is the caller's.
    async fn unlock_step(&self, lock: &StepLock) -> Result<()>;

    /// The attempt that has the lock.
    async fn lock_holder(&self, run: &RunKey, step: StepId) -> Result<Option<u64>>;

    /// [Publishes](super::EventLog::publish) an attempt's events, unless its lock has lapsed.
    async fn publish_locked(
        &self,
        lock: &StepLock,
        root: &RunKey,
        events: Vec<Event>,
    ) -> Result<()>;
}
