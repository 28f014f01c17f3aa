//! What most programs need, for `use zeitlich::prelude::*`.

pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool};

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
#[cfg(feature = "local")]
pub use crate::sandbox::InMemory;
#[cfg(feature = "local")]
pub use crate::sandbox::Local;
#[cfg(feature = "local")]
pub use crate::sandbox::ShellKind;
#[cfg(feature = "local")]
pub use crate::sandbox::Workspace;
pub use crate::sandbox::{
    Files, Fork, Jobs, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError,
    SandboxManager, SandboxOptions, SandboxProvider, SandboxRequest, SandboxSnapshot, Shell,
    Snapshot,
};
pub use crate::skill::{Skill, Skills};
#[cfg(feature = "tools")]
pub use crate::tool::builtin::AskUserQuestion;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::Bash;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::FileEdit;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::FileMultiEdit;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::FileRead;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::FileWrite;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::Glob;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::Grep;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::JobRead;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::JobStop;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::JobWait;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::TaskCreate;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::TaskGet;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::TaskList;
#[cfg(feature = "tools")]
pub use crate::tool::builtin::TaskUpdate;
pub use crate::tool::{CallContext, Resource, State, ToolError, ToolOutput};
pub use crate::{EventKind, Exit, RunContext, RunRequest, Runtime, SandboxId};
