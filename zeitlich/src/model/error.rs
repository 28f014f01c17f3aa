use std::error::Error;
use std::fmt::{self, Display};
use std::time::Duration;

use super::price::Paid;
use crate::util::source::Source;

/// Why a model gave no reply. The message names the cause and the fix, and never holds a key.
#[derive(Clone, Debug)]
pub struct ModelError {
    kind: ModelErrorKind,
    message: String,
    source: Source,
    retry_after: Option<Duration>,
    /// Boxed, so that a `Result` stays small.
    pub(crate) attempt: Box<Attempt>,
}

/// What a built-in client knows of a failed attempt.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attempt {
    /// For how many of its client's `idle_timeout`s it waited in vain.
    pub(crate) idle_timeouts: u32,
    /// Whether the verdict is a service's, which may change its mind or its settings.
    pub(crate) is_from_service: bool,
    /// Whether the model wrote a reply that is of no use.
    pub(crate) is_void: bool,
    /// What was paid for replies that are void.
    pub(crate) wasted: Vec<Paid>,
    pub(crate) request_id: Option<String>,
    /// There if the service found the request invalid, for a cause that may lie in the thread.
    pub(crate) complaint: Option<Complaint>,
}

/// What a service says of a request that it finds invalid.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "http-model"), allow(dead_code))]
pub(crate) struct Complaint {
    /// Its codes and its message, in lower case and without secrets.
    pub(super) words: String,
    /// The places in the body that it blames, such as `messages.0.content.1`.
    pub(super) paths: Vec<String>,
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
    /// The thread does not fit the model. It is compacted, and if it cannot be, this is like
    /// `Rejected`.
    ContextOverflow,
    /// The request is not accepted, and is not retried. The run stalls if a built-in client or an
    /// `HttpModel` has this from its service, and otherwise fails.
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
            attempt: Box::default(),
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

    /// The service's id for the request, which its support asks for.
    pub fn request_id(&self) -> Option<&str> {
        self.attempt.request_id.as_deref()
    }

    pub(super) fn after_wasting(mut self, paid: Vec<Paid>) -> Self {
        self.attempt.wasted.extend(paid);
        self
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
