use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::pause::Pause;
use super::{Model, ModelError, ModelErrorKind, Reply, Request};
use crate::tool::ToolSpec;

/// Refusals come back at once, so without a pause the whole queue would collect one each.
const PAUSE_IF_NONE_IS_NAMED: Duration = Duration::from_millis(250);

/// A model that is sent only so many requests at once. Clones share the limit.
///
/// The others wait in the order that they came, and that is no part of a client's `idle_timeout`.
/// After a transient error they also wait for its `Retry-After`, or else for a quarter of a second.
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
    pause: Arc<Pause>,
}

impl<M: Model> Limited<M> {
    /// Lets `model` have this many requests under way, and at least one.
    pub fn new(model: M, requests: usize) -> Self {
        let permits = Arc::new(Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS)));
        Self { model, permits, pause: Arc::default() }
    }
}

impl<M: Model> Model for Limited<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.model.check(tools)
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        // The semaphore is never closed.
        let _permit = self.permits.acquire().await;
        while let Some(left) = self.pause.left() {
            tokio::time::sleep(left).await;
        }
        self.model.reply(request).await.inspect_err(|error| {
            if error.kind() == ModelErrorKind::Transient {
                self.pause.extend(error.retry_after().unwrap_or(PAUSE_IF_NONE_IS_NAMED));
            }
        })
    }
}
