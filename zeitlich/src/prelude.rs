//! What most programs need, for `use zeitlich::prelude::*`.

pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool, workflow};

pub use crate::agent::{Budget, Compaction};
pub use crate::hook::{Before, HookResult, Hooks, ToolHooks, ToolUse, for_tool};
#[cfg(feature = "anthropic")]
pub use crate::model::Anthropic;
#[cfg(feature = "bedrock")]
pub use crate::model::Bedrock;
#[cfg(feature = "gemini")]
pub use crate::model::Gemini;
#[cfg(feature = "openai")]
pub use crate::model::OpenAi;
#[cfg(feature = "openai-responses")]
pub use crate::model::OpenAiResponses;
pub use crate::model::{AnyService, Fallback, Limited};
pub use crate::sandbox::{
    Files, Fork, Jobs, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError,
    SandboxManager, SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot, Shell,
    Snapshot,
};
#[cfg(feature = "local")]
pub use crate::sandbox::{InMemory, Local, ShellKind, Workspace};
pub use crate::skill::{Skill, Skills};
#[cfg(feature = "tools")]
pub use crate::tool::builtin::{
    AskUserQuestion, Bash, FileEdit, FileMultiEdit, FileRead, FileWrite, Glob, Grep, JobRead,
    JobStop, JobWait, TaskCreate, TaskGet, TaskList, TaskUpdate,
};
pub use crate::tool::{Borrows, CallContext, Context, Resource, State, ToolError, ToolOutput};
#[cfg(feature = "schedules")]
pub use crate::workflow::Schedule;
pub use crate::workflow::{Flow, FlowError};
pub use crate::{EventKind, Exit, RunContext, RunRequest, Runtime, SandboxId};
