//! Where a test stands between a driver and its steps.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::pin::Pin;

pub(crate) use super::drive::Halt;
use crate::execution::step::{Finished, Scope};
use crate::session::Start;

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
