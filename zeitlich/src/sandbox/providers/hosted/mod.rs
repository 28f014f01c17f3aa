//! The providers whose sandboxes are at a service.
//!
//! Each speaks to its service about a sandbox's life, and gives [`remote`] a way to run a script and
//! to move a file. Commands and file operations are built on those, once.

mod attempt;
#[cfg(any(feature = "bedrock-code-interpreter", feature = "bedrock-runtime"))]
pub(crate) mod bedrock;
#[cfg(any(feature = "daytona", feature = "e2b"))]
mod creation;
#[cfg(feature = "daytona")]
pub(crate) mod daytona;
#[cfg(feature = "e2b")]
pub(crate) mod e2b;
#[cfg(any(feature = "daytona", feature = "e2b"))]
mod http;
mod remote;

use std::time::Duration;

#[cfg(any(feature = "daytona", feature = "e2b"))]
use creation::{DEFAULT_LIFETIME, KEY_LABEL, add_custom, is_address};
pub(crate) use remote::cancels_sent;
use sha2::{Digest, Sha256};

use crate::sandbox::{SandboxError, SandboxErrorKind};

fn misconfigured(message: impl std::fmt::Display) -> SandboxError {
    SandboxError::new(SandboxErrorKind::Configuration, message)
}

/// A name for an [account](crate::sandbox::hosting::Host::account) that shows none of its parts.
fn digest(parts: &[&str]) -> String {
    Sha256::digest(parts.join("\0")).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

/// Whether a request about a sandbox has found it.
#[cfg(any(feature = "bedrock-code-interpreter", feature = "bedrock-runtime", feature = "e2b"))]
fn was_found<T>(result: Result<T, SandboxError>) -> Result<bool, SandboxError> {
    result.map(|_| true).or_else(|error| if error.is_gone() { Ok(false) } else { Err(error) })
}

/// Whole seconds, rounded up, as the services count time.
fn seconds(time: Duration) -> i32 {
    i32::try_from(time.as_millis().div_ceil(1000)).unwrap_or(i32::MAX).max(1)
}

/// Waits until the hosted sandboxes have been told to end the commands whose futures were dropped.
///
/// Await it before the program exits. Otherwise such a command runs on until its time-out.
pub async fn commands_cancelled() {
    cancels_sent(None).await;
}
