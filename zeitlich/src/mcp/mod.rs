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

mod child;
mod connect;
mod connection;
mod connections;
mod error;
mod file;
mod http;
mod names;
mod result;
mod server;
mod tool;
mod workspace;

use std::fmt;
use std::sync::Arc;

pub use error::{McpError, McpErrorKind};
pub use server::McpServer;
use tool::McpTool;

use crate::tool::{AnyTool, ToolSpec};

/// The tools of a connected server.
///
/// Its clones, and the runtimes that it is added to, share one connection for each namespace. A
/// child process ends when the last of them is dropped.
#[derive(Clone)]
pub struct McpTools(Vec<Arc<McpTool>>);

impl McpTools {
    /// What a model is told about each tool.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.0.iter().map(|tool| &tool.spec)
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = (ToolSpec, Arc<dyn AnyTool>)> {
        self.0.iter().map(|tool| (tool.spec.clone(), Arc::clone(tool) as Arc<dyn AnyTool>))
    }
}

impl fmt::Debug for McpTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.specs().map(ToolSpec::name)).finish()
    }
}
