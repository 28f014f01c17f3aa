use std::error::Error;
use std::fmt::{self, Display};
use std::io;
use std::time::Duration;

use crate::util::source::Source;

/// Why a sandbox operation or a command could not be carried out.
///
/// A command that exits with a status other than zero is not an error.
#[derive(Clone, Debug)]
pub struct SandboxError {
    kind: SandboxErrorKind,
    message: String,
    source: Source,
    /// The wait that a service asked for, which a run's own retries heed too.
    pub(crate) retry_after: Option<Duration>,
}

/// What the library does about a [`SandboxError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SandboxErrorKind {
    /// The sandbox or snapshot no longer exists. Not retried.
    Gone,
    /// The provider cannot do this, or cannot honour an option. Not retried.
    Unsupported,
    /// It may work next time. Retried; the run stalls when the retries are spent.
    Transient,
    /// A revoked key, a spent quota, a full disk or a missing program. Not retried; the run stalls
    /// until a person has mended it.
    Configuration,
    /// The snapshot cannot be deleted while a sandbox that was restored from it exists. It stays
    /// among what is [kept](crate::Runtime::kept), and no run fails for it.
    InUse,
    /// The provider gave up a request that [was cancelled](super::SandboxRequest::is_cancelled),
    /// and has left nothing behind.
    Cancelled,
    /// Anything else. Not retried.
    Other,
}

impl SandboxError {
    /// An error of this kind. The message should name the cause and the fix.
    pub fn new(kind: SandboxErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), retry_after: None, source: Source::default() }
    }

    /// The sandbox or snapshot of this id no longer exists.
    pub fn gone(id: impl Display) -> Self {
        Self::new(SandboxErrorKind::Gone, format_args!("`{id}` no longer exists"))
    }

    /// An error of the kind [`SandboxErrorKind::Unsupported`].
    pub fn unsupported(message: impl Display) -> Self {
        Self::new(SandboxErrorKind::Unsupported, message)
    }

    /// An error of the kind [`SandboxErrorKind::Transient`].
    pub fn transient(message: impl Display) -> Self {
        Self::new(SandboxErrorKind::Transient, message)
    }

    /// An error of the kind [`SandboxErrorKind::Cancelled`].
    pub fn cancelled() -> Self {
        Self::new(SandboxErrorKind::Cancelled, "the request was cancelled")
    }

    /// An error of the kind [`SandboxErrorKind::Other`].
    pub fn other(message: impl Display) -> Self {
        Self::new(SandboxErrorKind::Other, message)
    }

    /// Adds the underlying error, which [`source`](Error::source) returns. It must hold no key.
    #[must_use]
    pub fn with_source(self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { source: Source::new(source), ..self }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> SandboxErrorKind {
        self.kind
    }

    /// Whether the sandbox or snapshot no longer exists.
    pub fn is_gone(&self) -> bool {
        self.kind == SandboxErrorKind::Gone
    }
}

impl Display for SandboxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for SandboxError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.source.get()
    }
}

/// A missing file is not a missing sandbox, so this never gives [`SandboxErrorKind::Gone`].
impl From<io::Error> for SandboxError {
    fn from(error: io::Error) -> Self {
        let described = match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::new(SandboxErrorKind::Configuration, format_args!("{error}; free some space"))
            }
            io::ErrorKind::NetworkUnreachable => Self::transient(&error),
            _ if crate::util::descriptors::are_used_up(&error) => Self::transient(&error),
            _ => Self::other(&error),
        };
        described.with_source(error)
    }
}
