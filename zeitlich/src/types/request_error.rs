//! Why a request to the runtime is refused.

use std::error::Error;
use std::fmt::{self, Display};

use crate::util::source::Source;

/// Why a request cannot be carried out as it is. Nothing was changed.
///
/// Branch on its [kind](Self::kind). Its message names the cause and the fix.
///
/// ```
/// use zeitlich::{Error, RequestErrorKind};
///
/// fn was_overtaken(error: &Error) -> bool {
///     matches!(error, Error::Request(why) if why.kind() == RequestErrorKind::AlreadyDecided)
/// }
/// ```
#[derive(Clone, Debug)]
pub struct RequestError {
    kind: RequestErrorKind,
    message: String,
    source: Source,
}

/// The kinds of [`RequestError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RequestErrorKind {
    /// The id of a run, a thread or a message is blank, is too long or has a control character.
    InvalidId,
    /// The prompt has no text, image or document.
    BlankPrompt,
    /// An image or a document is empty, damaged or of a type that models do not take.
    InvalidAttachment,
    /// The context is missing or is not the agent's `context`. Or it or a sandbox option cannot be
    /// written as JSON, or is nested too deeply.
    InvalidContext,
    /// The prompt is not JSON of the agent's `input`.
    InvalidInput,
    /// A repaired state does not fit its agent's `state`, or is nested too deeply.
    InvalidState,
    /// The input of a Temporal workflow does not have the form of a request.
    InvalidTemporalInput,
    /// A prompt, an attachment, the context, the initial files or an answer is over its limit.
    TooLarge,
    /// The request names no agent that can be started here.
    UnknownAgent,
    /// The run's id is taken by a run of another agent or another request. Choose another id.
    RunIdTaken,
    /// The thread has another message with this id. Choose another id.
    MessageIdTaken,
    /// The run is a subagent's. Name its root instead.
    SubagentRun,
    /// The thread is a subagent's. Fork it instead.
    SubagentThread,
    /// The run has no such turn.
    UnknownTurn,
    /// The run is not whole in its thread: its messages were cut, or a recording needs its end.
    RunTruncated,
    /// A fork cannot have the state or the files of its turn. [`inexact`](crate::RunRequest::inexact)
    /// accepts that.
    InexactFork,
    /// The sandbox, snapshot, options or earlier files do not suit the agent or its provider.
    SandboxMismatch,
    /// The run does not wait for this item. Read the run to find what it waits for.
    NotPending,
    /// An approval was answered, or a question was approved. The item is still pending.
    WrongDecision,
    /// Another decision came first, or the item's deadline has denied it.
    AlreadyDecided,
    /// Too many messages or signals wait for the run. Send this one again once it has taken some.
    InboxFull,
    /// The run has no history of its files, so its changes cannot be shown, undone or applied.
    NoFileHistory,
    /// The run did not work on a copy of a directory, so there is nowhere to apply its changes.
    NotACopy,
    /// Nothing that runs have kept has this id.
    UnknownKept,
    /// Several things that runs have kept have this id. Use the id from the list.
    AmbiguousKept,
    /// A thread or an open run needs what was to be removed.
    KeptInUse,
    /// The thread of the TypeScript package is missing, or cannot be read.
    InvalidImport,
    /// The thread has expired. Choose another id, or delete the thread to free its id.
    ThreadExpired,
    /// The run takes no signal of this name, or the value is not of the signal's type.
    InvalidSignal,
    /// A workflow has no conversation: it takes no message, and its thread is its own.
    NotAConversation,
}

impl RequestError {
    /// An error of this kind. The message should name the cause and the fix.
    pub fn new(kind: RequestErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), source: Source::default() }
    }

    /// Adds the underlying error, which [`source`](Error::source) returns.
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Source::new(source), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> RequestErrorKind {
        self.kind
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.message)
    }
}

impl Error for RequestError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.get()
    }
}
