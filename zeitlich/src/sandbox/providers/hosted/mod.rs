//! The providers whose sandboxes are at a service.
//!
//! Each speaks to its service about a sandbox's life, and gives [`remote`] a way to run a script and
//! to move a file. Commands and file operations are built on those, once.

mod attempt;
#[cfg(any(feature = "bedrock-code-interpreter", feature = "bedrock-runtime"))]
pub(crate) mod bedrock;
#[cfg(feature = "daytona")]
pub(crate) mod daytona;
#[cfg(feature = "e2b")]
pub(crate) mod e2b;
#[cfg(any(feature = "daytona", feature = "e2b"))]
mod http;
mod remote;

use std::net::IpAddr;
use std::time::Duration;

pub(crate) use remote::cancels_sent;
use serde_json::Value;

use crate::sandbox::{SandboxError, SandboxErrorKind, SandboxOptions};

/// The label that holds the key under which a sandbox was made.
const KEY_LABEL: &str = "zeitlich-key";

/// For a sandbox that is renewed while a run works in it.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(300);

fn misconfigured(message: impl std::fmt::Display) -> SandboxError {
    SandboxError::new(SandboxErrorKind::Configuration, message)
}

/// Whole seconds, rounded up, as the services count time.
fn seconds(time: Duration) -> i32 {
    i32::try_from(time.as_millis().div_ceil(1000)).unwrap_or(i32::MAX).max(1)
}

/// Whether a host in a network rule is an IP address or a range of them.
fn is_address(host: &str) -> bool {
    host.split('/').next().is_some_and(|address| address.parse::<IpAddr>().is_ok())
}

/// Adds those of a provider's own options that are set to the body of a request.
fn add_custom(body: &mut Value, options: &SandboxOptions, fields: &[(&str, &str)]) {
    for (option, field) in fields {
        if let Some(value) = options.custom.get(*option) {
            body[*field] = value.clone();
        }
    }
}

/// Waits until the hosted sandboxes have been told to end the commands whose futures were dropped.
///
/// Await it before the program exits. Otherwise such a command runs on until its time-out.
pub async fn commands_cancelled() {
    cancels_sent(None).await;
}
