//! The error of the runtime's operations.

use std::fmt;

use crate::model::ModelError;
use crate::sandbox::SandboxError;
use crate::skill::SkillError;
use crate::types::{Exit, RequestError, RequestErrorKind, RunId, StoreError, ThreadId};

/// Why the runtime could not do what it was asked.
///
/// A run that starts and goes wrong is not an error here: its outcome has the [`Exit`]. The message
/// names the cause and the fix. [`source`](std::error::Error::source) gives the underlying error,
/// if there is one that can hold no secret.
///
/// `{:?}` shows the message, so that a `main` that returns this prints something readable. `{:#?}`
/// shows the variant and its fields.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runtime lacks an agent, a model, a provider or a resource, or has one twice.
    #[error("{0}")]
    Setup(String),

    /// The request cannot be carried out as it is. Nothing was changed.
    #[error(transparent)]
    Request(#[from] RequestError),

    /// There is no run with this id.
    #[error("there is no run `{0}`; list the runs to find its id")]
    UnknownRun(RunId),

    /// There is no thread with this id.
    #[error("there is no thread `{0}`; check that it is a thread's id, and in this namespace")]
    UnknownThread(ThreadId),

    /// A new thread cannot have this id.
    #[error("the thread `{0}` already exists; continue it, or choose another id")]
    ThreadExists(ThreadId),

    /// Another run has the thread until it ends.
    #[error(
        "the thread `{thread_id}` belongs to the run `{run_id}`; wait for that, resume it or cancel it"
    )]
    #[non_exhaustive]
    ThreadBusy {
        /// The thread.
        thread_id: ThreadId,
        /// The run that has it.
        run_id: RunId,
    },

    /// The run is being worked on, here or in another process.
    #[error("the run `{0}` is being worked on; wait for it, or cancel it")]
    RunActive(RunId),

    /// The run is ending or has ended, so nothing can be sent to it.
    #[error("the run `{0}` has ended; start another on its thread")]
    RunEnded(RunId),

    /// The run did not complete, so it has no output.
    #[error("the run `{run_id}` {exit}")]
    #[non_exhaustive]
    NoOutput {
        /// The run.
        run_id: RunId,
        /// What it did instead.
        exit: Exit,
    },

    /// The store could not be read or written. What it already holds is unharmed by this.
    #[error(transparent)]
    Store(#[from] StoreError),

    /// A model could not be set up.
    #[error(transparent)]
    Model(#[from] ModelError),

    /// A sandbox operation outside a run failed.
    #[error(transparent)]
    Sandbox(#[from] SandboxError),

    /// A skill could not be loaded.
    #[error(transparent)]
    Skill(#[from] SkillError),

    /// An MCP server could not be set up.
    #[cfg(feature = "mcp")]
    #[error(transparent)]
    Mcp(#[from] crate::mcp::McpError),
}

impl Error {
    pub(crate) fn request(kind: RequestErrorKind, message: impl fmt::Display) -> Self {
        RequestError::new(kind, message).into()
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return fmt::Display::fmt(self, f);
        }
        let (variant, field): (&str, &dyn fmt::Debug) = match self {
            Self::Setup(message) => ("Setup", message),
            Self::Request(error) => ("Request", error),
            Self::UnknownRun(id) => ("UnknownRun", id),
            Self::UnknownThread(id) => ("UnknownThread", id),
            Self::ThreadExists(id) => ("ThreadExists", id),
            Self::ThreadBusy { thread_id, run_id } => {
                let mut fields = f.debug_struct("ThreadBusy");
                return fields.field("thread_id", thread_id).field("run_id", run_id).finish();
            }
            Self::RunActive(id) => ("RunActive", id),
            Self::RunEnded(id) => ("RunEnded", id),
            Self::NoOutput { run_id, exit } => {
                let mut fields = f.debug_struct("NoOutput");
                return fields.field("run_id", run_id).field("exit", exit).finish();
            }
            Self::Store(error) => ("Store", error),
            Self::Model(error) => ("Model", error),
            Self::Sandbox(error) => ("Sandbox", error),
            Self::Skill(error) => ("Skill", error),
            #[cfg(feature = "mcp")]
            Self::Mcp(error) => ("Mcp", error),
        };
        f.debug_tuple(variant).field(field).finish()
    }
}
