//! What can go wrong with a store.

use std::error::Error;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// Why the store could not be read or written. The message names the cause and the fix.
#[derive(Clone, Debug)]
pub struct StoreError(Arc<Details>);

#[derive(Debug)]
struct Details {
    kind: StoreErrorKind,
    message: String,
    /// It is only ever read, so the error stays as safe to unwind over as its message.
    source: Option<AssertUnwindSafe<Box<dyn Error + Send + Sync>>>,
}

/// The kinds of [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// There is no space left. Runs go on once there is.
    Full,
    /// The data is damaged, or is not this library's.
    Corrupt,
    /// A newer version of the library wrote it.
    TooNew,
    /// It cannot be opened, reached or locked. That may pass by itself.
    Unavailable,
    /// Its settings are wrong or incomplete, or it refuses this program a right.
    Configuration,
    /// It holds no value of that size.
    TooLarge,
    /// This process can no longer use it, as after a failed sync. Restart the program.
    Closed,
    /// It has lost a run that it once had, as after a restore or a failover.
    WentBack,
}

/// What it takes for an operation that failed to work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remedy {
    Time,
    /// Somebody mends the store, while this process runs on.
    Person,
    /// No later attempt of this process can work.
    None,
}

impl StoreError {
    pub(crate) fn new(kind: StoreErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), source: None }))
    }

    pub(crate) fn caused_by(self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let (kind, message) = (self.kind(), self.to_string());
        Self(Arc::new(Details { kind, message, source: Some(AssertUnwindSafe(source.into())) }))
    }

    /// What kind of error it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.0.kind
    }

    /// Whether it may pass by itself. A person has to mend any other.
    pub fn is_transient(&self) -> bool {
        self.remedy() == Remedy::Time
    }

    pub(crate) fn remedy(&self) -> Remedy {
        use StoreErrorKind::*;
        match self.kind() {
            Unavailable => Remedy::Time,
            Full | Configuration => Remedy::Person,
            Corrupt | TooNew | TooLarge | Closed | WentBack => Remedy::None,
        }
    }

    /// How an error that a driver waits on is shown to other processes.
    #[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
    pub(crate) fn to_report(&self) -> String {
        format!("{:?} {self}", self.kind())
    }

    #[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
    pub(crate) fn from_report(report: &str) -> Option<Self> {
        let (kind, message) = report.trim().split_once(' ')?;
        let kind = match kind {
            "Full" => StoreErrorKind::Full,
            "Configuration" => StoreErrorKind::Configuration,
            _ => StoreErrorKind::Unavailable,
        };
        Some(Self::new(kind, message))
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source.as_ref().map(|source| &*source.0 as _)
    }
}

/// Compares the kinds and the messages.
impl PartialEq for StoreError {
    fn eq(&self, other: &Self) -> bool {
        self.0.kind == other.0.kind && self.0.message == other.0.message
    }
}
