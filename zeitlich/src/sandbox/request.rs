use tokio_util::sync::CancellationToken;

use super::SandboxOptions;

/// Asks a provider for a new sandbox or snapshot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SandboxRequest {
    /// The same for every attempt at this request and for no other, also across stores.
    ///
    /// It has at most 64 characters of `a-z`, `0-9` and `-`, so it can serve as a name.
    pub key: String,
    /// The options, all of which the provider [supports](super::SandboxProvider::supports).
    pub options: SandboxOptions,
    pub(crate) cancellation: CancellationToken,
}

impl SandboxRequest {
    /// A request with a new key.
    pub fn new(options: SandboxOptions) -> Self {
        Self::with_key(crate::util::random::token(), options)
    }

    pub(crate) fn with_key(key: String, options: SandboxOptions) -> Self {
        Self { key, options, cancellation: CancellationToken::new() }
    }

    /// Whether this asks for a checkpoint that its run no longer needs. The provider may then stop,
    /// leave nothing behind, and return [`SandboxError::cancelled`](super::SandboxError::cancelled).
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }
}
