//! Sandboxes: where an agent's files live and its commands run.

pub mod capability;
mod error;
mod exec;
mod files;
mod handle;
pub(crate) mod history;
mod jobs;
mod manager;
pub(crate) mod operations;
mod options;
pub(crate) mod provider;
#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b",
    feature = "local"
))]
pub(crate) mod providers;
mod tree;
mod virtual_files;

pub use capability::{Activity, Capabilities, Features};
pub use error::{SandboxError, SandboxErrorKind};
pub use exec::{Command, CommandOutput, Exec, OutputStream, Shell};
pub use files::{DirEntry, FileKind, FileSystem, Files, Metadata};
pub use handle::Sandbox;
pub use jobs::{Background, JobOwner, JobReport, JobRequest, JobState, Jobs};
pub(crate) use manager::AnyManager;
pub use manager::{IntoManager, SandboxManager, Setup};
pub(crate) use operations::Operations;
pub use options::{OnTimeout, OptionName, SandboxOptions};
pub(crate) use provider::ProviderInfo;
pub use provider::{
    Declares, Fork, Pause, ProviderOrSlot, Restore, Resume, SandboxProvider, SandboxRequest, Slot,
    Snapshot,
};
#[cfg(feature = "bedrock-code-interpreter")]
pub use providers::hosted::bedrock::BedrockCodeInterpreter;
#[cfg(feature = "bedrock-runtime")]
pub use providers::hosted::bedrock::BedrockRuntime;
#[cfg(feature = "daytona")]
pub use providers::hosted::daytona::Daytona;
#[cfg(feature = "e2b")]
pub use providers::hosted::e2b::E2b;
#[cfg(feature = "local")]
pub use providers::machine::{InMemory, Local, ParseShellKindError, ShellKind, Workspace};
pub use virtual_files::{FileEntry, FileResolver, VirtualFiles};

pub use crate::types::SandboxSnapshot;
