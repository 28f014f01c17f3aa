use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use tokio::sync::OnceCell;

use super::connection::Connection;
use super::{Assembler, Settings};
use crate::model::{ModelError, ModelErrorKind, Reply, Request};

/// A model's settings, and the connections that its clones share.
#[derive(Clone)]
pub(crate) struct Client {
    name: String,
    settings: Arc<Settings>,
    /// Made on first use, since loading the system's certificates is slow and can fail.
    connection: Arc<OnceCell<Connection>>,
}

impl Client {
    pub(crate) fn new(settings: Settings) -> Self {
        let name = format!("{}:{}", settings.service.name, settings.model);
        Self { name, settings: Arc::new(settings), connection: Arc::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes apply to this client alone, not to its earlier clones.
    pub(crate) fn settings_mut(&mut self) -> &mut Settings {
        self.connection = Arc::default();
        Arc::make_mut(&mut self.settings)
    }

    /// Makes one attempt.
    pub(crate) async fn reply<A: Assembler>(
        &self,
        body: impl Serialize,
        request: Request<'_>,
    ) -> Result<Reply, ModelError> {
        let json = self.serialize(body)?;
        let open = || async { Connection::new(&self.settings) };
        let connection = self.connection.get_or_try_init(open).await?;
        let reply = connection.exchange::<A>(json, request).await;
        reply.map_err(|failure| failure.explain(&self.settings, connection))
    }

    fn serialize(&self, body: impl Serialize) -> Result<Vec<u8>, ModelError> {
        serde_json::to_vec(&body).map_err(|error| {
            let message = format!("the request to {} cannot be written: {error}", self.name);
            ModelError::new(ModelErrorKind::Rejected, message)
        })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
