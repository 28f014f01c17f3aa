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

use crate::sandbox::{SandboxError, SandboxErrorKind};

fn misconfigured(message: impl std::fmt::Display) -> SandboxError {
    SandboxError::new(SandboxErrorKind::Configuration, message)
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
