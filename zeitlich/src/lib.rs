//! Durable AI agents whose sandbox needs are checked by the compiler.

// Lets the library use its own macros, which name it `::zeitlich`.
extern crate self as zeitlich;

pub mod agent;
mod context;
mod id;
pub mod message;
pub mod model;
pub mod sandbox;
mod text;
pub mod tool;
mod usage;

pub use context::RunContext;
pub use id::{RunId, SandboxId, ThreadId};
pub use usage::Usage;
pub use zeitlich_macros::{agent, sandbox_provider, sandbox_slot, subagent, tool};
pub use {schemars, serde, serde_json};

#[cfg(feature = "testing")]
pub mod testing;
