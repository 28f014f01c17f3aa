use std::fmt;
use std::time::Duration;

use super::wait::Wait;
use crate::types::message::Content;
use crate::types::{FailureKind, FlowErrorKind};

/// A failed tool call. The model reads the message, and the run goes on.
///
/// Whatever displays converts to it with `?`: any error, a boxed one, and `anyhow`'s with its causes.
/// That is why it does not implement `std::error::Error`.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolError {
    message: String,
    pub(crate) effect: Effect,
    /// What a workflow makes of it.
    pub(crate) kind: FlowErrorKind,
    /// Images and documents that show the failure.
    pub(crate) files: Vec<Content>,
}

impl Eq for ToolError {}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "mcp"), allow(dead_code))]
pub(crate) enum Effect {
    Result,
    /// With the wait that a service asks for.
    Retry(Option<Duration>),
    Rewind,
    /// The call had no effect. The run stalls, and a resume makes the call again.
    Stall(FailureKind),
    /// The program has a mistake, which no model can mend.
    Defect,
    Wait(Box<Wait>),
}

impl ToolError {
    /// An error that tells the model what went wrong and what to do instead.
    pub fn new(message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self { message, effect: Effect::Result, kind: FlowErrorKind::Failed, files: Vec::new() }
    }

    /// An error after which the call is tried again, with the same idempotency key.
    ///
    /// The model reads the message only when the retries are spent.
    pub fn transient(message: impl fmt::Display) -> Self {
        Self::with_effect(Effect::Retry(None), message)
    }

    /// Rejects the whole turn. Its other calls are cancelled; its reply, its results and its changes
    /// to the state go; and the model is asked again. With a `checkpoint` the files go back too.
    ///
    /// The model does not read the reason, but hooks and followers do.
    pub fn rewind(reason: impl fmt::Display) -> Self {
        Self::with_effect(Effect::Rewind, reason)
    }

    /// Stalls the run until a person resumes it, as when a service is down for longer than retries
    /// last. The model reads nothing.
    ///
    /// The call is then made again, with the same idempotency key and without a second approval. So
    /// return this only before the call's effect, or from a call that is safe to repeat.
    pub fn stall(reason: impl fmt::Display) -> Self {
        Self::with_effect(Effect::Stall(FailureKind::Tool), reason)
    }

    /// An error of a call that may have had its effect all the same, as when a service did not answer.
    ///
    /// The model reads the message. A workflow gets an [unknown outcome](FlowErrorKind::Unknown).
    pub fn unknown(message: impl fmt::Display) -> Self {
        Self::of_kind(FlowErrorKind::Unknown, message)
    }

    pub(crate) fn of_kind(kind: FlowErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, ..Self::new(message) }
    }

    pub(crate) fn defect(message: impl fmt::Display) -> Self {
        Self::with_effect(Effect::Defect, message)
    }

    pub(crate) fn with_effect(effect: Effect, message: impl fmt::Display) -> Self {
        Self { effect, ..Self::new(message) }
    }

    /// Whether it stalls the run.
    pub fn is_stall(&self) -> bool {
        matches!(self.effect, Effect::Stall(_))
    }

    /// Whether it rejects the turn.
    pub fn is_rewind(&self) -> bool {
        self.effect == Effect::Rewind
    }

    /// Whether the call is tried again.
    pub fn is_transient(&self) -> bool {
        matches!(self.effect, Effect::Retry(_))
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// No bound on `Error` covers both `Box<dyn Error + Send + Sync>` and the errors that are not `Send`.
impl<E: fmt::Display + Unpin> From<E> for ToolError {
    fn from(error: E) -> Self {
        // The alternate form makes report types, such as anyhow's, show their causes.
        Self::new(format_args!("{error:#}"))
    }
}

/// Never holds. It leaves this type out of the conversion above, which would overlap `From<T> for T`.
#[doc(hidden)]
impl Unpin for ToolError where for<'never> Self: std::error::Error {}
