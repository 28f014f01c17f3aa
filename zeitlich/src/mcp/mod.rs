//! The tools of Model Context Protocol servers, as tools like any other.
//!
//! ```no_run
//! use zeitlich::mcp::McpServer;
//! use zeitlich::prelude::*;
//!
//! agent! { Librarian { system: "You look things up." } }
//!
//! # #[tokio::main] async fn main() -> Result<(), zeitlich::Error> {
//! let catalogue = McpServer::command("catalogue-server").prefix("catalogue_").connect().await?;
//! let builder = Runtime::builder().agent::<Librarian>().mcp::<Librarian>(&catalogue);
//! # Ok(()) }
//! ```

mod access;
mod call;
mod caller;
mod catalog;
mod connect;
mod connection;
mod connections;
mod credentials;
mod dialogue;
mod error;
mod file;
mod held;
mod listener;
mod names;
mod oauth;
mod question;
mod request;
mod resources;
mod result;
mod schema;
mod server;
mod tool;
mod tools;
mod transport;
mod web_address;
mod workspace;

pub use caller::McpCaller;
pub use credentials::Credentials;
pub use error::{McpError, McpErrorKind};
pub(crate) use oauth::Waiter;
pub use oauth::{Account, OAuth, TokenFiles, TokenStore};
pub(crate) use resources::resource_tools;
pub use server::McpServer;
pub use tools::McpTools;
