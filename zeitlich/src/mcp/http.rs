//! A server behind a URL.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode, Url, redirect};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::error::root_cause;
use super::{McpError, McpServer};
use crate::util::secrets::Secrets;

pub(super) fn transport(
    server: &McpServer,
    url: &str,
) -> Result<(StreamableHttpClientTransport<Client>, Secrets), McpError> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| server.misconfigured("needs an `http://` or `https://` URL"))?;
    let headers = headers(server)?;

    // On a connection that the server has just closed, nobody knows whether a call arrived.
    let mut client = Client::builder().pool_max_idle_per_host(0).redirect(same_origin());
    if url.scheme() == "http" {
        // It is then reached even on a system without certificates.
        client = client.tls_certs_only([]);
    }
    let client = client
        .build()
        .map_err(|error| server.unavailable(root_cause(&error)).with_source(error))?;

    // Unless told, the client waits for ever for a dead server to go on with an answer.
    let mut resumption = ExponentialBackoff::default();
    resumption.max_times = Some(3);
    resumption.base_duration = Duration::from_millis(250);
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.retry_config = Arc::new(resumption);
    config.custom_headers = headers.iter().map(|(name, it)| (name.clone(), it.clone())).collect();
    Ok((StreamableHttpClientTransport::with_client(client, config), Secrets::of(&url, &headers)))
}

fn headers(server: &McpServer) -> Result<HeaderMap, McpError> {
    let mut headers = HeaderMap::new();
    for (name, value) in &server.headers {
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
