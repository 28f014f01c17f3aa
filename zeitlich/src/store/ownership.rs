//! Which process drives a tree of runs.
//!
//! An open store is one driver. A root names its driver from when it is created or taken over until
//! it is released, or a commit parks or ends it.
//!
//! A root that is queued waits for a driver with room for it. It leaves the queue when it is taken
//! over, or with a commit.

use std::time::{Duration, SystemTime};

use super::{DriverState, Fence, Result, RunKey, RunRecord};
use crate::types::StoreError;

#[async_trait::async_trait]
pub(crate) trait Ownership: Send + Sync {
    /// This driver's name, which no other ever has.
    fn driver_id(&self) -> &str;

    /// `Gone` once another driver has died, or has been frozen for its whole lease. A wrong `Gone`
    /// is safe, since the fence then refuses that driver's commits.
    async fn driver_state(&self, driver: &str) -> Result<DriverState>;

    /// How often this driver has been frozen for so long that others may have taken it for gone. It
    /// counts a freeze from the moment that it ends, and costs next to nothing.
    fn lapses(&self) -> u64;

    /// Shows other processes what this driver waits on, where a store that takes no commit can.
    fn report_store_error(&self, error: Option<&StoreError>);

    /// Gives an open root to this driver, and raises its fence. With `most_at_work`, live drivers
    /// must have fewer than that many other roots of its namespace.
    async fn take_over(&self, fence: &Fence, most_at_work: Option<u32>) -> Result<TakeOver>;

    /// Leaves a run of this driver without one, unless the fence has moved.
    async fn release(&self, fence: &Fence) -> Result<()>;

    /// Queues an open root, unless the fence has moved. It has no `wake_at` meanwhile.
    async fn queue(&self, fence: &Fence) -> Result<()>;

    /// The oldest queued roots of every namespace, up to `most_of_each`.
    async fn queued(&self, most_of_each: u32) -> Result<Vec<RunKey>>;

    /// Whether a driver has been on the machine of this name within `time`.
    async fn has_seen_machine(&self, _name: &str, _within: Duration) -> Result<bool> {
        Ok(false)
    }

    /// This driver's roots that somebody has cancelled, written to or begun to follow.
    async fn signals(&self) -> Result<Vec<RunSignals>>;

    /// The parked roots of every namespace whose `wake_at` has come.
    async fn timers_due(&self, now: SystemTime) -> Result<Vec<RunKey>>;

    /// The roots of every namespace that may [need](super::Need::Driver) a driver, each with the one
    /// that it names. It may list more, but no run that is only parked or queued.
    async fn unparked(&self) -> Result<Vec<(RunKey, Option<String>)>>;
}

/// What other processes want of a run's driver.
pub(crate) struct RunSignals {
    pub(crate) run: RunKey,
    pub(crate) cancel_requested: bool,
    pub(crate) has_unread: bool,
    /// Somebody has [subscribed](super::EventLog::subscribe) to its events.
    pub(crate) is_followed: bool,
}

#[derive(Debug)]
pub(crate) enum TakeOver {
    Taken(Box<RunRecord>, Loss),
    /// The fence had moved, or the run had ended.
    TooLate,
    NamespaceFull,
}

/// Whether the store has lost commits of a tree, as in a failover to a replica that lagged.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) enum Loss {
    None,
    /// The only driver that could tell is gone.
    Possible,
    Certain,
}
