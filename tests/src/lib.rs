//! What the end-to-end tests and their child processes share.

mod fuzz;
#[cfg(feature = "mcp")]
mod mcp_conformance;
mod servers;
mod service;
mod world;

pub use fuzz::Fuzzer;
#[cfg(feature = "mcp")]
pub use mcp_conformance::play_mcp_scenario;
pub use servers::{
    HeldPort, long_wait, on_temporal, outwait, paced, postgres_under_test, sample, server,
};
pub use service::{Dialect, Service, script};
pub use world::{World, builder, result_texts, results, thread_ids, until};

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
