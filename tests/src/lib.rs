//! What the end-to-end tests and their child processes share.

mod service;

pub use service::{Dialect, Service, script};
