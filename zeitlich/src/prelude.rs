//! What most programs need, for `use zeitlich::prelude::*`.

pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool};

#[cfg(feature = "local")]
pub use crate::sandbox::InMemory;
pub use crate::sandbox::{
    Files, Fork, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError, SandboxProvider,
    SandboxRequest, SandboxSnapshot, Shell, Snapshot,
};
pub use crate::tool::{CallContext, Resource, State, ToolError, ToolOutput};
pub use crate::{RunContext, SandboxId};
