//! Why a step of a workflow has no value, or the workflow itself has none.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The error of a step, and of a workflow. One that the workflow returns fails its run, except that
/// an [unknown outcome](FlowErrorKind::Unknown) stalls it for a person.
///
/// Whatever displays converts to it with `?`. That is why it does not implement `std::error::Error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlowError {
    kind: FlowErrorKind,
    step: Option<String>,
    message: String,
}

/// The kinds of [`FlowError`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FlowErrorKind {
    /// A tool returned an error, a child run did not complete, or the workflow's own code failed.
    #[default]
    Failed,
    /// A crash, a time-out or a panic interrupted the call. It may have had all of its effect, some
    /// or none.
    Unknown,
    /// A person, a hook or a deadline refused the step. It did not run.
    Denied,
    /// The step was cancelled before it had a value.
    Cancelled,
    /// A child run spent its budget, or that of a run above it.
    Budget,
}

impl FlowError {
    /// An error of the workflow's own.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { kind: FlowErrorKind::Failed, step: None, message: message.to_string() }
    }

    pub(crate) fn of_step(step: &str, kind: FlowErrorKind, message: String) -> Self {
        Self { kind, step: Some(step.to_owned()), message }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> FlowErrorKind {
        self.kind
    }

    /// Whether the step may have had its effect all the same.
    pub fn is_unknown(&self) -> bool {
        self.kind == FlowErrorKind::Unknown
    }

    /// The name of the step that it comes from.
    pub fn step(&self) -> Option<&str> {
        self.step.as_deref()
    }

    /// The message, without the name of the step.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for FlowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.step {
            Some(step) => write!(f, "the step `{step}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl<E: fmt::Display + Unpin> From<E> for FlowError {
    fn from(error: E) -> Self {
        // The alternate form makes report types, such as anyhow's, show their causes.
        Self::new(format_args!("{error:#}"))
    }
}

/// Never holds. It leaves this type out of the conversion above, which would overlap `From<T> for T`.
#[doc(hidden)]
impl Unpin for FlowError where for<'never> Self: std::error::Error {}
