//! The providers whose sandboxes are on this machine.
//!
//! Each puts a [`disk`] together with a [`shell`].

mod disk;
mod durable;
mod git;
mod in_memory;
mod local;
mod open;
mod platform;
mod programs;
mod shell;
mod workspace;

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::Duration;

pub use in_memory::InMemory;
pub use local::Local;
#[cfg(feature = "sqlite")]
pub(crate) use local::backup::FilesBackup;
pub use shell::{ParseShellKindError, ShellKind};
pub use workspace::Workspace;

use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::types::SandboxId;

/// Where commands see a workspace whose real place does not matter. It is the same in every fork,
/// so absolute paths in files and links stay valid.
pub(crate) const WORKSPACE: &str = "/workspace";

/// Does blocking work off the async threads.
async fn unblock<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<io::Error> + Send + 'static,
{
    crate::util::sync::blocking(work).await.map_err(io::Error::other)?
}

fn absent_is_fine(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn misconfigured(message: impl Display) -> SandboxError {
    SandboxError::new(SandboxErrorKind::Configuration, message)
}

fn paused(id: &SandboxId) -> SandboxError {
    SandboxError::other(format_args!("the sandbox `{id}` is paused; resume it first"))
}

fn refuse_time_to_live(time_to_live: Option<Duration>) -> Result<(), SandboxError> {
    let message = "a sandbox on this machine stays until it is destroyed; give no time to live";
    time_to_live.map_or(Ok(()), |_| Err(SandboxError::unsupported(message)))
}

/// A setting's value, without the user and the password if it is a URL.
fn without_password(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    let host = rest.split('/').next().and_then(|it| it.rfind('@')).map_or(0, |at| at + 1);
    // `git@` names no person, and Cargo's name for a registry depends on it.
    let start = if rest.starts_with("git@") { 0 } else { host };
    format!("{scheme}://{}", &rest[start..])
}

fn invalid(message: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
