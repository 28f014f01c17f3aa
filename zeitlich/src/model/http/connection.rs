use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Response, Url, redirect};
use tokio::time::Instant;

use super::advice::RetryAdvice;
use super::stream::KEEP_ALIVE_FACTOR;
use super::{Assembler, AttemptError, ServiceError, Settings, misconfigured, stream};
use crate::model::{ModelError, Reply, Request};
use crate::util::error_chain::causes;
use crate::util::secrets::Secrets;
use crate::util::text::excerpt;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ERROR_BODY_LIMIT: usize = 64 << 10;

/// Checked settings and a pool of HTTP connections.
pub(super) struct Connection {
    http: reqwest::Client,
    headers: HeaderMap,
    pub(super) url: Url,
    pub(super) secrets: Secrets,
}

impl Connection {
    pub(super) fn new(settings: &Settings) -> Result<Self, ModelError> {
        settings.check_fields()?;
        let url = settings.url()?;
        let headers = settings.header_map()?;
        let mut builder = reqwest::Client::builder()
            // A redirect would take the thread, and any key in a custom header, to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(settings.longest_silence());
        if url.scheme() == "http" {
            // A local server is then reached at once, even on a system without certificates.
            builder = builder.tls_certs_only([]);
        }
        let http = builder.build().map_err(|error| {
            misconfigured(format!(
                "cannot set up HTTPS for {}: {}; install the system's CA certificates",
                settings.service_name,
                causes(&error)
            ))
        })?;
        Ok(Self { http, secrets: Secrets::of(&url, &headers), headers, url })
    }

    /// `credentials` are the headers that hold only for this request.
    pub(super) async fn send(
        &self,
        json: Vec<u8>,
        credentials: &HeaderMap,
    ) -> Result<Response, AttemptError> {
        let post = self.http.post(self.url.clone()).headers(self.headers.clone());
        Ok(post.headers(credentials.clone()).body(json).send().await?)
    }
}

pub(super) fn request_id(response: &Response) -> Option<String> {
    let names = ["request-id", "x-request-id", "x-amzn-requestid", "apim-request-id"];
    let id = names.into_iter().find_map(|name| response.headers().get(name)?.to_str().ok())?;
    Some(excerpt(id, 200).into_owned())
}

pub(super) async fn read<A: Assembler>(
    response: Response,
    sent: Instant,
    settings: &Settings,
    assembler: impl FnOnce() -> A,
    request: Request<'_>,
) -> Result<Reply, AttemptError> {
    let status = response.status();
    if status.is_success() && !is_document(&response) {
        return stream::read(response, sent, settings, assembler, request).await;
    }
    let advice = RetryAdvice::from_headers(response.headers());
    // Some gateways keep a document alive with spaces.
    let limit = settings.longest_silence() * KEEP_ALIVE_FACTOR;
    let body = tokio::time::timeout(limit, read_start(response)).await;
    let body = body.map_err(|_| AttemptError::Stalled(KEEP_ALIVE_FACTOR))?;
    if status.is_success() && ServiceError::in_body(&body).is_none() {
        return Err(AttemptError::NotAStream(body));
    }
    Err(AttemptError::Refused { status, reported: ServiceError::in_text(body), advice })
}

/// Servers label their streams carelessly, so only what is plainly something else counts.
fn is_document(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    media_type.is_some_and(|media_type| {
        media_type.starts_with("application/json") || media_type.starts_with("text/html")
    })
}

/// As much of an error's body as arrives, up to the limit.
async fn read_start(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() <= ERROR_BODY_LIMIT {
        match response.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => return String::from_utf8_lossy(&body).into_owned(),
            Err(_) => break,
        }
    }
    // The last word may be half of a key, which redaction would not recognise.
    String::from_utf8_lossy(&body).trim_end_matches(|c: char| !c.is_whitespace()).to_owned()
}
