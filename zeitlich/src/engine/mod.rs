//! What drives sessions.

#[cfg(any(feature = "sqlite", test))]
pub(crate) mod embedded;
mod shared;
#[cfg(test)]
mod simulation;
#[cfg(feature = "temporal")]
pub(crate) mod temporal;
mod turn;

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
#[cfg(any(feature = "sqlite", test))]
pub(crate) use shared::machine::Machine;
#[cfg(feature = "postgres")]
pub(crate) use shared::machine::is_on_disk;
use tokio_util::sync::CancellationToken;
pub(crate) use turn::{Line, Turn};

use crate::error::Error;
use crate::execution::registry::Provider;
use crate::execution::step::Events;
use crate::session::ProviderRef;
use crate::store::{DriverState, Intent, NewRun, RunKey, RunRecord, ThreadRefs};
use crate::types::{RunId, StoreError, StoreErrorKind};

/// The record of a run once it has ended or is parked. Dropping this leaves the run working.
pub(crate) type RunFuture = BoxFuture<'static, Result<RunRecord, Error>>;

/// What is about to be deleted, with all runs below it.
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub(crate) enum Deletion<'a> {
    Threads(&'a [ThreadRefs]),
    Runs(&'a [RunId]),
}

/// What became of a run that an engine was to [recover](Engine::recover).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recovered {
    /// It has stopped, or another process has it.
    Done,
    /// Its files are on another machine.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    NotHere,
}

#[async_trait::async_trait]
pub(crate) trait Engine: Send + Sync {
    /// Stores a run and sets it going. None if its id or its thread was taken meanwhile.
    async fn start(
        self: Arc<Self>,
        run: NewRun,
        events: Events,
    ) -> Result<Option<RunFuture>, Error>;

    /// Waits for a root run, as it was just read.
    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<RunFuture, Error>;

    /// Works on a root that nobody has, unless another process is quicker. Once `stop` is
    /// cancelled, it no longer waits for room.
    async fn recover(
        self: Arc<Self>,
        _: RunKey,
        _: Turn,
        _stop: CancellationToken,
    ) -> Result<Recovered, Error> {
        Ok(Recovered::Done)
    }

    /// Records the request, and sees to it that a driver acts on it.
    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error>;

    /// Whether an open root goes on without being resumed.
    async fn driver_state(&self, root: &RunKey) -> Result<DriverState, Error>;

    /// The parked roots of every namespace whose deadlines have come, unless the engine meets
    /// those by itself.
    async fn timers_due(&self, _now: SystemTime) -> Result<Vec<RunKey>, Error> {
        Ok(Vec::new())
    }

    /// The roots of every namespace that have work to do and nobody to do it.
    async fn orphaned_runs(&self) -> Result<Vec<RunKey>, Error> {
        Ok(Vec::new())
    }

    /// The oldest queued roots of every namespace, unless this process takes none.
    async fn queued_runs(&self, _most_of_each: u32) -> Result<Vec<RunKey>, Error> {
        Ok(Vec::new())
    }

    /// Deletes what the engine itself holds of them.
    async fn before_delete(&self, _namespace: &Arc<str>, _: Deletion<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// Refuses what a provider has made on another machine, where this one would find it gone.
    fn check_reach(&self, _: &ProviderRef, _here: Option<&Provider>) -> Result<(), Error> {
        Ok(())
    }

    /// Whether a run belongs to one process, so that no other can join in the work.
    fn is_exclusive(&self) -> bool;

    /// Waits until an error keeps this process from taking steps.
    async fn failure(&self) -> Error {
        std::future::pending().await
    }

    /// Waits until this process has no more work of its own.
    async fn shut_down(&self);

    /// Waits for the steps under way, and leaves all later ones to other processes.
    async fn drain(&self) {
        self.shut_down().await;
    }
}

/// Runs `work` to its end, whether or not the caller keeps waiting.
fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> BoxFuture<'static, Result<T, Error>> {
    tokio::spawn(work).map(|joined| joined.unwrap_or_else(|_| Err(task_lost()))).boxed()
}

/// Runs `work` for as long as the caller keeps the result.
fn attached(work: impl Future<Output = Result<RunRecord, Error>> + Send + 'static) -> RunFuture {
    let task = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(work));
    task.map(|joined| joined.unwrap_or_else(|_| Err(task_lost()))).boxed()
}

fn task_lost() -> Error {
    unavailable("the task that drove the run has stopped; resume the run")
}

fn unavailable(message: impl std::fmt::Display) -> Error {
    StoreError::new(StoreErrorKind::Unavailable, message).into()
}
