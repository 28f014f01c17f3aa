//! The file tools on an application's own storage.

mod operations;
mod runs;
pub mod storage;
