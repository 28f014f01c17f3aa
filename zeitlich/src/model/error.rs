use std::fmt::Display;
use std::time::Duration;

/// Why a model gave no reply. The message names the cause and the fix, and never holds a key.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    retry_after: Option<Duration>,
    #[cfg(feature = "http-model")]
    pub(super) repair: Option<Repair>,
}

/// How a client can change a refused request so that the service takes it.
#[cfg(feature = "http-model")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repair {
    DropThinking,
    UseResponses,
}

/// What the library does about a [`ModelError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelErrorKind {
    /// Overload, a rate limit or a cut stream. Retried; the run stalls when the retries are spent.
    Transient,
    /// No connection could be made. Like `Transient`, but a run that has had no reply yet gives up
    /// sooner, since the address is probably wrong.
    Unreachable,
    /// A missing or revoked key, a spent quota or an unknown model. Not retried; the run stalls
    /// until a person has mended it.
    Configuration,
    /// The thread does not fit the model. The run fails.
    ContextOverflow,
    /// The service will never accept this request. The run fails.
    Rejected,
}

impl ModelError {
    /// An error of this kind.
    pub fn new(kind: ModelErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            retry_after: None,
            #[cfg(feature = "http-model")]
            repair: None,
        }
    }

    /// Adds the wait that the service asked for.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> ModelErrorKind {
        self.kind
    }

    /// The wait that the service asked for.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}
