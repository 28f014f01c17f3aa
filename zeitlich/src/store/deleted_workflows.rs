//! Temporal deletes a workflow minutes after it was asked to. Until then, that workflow must not
//! pass for the trace of a run that the store has lost.

use super::Result;

#[async_trait::async_trait]
pub(crate) trait DeletedWorkflows: Send + Sync {
    /// Remembers executions for a day, by Temporal's ids.
    async fn note_deleted(&self, namespace: &str, executions: &[String]) -> Result<()>;

    async fn is_deleted(&self, namespace: &str, execution: &str) -> Result<bool>;
}
