//! What drives sessions.

mod deadline;
#[cfg(feature = "sqlite")]
pub(crate) mod embedded;
mod round;
#[cfg(test)]
mod simulation;
#[cfg(feature = "temporal")]
pub(crate) mod temporal;

use std::sync::Arc;

use deadline::{deadline, deny_overdue};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use round::Round;

use crate::error::Error;
use crate::execution::step::Events;
use crate::store::{NewRun, RunKey, RunRecord};
use crate::types::{StoreError, StoreErrorKind};

/// The record of a run once it has ended or stalled. Dropping this leaves the run working.
pub(crate) type RunFuture = BoxFuture<'static, Result<RunRecord, Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Intent {
    /// Sets it going if it was interrupted, has stalled or has a letter.
    Resume,
    /// The same, but a stall is left until its deadline.
    #[cfg(feature = "server")]
    Tend,
    Watch,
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

    /// Records the wish, and sees to it that a driver acts on it.
    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error>;

    /// Whether an open root run goes on without being resumed.
    async fn is_driven(&self, run: &RunKey) -> Result<bool, Error>;

    /// The roots of every namespace that have work to do and nobody to do it.
    #[cfg(feature = "server")]
    async fn neglected(&self) -> Result<Vec<RunKey>, Error> {
        Ok(Vec::new())
    }

    /// Whether a run belongs to one process, so that no other can join in the work.
    fn is_exclusive(&self) -> bool;

    /// Waits until an error keeps this process from taking steps.
    async fn failure(&self) -> Error {
        std::future::pending().await
    }

    /// Waits until this process has no step under way.
    async fn shut_down(&self);
}

/// Runs `work` to its end, whether or not the caller keeps waiting.
fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> BoxFuture<'static, Result<T, Error>> {
    tokio::spawn(work).map(|joined| joined.unwrap_or_else(|_| Err(stopped()))).boxed()
}

/// Runs `work` for as long as the caller keeps the result.
fn attached(work: impl Future<Output = Result<RunRecord, Error>> + Send + 'static) -> RunFuture {
    let task = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(work));
    task.map(|joined| joined.unwrap_or_else(|_| Err(stopped()))).boxed()
}

fn stopped() -> Error {
    unavailable("the task that drove the run has stopped; resume the run")
}

fn unavailable(message: impl std::fmt::Display) -> Error {
    StoreError::new(StoreErrorKind::Unavailable, message).into()
}
