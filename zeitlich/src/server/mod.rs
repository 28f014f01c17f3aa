//! An HTTP API for runs, and a page that shows them.
//!
//! [`Api`] is a `tower` service. It checks no identity, and its routes can run commands: mount it
//! behind your own authentication. The manual's page on the server has the routes.

mod actions;
mod api;
mod caller;
mod error;
mod events;
mod extract;
mod feed;
mod inspector;
pub mod json;
mod new_run;
mod prompt;
mod reads;
mod routes;
mod start;
mod state;

pub use api::{Api, ApiBuilder, ResponseBody};
pub use caller::Caller;
pub use new_run::NewRun;
