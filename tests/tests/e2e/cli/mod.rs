//! The command line, in real processes.
#![cfg(target_os = "linux")]

mod access;
mod approvals;
mod bad_databases;
mod bad_input;
mod changes;
mod check;
mod conversation;
mod copies;
mod database;
mod hosted;
mod housekeeping;
mod import;
mod instructions;
mod kill;
mod mcp;
#[cfg(feature = "mcp")]
mod mcp_waits;
mod models;
mod money;
#[cfg(feature = "temporal")]
mod outages;
mod output;
mod own_agents;
#[cfg(feature = "postgres")]
mod postgres;
mod process;
mod prompts;
#[cfg(any(feature = "postgres", feature = "temporal"))]
mod proxy;
mod queue;
mod recovery;
#[cfg(feature = "temporal")]
pub mod redis;
#[cfg(feature = "temporal")]
mod redis_settings;
mod scene;
mod serve;
mod server_flags;
mod skills;
mod steps;
mod stopping;
#[cfg(feature = "temporal")]
mod temporal;
mod terminal;
mod threads;

mod traces;
mod tuning;
mod two_processes;
mod waiting;
#[cfg(feature = "temporal")]
mod worker;
#[cfg(feature = "temporal")]
mod worker_faults;
mod workers;
mod workflows;
mod workspace;
