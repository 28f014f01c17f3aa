//! What a provider at a service knows beyond its operations.

use std::fmt;
use std::time::Duration;

use super::SandboxError;
use crate::types::{SandboxId, SandboxSnapshot};

type Result<T> = std::result::Result<T, SandboxError>;

/// Only this library's providers can make one.
pub struct Hosting<'a>(pub(crate) &'a dyn Host);

impl fmt::Debug for Hosting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hosting").finish_non_exhaustive()
    }
}

/// A service says "not found" both of what is gone and of what another account has.
#[async_trait::async_trait]
pub(crate) trait Host: Send + Sync {
    /// A digest of what decides which sandboxes the provider sees: its key, address or region. It
    /// is stored with them. Two may stand for one team, as after a key was rotated.
    async fn account(&self) -> Option<String>;

    /// Whether this account has the sandbox, or knows that it has ended.
    async fn knows_sandbox(&self, id: &SandboxId) -> Result<bool>;

    async fn knows_snapshot(&self, _snapshot: &SandboxSnapshot) -> Result<bool> {
        Ok(false)
    }

    /// How long a run may wait from now on and still find its files, if there is a limit.
    async fn longest_wait(&self, _id: &SandboxId) -> Result<Option<Duration>> {
        Ok(None)
    }
}
