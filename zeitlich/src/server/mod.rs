//! An HTTP API for runs, and a page that shows them.
//!
//! [`Api`] is a `tower` service. Its routes can run commands, so it serves only the requests to
//! which your own authentication has added a [`Caller`]. The manual's page on the server has the routes.

mod access;
mod actions;
mod api;
mod caller;
mod causes;
mod error;
mod events;
mod extract;
mod feed;
mod inspector;
pub mod json;
mod markdown;
mod new_run;
mod prompt;
mod reads;
mod routes;
mod start;
mod state;

pub use api::{Api, ApiBuilder, ResponseBody};
pub use caller::{Caller, Right};
pub use new_run::NewRun;
