use std::error::Error;
use std::fmt::{self, Display};
use std::time::Duration;

use crate::util::source::Source;

/// Why a model gave no reply. The message names the cause and the fix, and never holds a key.
#[derive(Clone, Debug)]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    source: Source,
    retry_after: Option<Duration>,
    /// For how many of its client's `idle_timeout`s the attempt waited in vain.
    pub(crate) idle_timeouts: u32,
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
            source: Source::default(),
            retry_after: None,
            idle_timeouts: 0,
            #[cfg(feature = "http-model")]
            repair: None,
        }
    }

    /// Adds the wait that the service asked for.
    #[must_use]
    pub fn with_retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// Adds the underlying error, which [`source`](Error::source) returns. It must hold no key.
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Source::new(source), ..self }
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

impl Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for ModelError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.get()
    }
}
