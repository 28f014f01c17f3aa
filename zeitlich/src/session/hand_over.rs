//! Which agent a run's turns belong to.

use serde::{Deserialize, Serialize};

use super::Session;

/// Empty for as long as that is the agent in the plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Speaker {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) current: Option<String>,
    /// A call has handed over to this one. The rest of that turn is still the earlier agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next: Option<String>,
}

impl Speaker {
    pub(super) fn end_turn(&mut self) {
        self.current = self.next.take().or(self.current.take());
    }
}

impl Session {
    /// For a new run on a thread that an earlier one has handed over.
    pub(crate) fn begin_with(&mut self, agent: &str) {
        self.speaker.current = Some(agent.to_owned());
    }

    /// The agent whose turn is under way.
    pub(crate) fn agent(&self) -> &str {
        self.speaker.current.as_ref().unwrap_or(&self.plan.agent)
    }

    /// The agent that the run was last handed over to.
    pub(crate) fn handed_to(&self) -> Option<&str> {
        self.speaker.next.as_deref().or(self.speaker.current.as_deref())
    }
}
