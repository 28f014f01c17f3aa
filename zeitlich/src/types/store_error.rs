//! What can go wrong with a store.

use std::fmt;

/// Why the store could not be read or written. The message names the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
}

/// The kinds of [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// There is no space left. Runs can be resumed once there is.
    Full,
    /// The data is damaged, or is not this library's.
    Corrupt,
    /// A newer version of the library wrote it.
    TooNew,
    /// It cannot be opened, reached or locked.
    Unavailable,
    /// Its settings are wrong or incomplete.
    Configuration,
}

impl StoreError {
    pub(crate) fn new(kind: StoreErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// What kind of error it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }
}
