//! A server's connections: one for each caller, which is made again when it is lost.

use std::sync::{Arc, Mutex};

use super::connection::{Connection, Opening};
use super::{Credentials, McpCaller, McpError, McpServer};
use crate::util::sync::lock;

/// Each may be a process. Past this, the one that has been unused for longest is closed.
const MAX_CONNECTIONS: usize = 64;

type Slot = Arc<tokio::sync::Mutex<Option<Arc<Connection>>>>;

pub(super) struct Connections {
    /// The way in which the server was last reached.
    opening: Mutex<Opening>,
    /// The one that listed the tools. It goes to the first caller that may have it.
    unused: Mutex<Option<Arc<Connection>>>,
    /// The one that was used last comes last.
    by_caller: Mutex<Vec<(McpCaller, Slot)>>,
}

impl Connections {
    pub(super) fn new(first: Connection) -> Self {
        let opening = Mutex::new(first.opening);
        Self { opening, unused: Mutex::new(Some(Arc::new(first))), by_caller: Mutex::default() }
    }

    /// A live session. Calls that find the same one dead share the next.
    pub(super) async fn of(
        &self,
        server: &McpServer,
        caller: &McpCaller,
        credentials: &Credentials,
    ) -> Result<Arc<Connection>, McpError> {
        let slot = self.slot(server, caller);
        let known = slot.lock().await.clone();
        if let Some(known) = &known
            && known.take(server, credentials)?
            && known.is_alive().await
        {
            return Ok(Arc::clone(known));
        }
        let mut current = slot.lock().await;
        let is_new = |it: &Arc<_>| !known.as_ref().is_some_and(|dead| Arc::ptr_eq(dead, it));
        if let Some(new) = current.clone().filter(is_new)
            && new.take(server, credentials)?
        {
            return Ok(new);
        }
        let opening = *lock(&self.opening);
        let opened = Box::pin(Connection::open(server, credentials, opening)).await;
        // A server that fails may have been upgraded.
        *lock(&self.opening) = opened.as_ref().map_or(Opening::Probe, |(new, _)| new.opening);
        let new = Arc::new(opened?.0);
        *current = Some(Arc::clone(&new));
        Ok(new)
    }

    /// A call that is under way keeps its connection, also if that loses its slot.
    fn slot(&self, server: &McpServer, caller: &McpCaller) -> Slot {
        let mut slots = lock(&self.by_caller);
        let is_anonymous = server.credentials_of.is_none() && server.oauth.is_none();
        let slot = match slots.iter().position(|(known, _)| known == caller) {
            Some(at) => slots.remove(at).1,
            None if is_anonymous || *caller == server.lister => {
                Arc::new(lock(&self.unused).take().into())
            }
            None => Slot::default(),
        };
        if slots.len() == MAX_CONNECTIONS {
            slots.remove(0);
        }
        slots.push((caller.clone(), Arc::clone(&slot)));
        slot
    }
}
