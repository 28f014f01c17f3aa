//! End-to-end tests through the public API.

mod builtin_tools;
mod models;
mod providers;
mod runs;
mod sandbox_lifecycle;
mod stage;
mod subagents;
