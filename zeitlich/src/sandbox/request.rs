use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::{DefaultEnv, SandboxOptions};
use crate::types::SandboxId;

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
    pub(crate) default_env: DefaultEnv,
    /// Shared with its clones.
    pub(crate) notes: Arc<Mutex<Notes>>,
}

/// What a provider has learnt on the way, which outlasts its failure.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// The sandbox that it has made, and may yet fail to set up.
    pub(crate) made: Option<SandboxId>,
    /// What it needs beside the key to find what it has made. It is stored, and holds no secret.
    pub(crate) clue: Option<String>,
    /// Whether the request is repeated only to remove what it has made.
    #[cfg_attr(not(feature = "e2b"), allow(dead_code))]
    pub(crate) is_for_removal: bool,
}

impl SandboxRequest {
    /// A request with a new key.
    pub fn new(options: SandboxOptions) -> Self {
        Self::with_key(crate::util::random::token(), options)
    }

    pub(crate) fn with_key(key: String, options: SandboxOptions) -> Self {
        let (cancellation, default_env, notes) = Default::default();
        Self { key, options, cancellation, default_env, notes }
    }

    /// Whether this asks for a checkpoint that its run no longer needs. The provider may then stop,
    /// leave nothing behind, and return [`SandboxError::cancelled`](super::SandboxError::cancelled).
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }
}
