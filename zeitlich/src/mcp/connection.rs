//! One connection to a server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, PingRequest,
    ProgressNotificationParam, ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::IntoTransport;
use rmcp::{ClientHandler, RoleClient, ServiceError};
use tokio::sync::broadcast;

use super::child::{self, Process};
use super::error::root_cause;
use super::server::Address;
use super::{McpError, McpServer, http};
use crate::util::secrets::{DISTINCT_LENGTH, Secrets};
use crate::util::text::keep_ends;

/// Many servers refuse a session that they have forgotten with an error that names no request, and
/// the client then goes on waiting.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    pub(super) client: RunningService<RoleClient, Listener>,
    secrets: Secrets,
    process: Option<Process>,
    is_lost: AtomicBool,
}

impl Connection {
    /// Connects, and lists the tools.
    pub(super) async fn open(server: &McpServer) -> Result<(Self, Vec<Tool>), McpError> {
        let (connected, secrets, process) = match &server.address {
            Address::Program(program) => {
                let (process, pipes) = Process::start(server, program)?;
                (handshake(server, pipes).await, child::secrets(server), Some(process))
            }
            Address::Url(url) => {
                let (transport, secrets) = http::transport(server, url)?;
                (handshake(server, transport).await, secrets, None)
            }
        };
        let from_file = server.secrets.iter().filter(|it| it.len() >= DISTINCT_LENGTH);
        let secrets = secrets.and(from_file.cloned());
        let mut why = match connected {
            Ok((client, tools)) => {
                return Ok((Self { client, secrets, process, is_lost: false.into() }, tools));
            }
            Err(why) => why,
        };
        if let Some(process) = process
            && let words = process.end_and_read_stderr().await
            && !words.is_empty()
        {
            why = format!("{why}; it said:\n{words}");
        }
        Err(server.unavailable(keep_ends(&secrets.redact(&why), 5000)))
    }

    /// Whether a call can be sent. Once one is, a failure no longer shows whether it was run.
    pub(super) async fn is_alive(&self) -> bool {
        if self.is_lost.load(Ordering::Relaxed) || self.client.is_transport_closed() {
            return false;
        }
        // A pipe closes when its process dies, and later versions of MCP keep no session.
        let info = self.client.peer_info();
        if self.process.is_some()
            || info.is_some_and(|info| !info.protocol_version.has_initialize())
        {
            return true;
        }
        let ping = self.client.send_request(ClientRequest::PingRequest(PingRequest::default()));
        tokio::time::timeout(PING_TIMEOUT, ping).await.is_ok_and(|answer| match answer {
            Err(ServiceError::McpError(error)) => error.code == ErrorCode::METHOD_NOT_FOUND,
            answer => answer.is_ok(),
        })
    }

    pub(super) fn give_up(&self) {
        self.is_lost.store(true, Ordering::Relaxed);
    }

    pub(super) fn explain(&self, error: &ServiceError) -> String {
        self.secrets.redact(&explain(error))
    }
}

async fn handshake<E: std::error::Error + Send + Sync + 'static, A>(
    server: &McpServer,
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<(RunningService<RoleClient, Listener>, Vec<Tool>), String> {
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    let handshake = async {
        let listener = Listener { progress: broadcast::Sender::new(64) };
        let client = listener.serve_with_lifecycle(transport, lifecycle).await;
        let client = client.map_err(|error| explain_handshake(&error))?;
        let has_tools = client.peer_info().is_none_or(|it| it.capabilities.tools.is_some());
        let tools = if has_tools { client.list_all_tools().await } else { Ok(Vec::new()) };
        Ok((client, tools.map_err(|error| explain(&error))?))
    };
    let limit = server.connect_timeout;
    let late = |_| Err(format!("it did not answer within {limit:?}"));
    tokio::time::timeout(limit, handshake).await.unwrap_or_else(late)
}

fn explain(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportClosed => "the connection was lost".to_owned(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is larger than {} MiB", max_line_length >> 20)
        }
        other => root_cause(other),
    }
}

fn explain_handshake(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explain_handshake(fallback),
        ClientInitializeError::TransportError { error, .. } => root_cause(error),
        ClientInitializeError::ConnectionClosed(_) => "it closed the connection".to_owned(),
        other => other.to_string(),
    }
}

/// Passes on progress. It offers the server nothing: no sampling, no roots and no questions.
pub(super) struct Listener {
    pub(super) progress: broadcast::Sender<ProgressNotificationParam>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let program = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        ClientConfig::new(ClientCapabilities::default(), program)
    }

    async fn on_progress(
        &self,
        update: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        _ = self.progress.send(update);
    }
}
