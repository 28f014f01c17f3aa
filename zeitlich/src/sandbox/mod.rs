//! Sandboxes: where an agent's files live and its commands run.

pub mod capability;
mod error;
mod exec;
mod files;
mod handle;
pub(crate) mod history;
#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b"
))]
pub(crate) mod hosted;
mod jobs;
#[cfg(feature = "local")]
pub(crate) mod machine;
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
pub(crate) mod script;
mod tree;
mod virtual_files;

pub use capability::{Activity, Capabilities, Features};
pub use error::{SandboxError, SandboxErrorKind};
pub use exec::{Command, CommandOutput, Exec, OutputStream, Shell};
pub use files::{DirEntry, FileKind, FileSystem, Files, Metadata};
pub use handle::Sandbox;
#[cfg(feature = "bedrock-code-interpreter")]
pub use hosted::bedrock::BedrockCodeInterpreter;
#[cfg(feature = "bedrock-runtime")]
pub use hosted::bedrock::BedrockRuntime;
#[cfg(feature = "daytona")]
pub use hosted::daytona::Daytona;
#[cfg(feature = "e2b")]
pub use hosted::e2b::E2b;
pub use jobs::{Background, JobOwner, JobReport, JobRequest, JobState, Jobs};
#[cfg(feature = "local")]
pub use machine::{InMemory, Local, ParseShellKindError, ShellKind, Workspace};
pub(crate) use manager::AnyManager;
pub use manager::{IntoManager, SandboxManager, Setup};
pub(crate) use operations::Operations;
pub use options::{OnTimeout, OptionName, SandboxOptions};
pub(crate) use provider::ProviderInfo;
pub use provider::{
    Declares, Fork, Pause, ProviderOrSlot, Restore, Resume, SandboxProvider, SandboxRequest, Slot,
    Snapshot,
};
pub use virtual_files::{FileEntry, FileResolver, VirtualFiles};

pub use crate::types::SandboxSnapshot;
