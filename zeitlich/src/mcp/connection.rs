//! One connection to a server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{ClientRequest, ErrorCode, PingRequest, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{RoleClient, ServiceError};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use super::catalog::Catalog;
use super::error::{Refusal, root_cause};
use super::listener::Listener;
use super::server::Address;
use super::transport::child::{self, Process};
use super::transport::http::{Http, HttpError};
use super::transport::sse::SseTransport;
use super::transport::streamable;
use super::{Credentials, McpError, McpServer};
use crate::util::secrets::{DISTINCT_LENGTH, Secrets};
use crate::util::text::keep_ends;

/// Many servers refuse a session that they have forgotten with an error that names no request, and
/// the client then goes on waiting.
const PING_TIMEOUT: Duration = Duration::from_secs(5);

type Client = RunningService<RoleClient, Listener>;

/// How a connection begins. Each is for older servers than the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Opening {
    /// With `server/discover`, and then `initialize` if the server does not know that.
    Probe,
    /// With `initialize` alone. Some servers end at any other first request.
    Initialize,
    /// The same over HTTP with SSE.
    Sse,
}

pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) opening: Opening,
    peer: Peer,
    /// What the server's file took from the environment.
    from_file: Vec<String>,
    is_lost: AtomicBool,
}

enum Peer {
    Program { process: Box<Process>, secrets: Secrets, env: Vec<(String, String)> },
    Url(Http),
}

/// Why one way of opening has failed.
struct Failed {
    why: String,
    http: Option<HttpError>,
}

impl Connection {
    /// Connects in the first way from `first` on that works, and asks what the server offers.
    pub(super) async fn open(
        server: &McpServer,
        credentials: &Credentials,
        first: Opening,
    ) -> Result<(Self, Catalog), McpError> {
        let from_file = server.secrets.iter().filter(|it| it.len() >= DISTINCT_LENGTH);
        let from_file: Vec<_> = from_file.cloned().collect();
        let deadline = Instant::now() + server.connect_timeout.min(Duration::from_secs(1 << 30));
        let (mut opening, mut earlier) = (first, None);
        loop {
            let (peer, opened) = attempt(server, credentials, opening, deadline).await?;
            let failed = match opened {
                Ok((client, catalog)) => {
                    let is_lost = false.into();
                    return Ok((Self { client, opening, peer, from_file, is_lost }, catalog));
                }
                Err(failed) => failed,
            };
            let is_final = failed.is_final() || Instant::now() >= deadline;
            opening = match (opening, &peer) {
                (Opening::Probe, _) if !is_final => Opening::Initialize,
                (Opening::Initialize, Peer::Url(_)) if !is_final => Opening::Sse,
                _ => {
                    // Few servers speak SSE, so its failure says the least.
                    let earlier = earlier.filter(|_| opening == Opening::Sse && !failed.is_final());
                    return Err(earlier.unwrap_or(failed).report(server, peer, from_file).await);
                }
            };
            earlier = Some(failed);
        }
    }

    /// Has it use these credentials from now on. False if that takes a new connection.
    pub(super) fn take(
        &self,
        server: &McpServer,
        credentials: &Credentials,
    ) -> Result<bool, McpError> {
        match &self.peer {
            Peer::Program { env, .. } => Ok(*env == credentials.env),
            Peer::Url(http) => http.show(server, credentials).map(|()| true),
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !(self.is_lost.load(Ordering::Relaxed) || self.client.is_transport_closed())
    }

    /// Whether a call can be sent. Once one is, a failure no longer shows whether it was run.
    pub(super) async fn is_alive(&self) -> bool {
        if !self.is_open() {
            return false;
        }
        // A pipe closes when its process dies, and later versions of MCP keep no session.
        let info = self.client.peer_info();
        if matches!(self.peer, Peer::Program { .. })
            || info.is_some_and(|info| !info.protocol_version.has_initialize())
        {
            return true;
        }
        let ping = self.client.send_request(ClientRequest::PingRequest(PingRequest::default()));
        timeout(PING_TIMEOUT, ping).await.is_ok_and(|answer| match answer {
            Ok(_) => true,
            Err(ServiceError::McpError(error)) => error.code == ErrorCode::METHOD_NOT_FOUND,
            Err(error) => refusal(&error).is_some_and(Refusal::is_of_caller),
        })
    }

    pub(super) fn give_up(&self) {
        self.is_lost.store(true, Ordering::Relaxed);
    }

    pub(super) fn explain(&self, error: &ServiceError) -> String {
        self.peer.redact(&explain(error), &self.from_file)
    }
}

impl Peer {
    fn redact(&self, text: &str, from_file: &[String]) -> String {
        let secrets = match self {
            Self::Program { secrets, .. } => secrets.clone(),
            Self::Url(http) => http.secrets(),
        };
        keep_ends(&secrets.and(from_file.iter().cloned()).redact(text), 5000).into_owned()
    }
}

impl Failed {
    /// Whether an older way of opening would fail too.
    fn is_final(&self) -> bool {
        match &self.http {
            Some(HttpError::NotSent(_)) => true,
            Some(HttpError::Status(refusal)) => refusal.is_of_caller(),
            Some(HttpError::Broken(_)) | None => false,
        }
    }

