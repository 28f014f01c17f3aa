use std::fmt;
use std::time::Duration;

use super::wait::Wait;
use crate::types::message::Content;

/// A failed tool call. The model reads the message, and the run goes on.
///
/// Any error converts to it with `?`, which is why it does not implement `std::error::Error`.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolError {
    message: String,
    pub(crate) effect: Effect,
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
    /// The call was not run. The run stalls until its credentials are mended.
    Stall,
    Wait(Box<Wait>),
}

impl ToolError {
    /// An error that tells the model what went wrong and what to do instead.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), effect: Effect::Result, files: Vec::new() }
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

    pub(crate) fn with_effect(effect: Effect, message: impl fmt::Display) -> Self {
        Self { effect, ..Self::new(message) }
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

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
