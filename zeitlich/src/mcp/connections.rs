//! A server's connections: one for each namespace, which is made again when it is lost.

use std::sync::{Arc, Mutex};

use rmcp::model::Tool;

use super::connection::Connection;
use super::{McpError, McpServer};
use crate::util::sync::lock;

/// Each may be a process. Past this, the one that has been unused for longest is closed.
const MAX_CONNECTIONS: usize = 64;

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

pub(super) struct Connections {
    pub(super) server: McpServer,
    /// The one that listed the tools. It goes to the first namespace that makes a call.
    unused: Mutex<Option<Arc<Connection>>>,
    /// The one that was used last comes last.
    by_namespace: Mutex<Vec<(String, Slot)>>,
}

impl Connections {
    pub(super) async fn open(server: McpServer) -> Result<(Self, Vec<Tool>), McpError> {
        let (connection, tools) = Connection::open(&server).await?;
        let unused = Mutex::new(Some(Arc::new(connection)));
        Ok((Self { server, unused, by_namespace: Mutex::default() }, tools))
    }

    /// A live session. Calls that find the same one dead share the next.
    pub(super) async fn of(&self, namespace: &str) -> Result<Arc<Connection>, McpError> {
        let slot = self.slot(if self.server.is_shared { "" } else { namespace });
        let known = slot.lock().await.clone();
        if let Some(known) = &known
            && known.is_alive().await
        {
            return Ok(Arc::clone(known));
        }
        let mut current = slot.lock().await;
        let is_new = |it: &Arc<_>| !known.as_ref().is_some_and(|dead| Arc::ptr_eq(dead, it));
        if let Some(new) = current.clone().filter(is_new) {
            return Ok(new);
        }
        let new = Arc::new(Connection::open(&self.server).await?.0);
        *current = Some(Arc::clone(&new));
        Ok(new)
    }

    /// A call that is under way keeps its connection, also if that loses its slot.
    fn slot(&self, namespace: &str) -> Slot {
        let mut slots = lock(&self.by_namespace);
        let slot = match slots.iter().position(|(known, _)| known == namespace) {
            Some(at) => slots.remove(at).1,
            None => Arc::new(lock(&self.unused).take().into()),
        };
        if slots.len() == MAX_CONNECTIONS {
            slots.remove(0);
        }
        slots.push((namespace.to_owned(), Arc::clone(&slot)));
        slot
    }
}
