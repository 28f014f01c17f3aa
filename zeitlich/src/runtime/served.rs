//! What the HTTP API needs of a runtime, beyond its public functions.

use std::ops::Range;

use super::Runtime;
use crate::error::Error;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{RunContext, RunId, ThreadId};

impl Runtime {
    /// The agents that a request can name.
    pub(crate) fn agent_names(&self) -> Vec<&'static str> {
        self.registry.top_level_names()
    }

    pub(crate) fn max_turns_of(&self, agent: &str) -> Option<u32> {
        Some(self.registry.agent(agent).ok()?.definition.max_turns)
    }

    /// Refuses a run that is unknown or is a subagent's.
    pub(crate) async fn check_root(&self, run: &RunId) -> Result<(), Error> {
        self.root(run).await.map(drop)
    }

    pub(crate) async fn context_of(&self, run: &RunId) -> Result<RunContext, Error> {
        Ok(self.record(run).await?.input.context)
    }

    pub(crate) async fn journal(
        &self,
        root: &RunId,
        after: u32,
        limit: u32,
    ) -> Result<Vec<Entry>, Error> {
        Ok(self.store.journal(&self.key(root.clone()), after, limit).await?)
    }

    pub(crate) async fn messages(
        &self,
        thread: &ThreadId,
        at: Range<u32>,
    ) -> Result<Vec<(u32, Message)>, Error> {
        Ok(self.store.messages(&self.key(thread.clone()), at).await?)
    }
}
