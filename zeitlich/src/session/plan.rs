//! What steers a run. It is recorded at the start, so a deploy cannot change it in mid-run.

use serde::{Deserialize, Serialize};

use super::ProviderRef;
use super::origin::Origins;
use crate::agent::rules::Lifecycle;
use crate::types::ThreadId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The version of the session's format and logic.
    pub(crate) version: u32,
    pub(crate) agent: String,
    pub(crate) thread: ThreadId,
    /// Where in the thread the prompt goes.
    pub(crate) first_position: u32,
    pub(crate) max_turns: u32,
    /// How many runs are above this one.
    pub(crate) depth: u32,
    pub(crate) parallel_subagents: usize,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_hooks: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_workflow: bool,
    /// Of a workflow, whose hooks hear of nothing else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_hooks_on_calls: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sandbox: Option<SandboxPlan>,
}

impl Plan {
    pub(crate) const VERSION: u32 = 2;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SandboxPlan {
    pub(crate) provider: ProviderRef,
    pub(crate) lifecycle: Lifecycle,
    pub(crate) origins: Origins,
    pub(crate) base_snapshot: BaseSnapshot,
    /// Whether the provider can pause and resume, so that a run that waits holds nothing.
    #[serde(rename = "can_doze")]
    pub(crate) can_pause: bool,
}

/// Whether to take a snapshot before the first turn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BaseSnapshot {
    No,
    /// For the user.
    Requested,
    /// For the later calls of a subagent, if this call does the set-up.
    IfCreated,
}
