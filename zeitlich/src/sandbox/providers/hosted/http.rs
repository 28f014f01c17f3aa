//! Requests to the services that take a key in a header and speak JSON.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attempt::{Attempt, AttemptError, Service};
use super::misconfigured;
use crate::sandbox::SandboxError;
use crate::util::error_chain::causes;
use crate::util::retry_after::retry_after;
use crate::util::secrets::Secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const JSON_LIMIT: usize = 16 << 20;

/// The codes that say more than their status does, with whether another attempt may work.
const CODES: [(&str, bool); 4] = [
    ("idempotency_in_progress", true),
    ("sandbox_create_refused", false),
    ("SANDBOX_TRANSITION_IN_PROGRESS", true),
    ("LIMIT_EXCEEDED", false),
];

/// An address with its credentials. Nothing is checked or set up before the first request.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub(super) service: &'static Service,
    base: String,
    headers: Vec<(&'static str, String)>,
    /// Shared with the endpoints that are made from this one.
    pool: Arc<OnceLock<Result<Client, SandboxError>>>,
}

/// A variable's value, unless it is blank.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
}

impl Endpoint {
    /// The first header is the confidential one.
    pub(super) fn new(service: &'static Service, base: &str, key: (&'static str, String)) -> Self {
        Self { service, base: base.to_owned(), headers: vec![key], pool: Arc::default() }
    }

    pub(super) fn moved_to(self, base: String) -> Self {
        Self { base, pool: Arc::default(), ..self }
    }

    /// Another address of the same service, which never sees this one's key.
    pub(super) fn beside(&self, base: String, headers: Vec<(&'static str, String)>) -> Self {
        Self { base, headers, ..self.clone() }
    }

    pub(super) fn account(&self) -> String {
        let key = self.headers.first().map_or("", |(_, value)| value);
        super::digest(&[self.base.trim_end_matches('/'), key])
    }

    pub(super) fn check(&self) -> Result<(), SandboxError> {
        self.url(&[]).and(self.header_map()).map(drop)
    }

    /// Each part of `path` is one segment, whatever it holds.
    pub(super) fn request(&self, method: Method, path: &[&str]) -> Attempt<RequestBuilder> {
        let (headers, url) = (self.header_map()?, self.url(path)?);
        let client = self.pool.get_or_init(|| self.connect(&url)).clone()?;
        Ok(client.request(method, url).headers(headers))
    }

    /// A response whose status is a success.
    pub(super) async fn send(&self, request: RequestBuilder) -> Attempt<Response> {
        let response = request.send().await.map_err(|error| self.lost(error))?;
        if response.status().is_success() {
            Ok(response)
        } else {
            Err(self.refusal(response).await)
        }
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Attempt<T> {
        let body = self.body(self.send(request).await?, JSON_LIMIT).await?;
        serde_json::from_slice(&body)
            .map_err(|error| self.service.unusable_answer(self.redact(&error.to_string())))
    }

    pub(super) async fn body(&self, mut response: Response, limit: usize) -> Attempt<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.lost(error))? {
            body.extend_from_slice(&chunk);
            if body.len() > limit {
                return Err(self
                    .service
                    .unusable_answer(format_args!("it has over {limit} bytes")));
            }
        }
        Ok(body)
    }

    pub(super) fn lost(&self, error: reqwest::Error) -> AttemptError {
        // A path or a query may hold what a message should not.
        let origin = error.url().map(|url| url.origin().ascii_serialization());
        let error = error.without_url();
        self.service.unreachable(origin.as_deref(), &error).error.with_source(error).into()
    }

    pub(super) fn redact(&self, text: &str) -> String {
        match (self.url(&[]), self.header_map()) {
            (Ok(url), Ok(headers)) => Secrets::of(&url, &headers).redact(text),
            _ => text.to_owned(),
        }
    }

    async fn refusal(&self, response: Response) -> AttemptError {
        let status = response.status().as_u16();
        let wait = retry_after(response.headers());
        let is_transient = response.headers().get("should-retry");
        let is_transient = is_transient.map(|it| it.as_bytes().eq_ignore_ascii_case(b"true"));
        let body = self.body(response, 64 << 10).await.unwrap_or_default();
        let body = self.redact(&String::from_utf8_lossy(&body));
        let fields: Value = serde_json::from_str(&body).unwrap_or_default();
        let code = fields["error_code"].as_str().or(fields["code"].as_str()).unwrap_or_default();
        let is_transient = is_transient.or(CODES.iter().find(|it| it.0 == code).map(|it| it.1));
        let message = fields["message"].as_str().unwrap_or(&body);
        let refused = self.service.refused(status, code, message, is_transient);
        let wait = wait.or(fields["retry_after_seconds"].as_u64().map(Duration::from_secs));
        AttemptError {
            status: refused.status.filter(|_| !fields["code"].is_null()),
            wait,
            ..refused
        }
    }

    fn url(&self, path: &[&str]) -> Result<Url, SandboxError> {
        let name = self.service.name;
        // A URL would drop these, and so name something else.
        if let Some(id) = path.iter().find(|it| it.chars().all(|c| c == '.' || c.is_control())) {
            return Err(SandboxError::other(format_args!("{id:?} is no id at {name}")));
        }
        let wrong = || misconfigured(format_args!("the address of {name} is no HTTP URL; mend it"));
        let url = Url::parse(&self.base).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(wrong)?;
        url.path_segments_mut().map_err(|()| wrong())?.pop_if_empty().extend(path);
        Ok(url)
    }

    fn header_map(&self) -> Result<HeaderMap, SandboxError> {
        let Service { name, if_denied, .. } = self.service;
        let header = |(at, (header, value)): (usize, &(&'static str, String))| {
            let is_blank = value.is_empty() || value.ends_with(' ');
            let mut value = HeaderValue::from_str(value).ok().filter(|_| !is_blank)?;
            value.set_sensitive(at == 0);
            Some((HeaderName::from_static(header), value))
        };
        let headers: Option<_> = self.headers.iter().enumerate().map(header).collect();
        headers
            .ok_or_else(|| misconfigured(format!("there is no usable key for {name}; {if_denied}")))
    }

    fn connect(&self, url: &Url) -> Result<Client, SandboxError> {
        let mut builder = Client::builder()
            // A redirect would take the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(IDLE_TIMEOUT);
        if url.scheme() == "http" && url.host_str().is_some_and(|host| host.starts_with("127.")) {
            // A local server is then reached at once, even on a system without certificates.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| {
            let (name, causes) = (self.service.name, causes(&error));
            misconfigured(format_args!(
                "cannot set up HTTPS for {name}: {causes}; install the system's CA certificates"
            ))
        })
    }
}
