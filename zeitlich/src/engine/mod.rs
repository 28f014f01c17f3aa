//! What drives sessions.

#[cfg(feature = "sqlite")]
pub(crate) mod embedded;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::Error;
use crate::step::Events;
use crate::store::{NewRun, RunKey, RunRecord};

/// The record of a run once it has ended or stalled. Dropping this leaves the run working.
pub(crate) type Rest = BoxFuture<'static, Result<RunRecord, Error>>;

#[async_trait::async_trait]
pub(crate) trait Engine: Send + Sync {
    /// Stores a run and sets it going. None if its id or its thread was taken meanwhile.
    async fn start(self: Arc<Self>, run: NewRun, events: Events) -> Result<Option<Rest>, Error>;

    /// Sets a root run going if it was interrupted or has stalled, and otherwise waits for it.
    fn resume(self: Arc<Self>, run: RunKey, events: Events) -> Rest;

    /// Records the wish, and tells the run's driver if it has one.
    async fn request_cancel(&self, run: &RunKey) -> Result<(), Error>;

    /// Whether some process is working on a root run.
    fn is_driven(&self, run: &RunRecord) -> bool;
}
