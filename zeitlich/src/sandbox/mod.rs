//! Sandboxes: where an agent's files live and its commands run.

pub mod capability;
pub(crate) mod declaration;
mod default_env;
pub(crate) mod directory;
mod error;
mod exec;
mod files;
mod handle;
pub(crate) mod history;
pub(crate) mod hosting;
mod jobs;
mod manager;
mod operations;
mod options;
mod provider;
pub(crate) mod providers;
mod request;
mod tree;

pub(crate) use declaration::Operations;
pub use declaration::{Declares, ProviderInfo, ProviderOrSlot, Slot};
pub(crate) use default_env::DefaultEnv;
pub use error::{SandboxError, SandboxErrorKind};
pub use exec::{Command, CommandOutput, Exec, OutputStream, Shell, check_variable_name};
pub use files::{DirEntry, FileKind, FileSystem, Files, Metadata};
pub use handle::Sandbox;
pub(crate) use handle::SkillFiles;
pub use jobs::{Background, JobOwner, JobReport, JobRequest, JobState, Jobs};
pub(crate) use manager::AnyManager;
pub use manager::{IntoManager, SandboxManager, Setup};
pub use options::{OnTimeout, OptionName, SandboxOptions};
pub use provider::{Fork, Locality, Pause, Restore, Resume, SandboxProvider, Snapshot};
#[cfg(feature = "bedrock-code-interpreter")]
pub use providers::hosted::bedrock::BedrockCodeInterpreter;
#[cfg(feature = "bedrock-runtime")]
pub use providers::hosted::bedrock::BedrockRuntime;
#[cfg(any(
    feature = "bedrock-code-interpreter",
    feature = "bedrock-runtime",
    feature = "daytona",
    feature = "e2b"
))]
pub use providers::hosted::commands_cancelled;
#[cfg(feature = "daytona")]
pub use providers::hosted::daytona::Daytona;
#[cfg(feature = "e2b")]
pub use providers::hosted::e2b::E2b;
#[cfg(feature = "local")]
pub use providers::machine::{InMemory, Local, ParseShellKindError, ShellKind, Workspace};
pub use providers::virtual_files::{FileEntry, FileResolver, VirtualFiles};
pub(crate) use request::Notes;
pub use request::SandboxRequest;

pub use crate::types::{Activity, Capabilities, Features, SandboxSnapshot};
