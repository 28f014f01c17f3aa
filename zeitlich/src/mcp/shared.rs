//! A connection that is made again when it is lost.

use std::sync::Arc;

use rmcp::model::Tool;
use tokio::sync::Mutex;

use super::connection::Connection;
use super::{McpError, McpServer};

pub(super) struct SharedConnection {
    pub(super) server: McpServer,
    connection: Mutex<Arc<Connection>>,
}

impl SharedConnection {
    pub(super) async fn open(server: McpServer) -> Result<(Self, Vec<Tool>), McpError> {
        let (connection, tools) = Connection::open(&server).await?;
        Ok((Self { server, connection: Mutex::new(Arc::new(connection)) }, tools))
    }

    /// A live session. Calls that find the same one dead share the next.
    pub(super) async fn connection(&self) -> Result<Arc<Connection>, McpError> {
        let known = Arc::clone(&*self.connection.lock().await);
        if known.is_alive().await {
            return Ok(known);
        }
        let mut current = self.connection.lock().await;
        if Arc::ptr_eq(&current, &known) {
            *current = Arc::new(Connection::open(&self.server).await?.0);
        }
        Ok(Arc::clone(&current))
    }
}
