//! Why a command could not do its work.

use serde_json::Value;

use crate::server::json;
use crate::{Error, RequestError, RequestErrorKind};

pub(super) const FAILED: u8 = 1;
pub(super) const USAGE: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum CliError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Library(#[from] Error),
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
}

impl CliError {
    pub(super) fn request(kind: RequestErrorKind, message: String) -> Self {
        Self::Library(RequestError::new(kind, message).into())
    }

    /// In the form of the HTTP API's errors.
    pub(super) fn json(&self) -> Value {
        match self {
            Self::Usage(_) | Self::Output(_) => json::refusal("invalid_request", self),
            Self::Library(error) => json::error(error),
        }
    }

    pub(super) fn exit_status(&self) -> u8 {
        match self {
            Self::Usage(_) => USAGE,
            Self::Library(error) => exit_status(error),
            Self::Output(_) => FAILED,
        }
    }
}

/// The one place that turns an error of the library into an exit status.
fn exit_status(error: &Error) -> u8 {
    use RequestErrorKind as Kind;

    match error {
        Error::Request(error) => match error.kind() {
            Kind::InvalidId
            | Kind::BlankPrompt
            | Kind::InvalidAttachment
            | Kind::InvalidContext
            | Kind::InvalidInput
            | Kind::InvalidState
            | Kind::InvalidTemporalInput
            | Kind::TooLarge
            | Kind::UnknownAgent
            | Kind::RunIdTaken
            | Kind::MessageIdTaken
            | Kind::InexactFork
            | Kind::SubagentRun
            | Kind::SubagentThread
            | Kind::ThreadExpired
            | Kind::UnknownTurn
            | Kind::RunTruncated
            | Kind::SandboxMismatch
            | Kind::NotPending
            | Kind::WrongDecision
            | Kind::AlreadyDecided
            | Kind::NoFileHistory
            | Kind::NotACopy
            | Kind::UnknownKept
            | Kind::AmbiguousKept
            | Kind::KeptInUse
            | Kind::InvalidSignal
            | Kind::NotAConversation
            | Kind::InvalidImport => USAGE,
            // As with a busy thread, the same command works later.
            Kind::InboxFull => FAILED,
            #[expect(unreachable_patterns)]
            _ => USAGE,
        },
        Error::Setup(_)
        | Error::UnknownRun(_)
        | Error::UnknownThread(_)
        | Error::ThreadExists(_)
        | Error::ThreadBusy { .. }
        | Error::RunActive(_)
        | Error::RunEnded(_)
        | Error::NoOutput { .. }
        | Error::Store(_)
        | Error::Model(_)
        | Error::Sandbox(_)
        | Error::Skill(_) => FAILED,
        #[cfg(feature = "mcp")]
        Error::Mcp(_) => FAILED,
        #[expect(unreachable_patterns)]
        _ => FAILED,
    }
}
