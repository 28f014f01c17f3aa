//! A connection that is made again when it is lost.

use std::sync::Arc;

use rmcp::model::Tool;
use tokio::sync::Mutex;

use super::session::Session;
use super::{McpError, McpServer};

pub(super) struct Link {
    pub(super) server: McpServer,
    session: Mutex<Arc<Session>>,
}

impl Link {
    pub(super) async fn open(server: McpServer) -> Result<(Self, Vec<Tool>), McpError> {
        let (session, tools) = Session::open(&server).await?;
        Ok((Self { server, session: Mutex::new(Arc::new(session)) }, tools))
    }

    /// A live session. Calls that find the same one dead share the next.
    pub(super) async fn session(&self) -> Result<Arc<Session>, McpError> {
        let known = Arc::clone(&*self.session.lock().await);
        if known.is_alive().await {
            return Ok(known);
        }
        let mut current = self.session.lock().await;
        if Arc::ptr_eq(&current, &known) {
            *current = Arc::new(Session::open(&self.server).await?.0);
        }
        Ok(Arc::clone(&current))
    }
}
