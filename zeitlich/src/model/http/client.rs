use std::fmt;
use std::sync::{Arc, OnceLock};

use reqwest::header::HeaderMap;
use serde::Serialize;
use tokio::sync::OnceCell;

use super::connection::Connection;
use super::{Assembler, Settings};
use crate::model::{ModelError, ModelErrorKind, Reply, Request};
use crate::tool::ToolSpec;
use crate::util::secrets::Secrets;

/// A model's settings, and the connections that its clones share.
#[derive(Clone)]
pub(crate) struct Client {
    name: String,
    settings: Arc<Settings>,
    /// Made on first use, since loading the system's certificates is slow and can fail.
    connection: Arc<OnceCell<Connection>>,
    /// The client for another API of the same server, once the server has asked for that.
    pub(crate) successor: Arc<OnceLock<Self>>,
}

impl Client {
    pub(crate) fn new(settings: Settings) -> Self {
        let (name, settings) = (settings.name(), Arc::new(settings));
        Self { name, settings, connection: Arc::default(), successor: Arc::default() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(super) fn shared_settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings)
    }

    /// Changes apply to this client alone, not to its earlier clones.
    pub(crate) fn settings_mut(&mut self) -> &mut Settings {
        self.connection = Arc::default();
        self.successor = Arc::default();
        Arc::make_mut(&mut self.settings)
    }

    pub(crate) fn set_service_name(&mut self, name: String) {
        self.settings_mut().service_name = name;
        self.name = self.settings.name();
    }

    pub(crate) fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        tools.iter().try_for_each(|tool| self.settings.schema(tool).map(drop))
    }

    /// Makes one attempt.
    pub(crate) async fn reply<A: Assembler + Default>(
        &self,
        body: impl Serialize,
        request: Request<'_>,
    ) -> Result<Reply, ModelError> {
        let json = self.serialize(body)?;
        self.post(json, A::default, request).await
    }

    pub(crate) async fn post<A: Assembler>(
        &self,
        json: Vec<u8>,
        assembler: impl FnOnce() -> A,
        request: Request<'_>,
    ) -> Result<Reply, ModelError> {
        let settings = &*self.settings;
        let connection = self.connection.get_or_try_init(|| Box::pin(self.connect())).await?;
        let signature = match &settings.cloud {
            Some(cloud) if !settings.has_credentials() => {
                cloud.sign(&connection.url, &json).await?
            }
            _ => HeaderMap::new(),
        };
        let reply = connection.exchange(settings, json, &signature, assembler, request).await;
        reply.map_err(|error| {
            let in_signature = Secrets::of(&connection.url, &signature);
            error.explain(settings, &connection.url, [&connection.secrets, &in_signature])
        })
    }

    async fn connect(&self) -> Result<Connection, ModelError> {
        let settings = &*self.settings;
        match &settings.cloud {
            Some(cloud) if settings.base_url == settings.service.base_url => {
                Connection::new(&Settings { base_url: cloud.base_url().await?, ..settings.clone() })
            }
            _ => Connection::new(settings),
        }
    }

    pub(crate) fn serialize(&self, body: impl Serialize) -> Result<Vec<u8>, ModelError> {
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
