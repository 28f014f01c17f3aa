//! An HTTP API for runs, and a page that shows them.
//!
//! [`Api`] is a `tower` service. Its routes can run commands, so it serves only the requests to
//! which your own authentication has added a [`Caller`]. The manual's page on the server has the routes.

mod access;
mod actions;
mod ag_ui;
mod api;
mod body;
mod caller;
mod causes;
mod connections;
mod error;
mod events;
mod extract;
mod inspector;
pub mod json;
mod markdown;
mod new_run;
mod openapi;
mod prompt;
mod reads;
mod routes;
mod shapes;
mod start;
mod state;
mod stream;

pub use api::{Api, ApiBuilder, ResponseBody};
pub use caller::{Caller, Right};
pub use connections::serve;
pub use new_run::NewRun;
