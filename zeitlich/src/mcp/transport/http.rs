//! HTTP requests to a server, for both of the transports that use them.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp_sse_stream::SseStream;

use super::{MAX_MESSAGE_BYTES, mend};
use crate::mcp::error::{Refusal, root_cause};
use crate::mcp::{Credentials, McpError, McpServer};
use crate::util::retry_after::retry_after;
use crate::util::secrets::Secrets;
use crate::util::sync::lock;
use crate::util::text::excerpt;

/// Why a request has no answer. It holds no key, since the client logs it.
#[derive(Clone, Debug, thiserror::Error)]
pub(in crate::mcp) enum HttpError {
    #[error("{0}")]
    NotSent(String),
    #[error("{0}")]
    Status(Refusal),
    #[error("{0}")]
    Broken(String),
}

impl HttpError {
    /// The one inside the client's own error.
    pub(in crate::mcp) fn behind(error: &DynamicTransportError) -> Option<&Self> {
        match error.error.downcast_ref() {
            Some(StreamableHttpError::<Self>::Client(error)) => Some(error),
            _ => error.error.downcast_ref(),
        }
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        let kind = if error.is_connect() { Self::NotSent } else { Self::Broken };
        kind(root_cause(&error.without_url()))
    }
}

#[derive(Clone)]
pub(in crate::mcp) struct Http {
    client: Client,
    pub(super) url: Url,
    /// They change within a session, as when a token is renewed.
    headers: Arc<Mutex<HeaderMap>>,
}

impl Http {
    pub(in crate::mcp) fn new(
        server: &McpServer,
        url: &str,
        credentials: &Credentials,
    ) -> Result<Self, McpError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| server.misconfigured("needs an `http://` or `https://` URL"))?;
        let headers = Arc::new(Mutex::new(headers(server, credentials)?));

        // On a connection that the server has just closed, nobody knows whether a call arrived.
        let mut client = Client::builder().pool_max_idle_per_host(0).redirect(same_origin());
        if url.scheme() == "http" {
            // It is then reached even on a system without certificates.
            client = client.tls_certs_only([]);
        }
        let client = client
            .build()
            .map_err(|error| server.unavailable(root_cause(&error)).with_source(error))?;
        Ok(Self { client, url, headers })
    }

    pub(in crate::mcp) fn show(
        &self,
        server: &McpServer,
        credentials: &Credentials,
    ) -> Result<(), McpError> {
        *lock(&self.headers) = headers(server, credentials)?;
        Ok(())
    }

    pub(in crate::mcp) fn secrets(&self) -> Secrets {
        Secrets::of(&self.url, &lock(&self.headers))
    }

    pub(super) fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        self.client.request(method, url.clone()).headers(lock(&self.headers).clone())
    }

    /// An answer that is no success is an error.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, HttpError> {
        let secrets = self.secrets();
        let response = request.send().await?;
        let (status, headers) = (response.status(), response.headers());
        if status.is_success() {
            return Ok(response);
        }
        let challenges = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
        let challenge = Some(Vec::from_iter(challenges).join(", ")).filter(|it| !it.is_empty());
        let retry_after = retry_after(headers);
        let words = secrets.redact(body(response).await.unwrap_or_default().trim());
        let words = excerpt(&words, 10_000).into_owned();
        Err(HttpError::Status(Refusal { status, challenge, retry_after, words }))
    }
}

pub(super) async fn body(mut response: Response) -> Result<String, HttpError> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > MAX_MESSAGE_BYTES {
            return Err(HttpError::Broken(too_large()));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The events of a stream, each with a message that can be read.
pub(super) fn events(response: Response) -> BoxedSseResponse {
    let since_event = Arc::new(AtomicUsize::new(0));
    let (counted, mut unfinished) = (Arc::clone(&since_event), Vec::new());
    let text = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(HttpError::from(error)))?;
        if counted.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(too_large()));
        }
        // A character may go on in the next chunk, but not after an ASCII one.
        let whole = chunk.iter().rposition(u8::is_ascii).map_or(0, |at| unfinished.len() + at + 1);
        unfinished.extend_from_slice(&chunk);
        let text = String::from_utf8_lossy(&unfinished[..whole]).into_owned();
        unfinished.drain(..whole);
        Ok(io::Cursor::new(text))
    });
    let events = SseStream::from_bytes_stream(text).map_ok(move |mut event| {
        since_event.store(0, Ordering::Relaxed);
        event.data = event.data.map(|data| mend::readable(&data).into_owned());
        event
    });
    events.boxed()
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get("content-type").and_then(|it| it.to_str().ok());
    kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("text/event-stream"))
}

fn too_large() -> String {
    format!("its answer is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)
}

fn headers(server: &McpServer, credentials: &Credentials) -> Result<HeaderMap, McpError> {
    let mut headers = HeaderMap::new();
    for (name, value) in server.headers.iter().chain(&credentials.headers) {
        let name = HeaderName::try_from(name)
            .map_err(|_| server.misconfigured("has a header whose name is not valid"))?;
        let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
            server.misconfigured(format!("has a control character in its header `{name}`"))
        })?;
        value.set_sensitive(true);
        headers
            .try_insert(name, value)
            .map_err(|_| server.misconfigured("has too many headers"))?;
    }
    // Files of other clients often set these, which are the transport's to set.
    for own in ["accept", "content-type"] {
        headers.remove(own);
    }
    Ok(headers)
}

/// Many servers send `/mcp` on to `/mcp/`. Another host must not get the headers.
fn same_origin() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let status = attempt.status();
        let before = attempt.previous();
        let follows =
            matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
                && before.len() < 5
                && before.iter().all(|url| url.origin() == attempt.url().origin());
        if follows { attempt.follow() } else { attempt.stop() }
    })
}
