//! End-to-end tests through the public API.

mod backups;
mod builtin_tools;
mod changes;
mod cli;
mod crash_test;
mod errors;
mod fuzz;
#[cfg(target_os = "linux")]
mod hosted;
mod housekeeping;
mod import;
mod in_a_run;
#[cfg(feature = "postgres")]
mod machines;
#[cfg(all(feature = "mcp", target_os = "linux"))]
mod mcp;
mod models;
mod providers;
mod queue;
mod real_model;
mod replay;
mod runs;
mod sandbox_lifecycle;
mod server;
mod skills;
mod stage;
mod store_faults;
mod stored;
mod subagents;
mod subscriber;
#[cfg(feature = "temporal")]
mod temporal;
mod traces;
mod virtual_files;
mod workflows;
