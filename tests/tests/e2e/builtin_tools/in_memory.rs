//! The suite, on files in memory with the virtual shell.

#[path = "suite/mod.rs"]
mod suite;

use tempfile::TempDir;
use zeitlich::sandbox::{InMemory, Sandbox, SandboxOptions, SandboxProvider, SandboxRequest};

async fn sandbox() -> (Sandbox, Option<TempDir>) {
    let request = SandboxRequest::new(SandboxOptions::new());
    (InMemory::new().create(&request).await.unwrap(), None)
}
