//! The transport of 2024: one stream of events from the server, and a request for each message to it.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::ACCEPT;
use reqwest::{Method, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;

use super::http::{self, Http, HttpError};

/// A server of a later protocol may open a stream too, and then says nothing.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::mcp) struct SseTransport {
    http: Http,
    /// Where messages go.
    endpoint: Url,
    events: BoxedSseResponse,
}

impl SseTransport {
    pub(in crate::mcp) async fn open(http: Http) -> Result<Self, HttpError> {
        let request = http.request(Method::GET, &http.url).header(ACCEPT, "text/event-stream");
        let mut events = http::events(http.send(request).await?);
        let announced = async {
            while let Some(Ok(event)) = events.next().await {
                if event.event.as_deref() == Some("endpoint") {
                    return http.url.join(event.data?.trim()).ok();
                }
            }
            None
        };
        let endpoint = tokio::time::timeout(ENDPOINT_TIMEOUT, announced).await.ok().flatten();
        // Another host must not get the headers.
        match endpoint.filter(|endpoint| endpoint.origin() == http.url.origin()) {
            Some(endpoint) => Ok(Self { http, endpoint, events }),
            None => Err(HttpError::Broken("it names no endpoint on its own host".to_owned())),
        }
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let http = self.http.clone();
        let request = http.request(Method::POST, &self.endpoint).json(&message);
        async move { http.send(request).await.map(drop) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let data = self.events.next().await?.ok()?.data;
            if let Some(message) = data.and_then(|data| serde_json::from_str(&data).ok()) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
