//! Where a test stands between a driver and its steps.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::pin::Pin;

use crate::error::Error;
use crate::execution::step::{Finished, Scope};
use crate::session::Start;
use crate::types::StoreError;

/// Why a driver had to leave a run in the middle.
pub(crate) enum Halt {
    /// Another driver has taken it over.
    FenceMoved,
    /// This process is leaving, and has finished the steps that it had begun.
    Drained,
    Error(Error),
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Error(error.into())
    }
}

/// An attempt at a step that has not begun yet.
pub(crate) type Work<'a> = Pin<&'a mut (dyn Future<Output = Result<Finished, Halt>> + Send + 'a)>;

#[async_trait::async_trait]
pub(crate) trait StepInterceptor: Debug + RefUnwindSafe + Send + Sync {
    /// Does the work, or halts the driver that holds `fence` part of the way through it.
    async fn watch(
        &self,
        scope: &Scope,
        start: &Start,
        fence: i64,
        work: Work<'_>,
    ) -> Result<Finished, Halt>;
}
