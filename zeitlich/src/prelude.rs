//! What most programs need, for `use zeitlich::prelude::*`.

pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool};

#[cfg(feature = "anthropic")]
pub use crate::model::Anthropic;
#[cfg(feature = "openai")]
pub use crate::model::OpenAi;
pub use crate::sandbox::{
    Files, Fork, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError, SandboxManager,
    SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot, Shell, Snapshot,
};
#[cfg(feature = "local")]
pub use crate::sandbox::{InMemory, Local, ShellKind, Workspace};
#[cfg(feature = "tools")]
pub use crate::tool::builtin::{Bash, FileEdit, FileMultiEdit, FileRead, FileWrite, Glob, Grep};
pub use crate::tool::{CallContext, Resource, State, ToolError, ToolOutput};
pub use crate::{EventKind, Exit, RunContext, RunRequest, Runtime, SandboxId};