    async fn report(self, server: &McpServer, mut peer: Peer, from_file: Vec<String>) -> McpError {
        let Self { mut why, http } = self;
        if let Peer::Program { process, .. } = &mut peer
            && let words = process.end_and_read_stderr().await
            && !words.is_empty()
        {
            why = format!("{why}; it said:\n{words}");
        }
        let refusal = match http {
            Some(HttpError::Status(refusal)) => Some(refusal),
            _ => None,
        };
        server.unavailable(peer.redact(&why, &from_file)).with_refusal(refusal)
    }
}

impl From<HttpError> for Failed {
    fn from(error: HttpError) -> Self {
        Self { why: error.to_string(), http: Some(error) }
    }
}

impl From<ServiceError> for Failed {
    fn from(error: ServiceError) -> Self {
        Self { why: explain(&error), http: http_error(&error).cloned() }
    }
}

impl From<ClientInitializeError> for Failed {
    fn from(error: ClientInitializeError) -> Self {
        let (why, http) = match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => {
                return (*fallback).into();
            }
            ClientInitializeError::TransportError { error, .. } => {
                match HttpError::behind(&error) {
                    Some(http) => return http.clone().into(),
                    None => (root_cause(&error), None),
                }
            }
            ClientInitializeError::ConnectionClosed(_) => ("it closed the connection".into(), None),
            other => (other.to_string(), None),
        };
        Self { why, http }
    }
}

async fn attempt(
    server: &McpServer,
    credentials: &Credentials,
    opening: Opening,
    deadline: Instant,
) -> Result<(Peer, Result<(Client, Catalog), Failed>), McpError> {
    let (peer, opened) = match &server.address {
        Address::Program(program) => {
            let (process, pipes) = Process::start(server, program, credentials)?;
            let (secrets, env) = (child::secrets(server, credentials), credentials.env.clone());
            let opened = timeout_at(deadline, handshake(server, opening, pipes)).await;
            (Peer::Program { process: Box::new(process), secrets, env }, opened)
        }
        Address::Url(url) => {
            let http = Http::new(server, url, credentials)?;
            let opened = timeout_at(deadline, async {
                if opening == Opening::Sse {
                    handshake(server, opening, SseTransport::open(http.clone()).await?).await
                } else {
                    handshake(server, opening, streamable::transport(http.clone())).await
                }
            });
            let opened = opened.await;
            (Peer::Url(http), opened)
        }
    };
    let why = format!("it did not answer within {:?}", server.connect_timeout);
    Ok((peer, opened.unwrap_or(Err(Failed { why, http: None }))))
}

async fn handshake<E: std::error::Error + Send + Sync + 'static, A>(
    server: &McpServer,
    opening: Opening,
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<(Client, Catalog), Failed> {
    let lifecycle = match opening {
        Opening::Probe => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        },
        Opening::Initialize | Opening::Sse => ClientLifecycleMode::Initialize,
    };
    let capabilities = match opening {
        _ if !server.takes_questions => json!({}),
        Opening::Probe | Opening::Initialize => json!({"elicitation": {"form": {}, "url": {}}}),
        // The modes are newer than this transport, and a strict server refuses what it does not know.
        Opening::Sse => json!({"elicitation": {}}),
    };
    let client =
        Box::pin(Listener::new(capabilities).serve_with_lifecycle(transport, lifecycle)).await?;
    let catalog = Catalog::of(&client).await?;
    Ok((client, catalog))
}

pub(super) fn http_error(error: &ServiceError) -> Option<&HttpError> {
    match error {
        ServiceError::TransportSend(error) => HttpError::behind(error),
        _ => None,
    }
}

pub(super) fn refusal(error: &ServiceError) -> Option<&Refusal> {
    match http_error(error)? {
        HttpError::Status(refusal) => Some(refusal),
        HttpError::NotSent(_) | HttpError::Broken(_) => None,
    }
}

fn explain(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => error.message.to_string(),
        ServiceError::TransportClosed => "the connection was lost".to_owned(),
        ServiceError::ResponseTooLarge { max_line_length } => {
            format!("its answer is larger than {} MiB", max_line_length >> 20)
        }
        other => http_error(other).map_or_else(|| root_cause(other), HttpError::to_string),
    }
}
