//! Where threads and runs are kept.
//!
//! A store is a few small traits, split by who calls them:
//!
//! | Trait | Caller |
//! |---|---|
//! | [`RunStore`] | drivers and steps, which also read the lists of [`Retention`] |
//! | [`Catalog`], [`Retention`] | the runtime, to list and to delete |
//! | [`Changes`], [`EventLog`] | whoever waits for a run that another process drives |
//! | `Ownership` | the embedded engine, to give a tree of runs one driver |
//! | `StepLocks` | Temporal's workers, to give a step one attempt |
//! | `DeletedWorkflows` | Temporal's clients, to tell a deleted run from a lost one |
//! | `Export` | the runtime, to move all that it holds to PostgreSQL |
//!
//! Every operation is atomic by itself and none spans two calls, so a store needs no transaction
//! that it could share with an engine. Races are settled by versions and fences. Any call may be
//! repeated after an error, whether or not it took effect. `suite/` checks these contracts.

mod catalog;
mod changes;
mod commit;
mod delete_plan;
#[cfg(feature = "temporal")]
mod deleted_workflows;
mod event_log;
#[cfg(feature = "postgres")]
mod export;
mod fence_watch;
mod inherited;
mod kept;
mod need;
#[cfg(any(feature = "sqlite", test))]
mod ownership;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod records;
#[cfg(feature = "redis")]
pub(crate) mod redis;
mod retention;
mod retry;
mod run_store;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
#[cfg(feature = "redis")]
mod step_locks;
#[cfg(test)]
#[cfg(feature = "sqlite")]
mod suite;

pub(crate) use catalog::Catalog;
pub(crate) use changes::{Changes, Poller, Stamps, Watch};
#[cfg(any(feature = "sqlite", test))]
pub(crate) use commit::Parked;
pub(crate) use commit::{Commit, Write};
#[cfg(feature = "temporal")]
pub(crate) use deleted_workflows::DeletedWorkflows;
pub(crate) use event_log::{EventCursor, EventLog};
#[cfg(feature = "postgres")]
pub(crate) use export::{Export, ThreadLinks};
pub(crate) use fence_watch::FenceWatch;
pub(crate) use inherited::Inherited;
pub(crate) use kept::{KeptRecord, StoredCheckpoint};
pub(crate) use need::{DriverState, Intent, Need};
#[cfg(any(feature = "sqlite", test))]
pub(crate) use ownership::{Loss, Ownership, RunSignals, TakeOver};
pub(crate) use records::{
    Enqueued, Fence, Key, NewRun, RequestDigests, RunInput, RunKey, RunQuery, RunRecord, RunState,
    StateRepair, ThreadKey, ThreadRecord, ThreadSource,
};
pub(crate) use retention::{DeletePlan, Retention, ThreadRefs};
pub(crate) use retry::StoreRetry;
#[cfg(feature = "sqlite")]
pub(crate) use retry::{Stopwatch, StoreWaits};
pub(crate) use run_store::{ALL, RunStore};
#[cfg(feature = "redis")]
pub(crate) use step_locks::{Renewal, StepLock, StepLocks};

/// What to do about a store that takes no writes since it has moved.
#[cfg(any(feature = "sqlite", feature = "redis"))]
const AFTER_MOVE: &str = "use that; if the copy did not finish, or to give it up and go on here, run \
    `zeitlich promote`";

pub(crate) type Result<T> = std::result::Result<T, crate::types::StoreError>;

/// What a runtime needs of a store, on any engine.
pub(crate) trait Store: Catalog + Retention + Changes {}

impl<S: Catalog + Retention + Changes> Store for S {}
