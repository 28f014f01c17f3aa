//! Durable AI agents whose sandbox needs are checked by the compiler.

// Without an engine nothing drives the session.
#![cfg_attr(not(feature = "sqlite"), allow(dead_code, unused_imports))]

// Lets the library use its own macros, which name it `::zeitlich`.
extern crate self as zeitlich;

pub mod agent;
#[cfg(feature = "cli")]
pub mod cli;
mod context;
mod engine;
mod error;
mod event;
mod exit;
mod id;
pub mod message;
pub mod model;
pub mod prelude;
mod registry;
mod retry;
mod runtime;
pub mod sandbox;
mod session;
mod step;
mod store;
mod sync;
mod text;
pub mod tool;
mod usage;

pub use context::RunContext;
#[cfg(feature = "sqlite")]
pub use engine::embedded::Embedded;
pub use error::{Error, StoreError, StoreErrorKind};
pub use event::{Event, EventKind};
pub use exit::{Exit, Failure, FailureKind, Kept};
pub use id::{RunId, SandboxId, ThreadId};
pub use retry::RetryPolicy;
pub use runtime::{
    Outcome, RunFilter, RunHandle, RunInfo, RunRequest, RunStatus, Runtime, RuntimeBuilder, Thread,
};
pub use usage::Usage;
pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool};
pub use {schemars, serde, serde_json};

#[cfg(feature = "testing")]
pub mod testing;
