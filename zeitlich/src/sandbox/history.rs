//! What a provider on this machine keeps of the changes that a run makes.

use std::fmt;
use std::sync::Arc;

use super::SandboxError;
use crate::types::{Applied, Diff};

type Result<T> = std::result::Result<T, SandboxError>;

/// One run's history, which need not exist yet. Only this library's providers can make one.
pub struct History {
    pub(crate) record: Arc<dyn Record>,
    /// Whether the provider wants calls to be recorded.
    pub(crate) is_on: bool,
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}

#[async_trait::async_trait]
pub(crate) trait Record: Send + Sync {
    /// Notes that the run has got this sandbox, after this many turns.
    async fn enter(&self, turn: u32) -> Result<()>;
    /// Saves the files as they are before a call of this turn.
    async fn begin(&self, turn: u32) -> Result<Box<dyn Recording>>;
    async fn diff(&self) -> Result<Diff>;
    async fn undo(&self, after_turn: u32) -> Result<Applied>;
    /// `earlier` has the keys of the thread's earlier histories. None if the sandbox is no copy.
    async fn apply(&self, earlier: Vec<String>) -> Result<Option<Applied>>;
    async fn delete(&self) -> Result<()>;
}

/// A call that is under way. If this is dropped, the next use of the history ends the call.
#[async_trait::async_trait]
pub(crate) trait Recording: Send + Sync {
    async fn end(self: Box<Self>) -> Result<()>;
}
