use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::cooldown::Cooldown;
use super::{Model, ModelError, ModelErrorKind, Reply, Request, Tariff, WorkClock};
use crate::tool::ToolSpec;

/// Refusals come back at once, so without a pause the whole queue would collect one each.
const DEFAULT_COOLDOWN: Duration = Duration::from_millis(250);

/// A model that is sent only so many requests at once. Clones share the limit.
///
/// The others wait in the order that they came, which is no part of a client's `idle_timeout` or of
/// a run's budget. After a transient error they also wait for a quarter of a second, or for its
/// `Retry-After` unless a [`Fallback`](super::Fallback) has another model for them.
///
/// ```
/// use zeitlich::model::{Limited, Model};
/// use zeitlich::testing::{Answer, ScriptedModel};
///
/// let model = Limited::new(ScriptedModel::new([Answer::text("Hi")]), 16);
/// assert_eq!(model.name(), "scripted");
/// ```
#[derive(Clone, Debug)]
pub struct Limited<M> {
    model: M,
    permits: Arc<Semaphore>,
    cooldown: Arc<Cooldown>,
}

impl<M: Model> Limited<M> {
    /// Lets `model` have this many requests under way, and at least one.
    pub fn new(model: M, requests: usize) -> Self {
        let permits = Arc::new(Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS)));
        Self { model, permits, cooldown: Arc::default() }
    }

    async fn wait_for_permit(
        &self,
        request: Request<'_>,
    ) -> Result<Option<SemaphorePermit<'_>>, ModelError> {
        let longest_wait = if request.has_fallback { DEFAULT_COOLDOWN } else { Duration::MAX };
        self.cooldown.check(self.name(), longest_wait)?;
        let _queued = request.clock.map(WorkClock::stop);
        // The semaphore is never closed.
        let permit = self.permits.acquire().await.ok();
        while let Some(left) = self.cooldown.left() {
            self.cooldown.check(self.name(), longest_wait)?;
            tokio::time::sleep(left).await;
        }
        Ok(permit)
    }
}

impl<M: Model> Model for Limited<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.model.check(tools)
    }

    fn context_window(&self) -> Option<u64> {
        self.model.context_window()
    }

    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        self.model.__tariffs()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let _permit = self.wait_for_permit(request).await?;
        self.model.reply(request).await.inspect_err(|error| {
            if error.kind() == ModelErrorKind::Transient {
                self.cooldown.extend(error.retry_after().unwrap_or(DEFAULT_COOLDOWN));
            }
        })
    }
}
