use std::fmt;
use std::sync::{Arc, OnceLock};

use reqwest::header::HeaderMap;
use serde::Serialize;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::connection::{self, Connection};
use super::repair::Repairer;
use super::{Assembler, Settings, family};
use crate::model::{ModelError, ModelErrorKind, Reply, Request, Tariff};
use crate::tool::ToolSpec;
use crate::types::message::Part;
use crate::util::secrets::Secrets;

/// How often a paused reply is taken up again. After that it counts as cut by the token limit.
const MAX_PAUSES: usize = 8;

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

    pub(crate) fn context_window(&self) -> Option<u64> {
        self.settings.context_window.or_else(|| family::context_window(&self.settings.model))
    }

    pub(crate) fn tariff(&self) -> Tariff<'_> {
        let Settings { base_url, long_caching, .. } = &*self.settings;
        Tariff { model: &self.name, base_url: Some(base_url), long_caching: *long_caching }
    }

    /// Makes one attempt, which repairs a refused request and takes a paused reply to its end.
    pub(crate) async fn reply<A: Assembler>(
        &self,
        request: Request<'_>,
        write: impl Fn(Request<'_>) -> Result<Vec<u8>, ModelError> + Send + Sync,
        assembler: impl Fn() -> A + Send + Sync,
    ) -> Result<Reply, ModelError> {
        let mut repairer = Repairer::new(self.name(), request, &write);
        let mut reply = loop {
            match self.post(|| repairer.body(None), &assembler, request).await {
                Ok(reply) => break reply,
                Err(error) => match repairer.wait_after(&error) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => repairer.try_another(error)?,
                },
            }
        };
        for _ in 0..MAX_PAUSES {
            if reply.exchange.pause.is_none() {
                break;
            }
            let rest = self.post(|| repairer.body(Some(&reply)), &assembler, request);
            let rest = Box::pin(rest).await.map_err(|error| error.after_wasting(reply.paid()))?;
            reply = joined(reply, rest);
        }
        reply.exchange.repairs = repairer.finish();
        Ok(reply)
    }

    /// Sends a body, and once more if its token has just expired.
    async fn post<A: Assembler>(
        &self,
        body: impl Fn() -> Result<Vec<u8>, ModelError> + Send,
        assembler: &(impl Fn() -> A + Sync),
        request: Request<'_>,
    ) -> Result<Reply, ModelError> {
        let settings = &*self.settings;
        let mut may_renew = settings.token.is_some();
        loop {
            let json = body()?;
            let connection = self.connection.get_or_try_init(|| Box::pin(self.connect())).await?;
            let Connection { url, secrets, .. } = connection;
            let credentials = self.credentials(connection, &json).await?;
            let (sent, mut request_id) = (Instant::now(), None);
            let reply = async {
                let response = connection.send(json, &credentials).await?;
                request_id = connection::request_id(&response);
                connection::read(response, sent, settings, assembler, request).await
            };
            match reply.await {
                Ok(mut reply) => {
                    let host = url.host_str().map(str::to_owned);
                    reply.exchange.server = host.zip(url.port_or_known_default());
                    reply.exchange.max_tokens = settings.max_tokens();
                    reply.exchange.request_id = request_id;
                    return Ok(reply);
                }
                Err(error) if error.is_of_the_key() && std::mem::take(&mut may_renew) => {}
                Err(error) => {
                    let secrets = [secrets, &Secrets::of(url, &credentials)];
                    return Err(error.explain(settings, url, secrets, request_id.as_deref()));
                }
            }
        }
    }

    async fn credentials(&self, to: &Connection, json: &[u8]) -> Result<HeaderMap, ModelError> {
        let settings = &*self.settings;
        match (&settings.token, &settings.cloud) {
            (Some(token), _) => {
                Box::pin(token.header(&settings.service_name, settings.key_header.as_deref())).await
            }
            (None, Some(cloud)) if !settings.has_credentials() => cloud.sign(&to.url, json).await,
            (None, _) => Ok(HeaderMap::new()),
        }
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

/// One reply of what came before a pause, and what came after it.
fn joined(mut start: Reply, mut rest: Reply) -> Reply {
    let length = |part: &Part| if let Part::Text(text) = part { text.len() } else { 0 };
    let before: usize = start.parts.iter().map(length).sum();
    for citation in &mut rest.citations {
        let span = &mut citation.span;
        *span = span.start.saturating_add(before)..span.end.saturating_add(before);
    }
    start.parts.append(&mut rest.parts);
    start.citations.append(&mut rest.citations);
    rest.exchange.pieces =
        start.paid().into_iter().map(|it| it.usage).chain([rest.usage]).collect();
    rest.usage += start.usage;
    rest.exchange.reread = true;
    rest.exchange.first_event = start.exchange.first_event;
    Reply { parts: start.parts, citations: start.citations, ..rest }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.settings.fmt(f)
    }
}
