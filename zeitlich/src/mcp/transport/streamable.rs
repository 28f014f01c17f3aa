//! Streamable HTTP. The client's own requests would drop an odd answer, and the status of a refusal.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ErrorData, RequestId, ServerJsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::{BoxedSseResponse, ExponentialBackoff};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse,
};
use serde_json::Value;

use super::http::{self, Http, HttpError};
use super::mend;
use crate::mcp::error::Refusal;

const SESSION: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<HttpError>>;

pub(in crate::mcp) fn transport(http: Http) -> StreamableHttpClientTransport<Http> {
    // Unless told, the client waits for ever for a dead server to go on with an answer.
    let mut resumption = ExponentialBackoff::default();
    resumption.max_times = Some(3);
    resumption.base_duration = Duration::from_millis(250);
    let mut config = StreamableHttpClientTransportConfig::default();
    config.retry_config = Arc::new(resumption);
    // A call that waited for its turn here would use up its time-out unsent.
    config.max_concurrent_requests = usize::MAX;
    StreamableHttpClientTransport::with_client(http, config)
}

impl Http {
    fn in_session(
        &self,
        method: Method,
        session: Option<&str>,
        headers: Headers,
    ) -> RequestBuilder {
        let request = self.request(method, &self.url).headers(headers.into_iter().collect());
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        match session {
            Some(session) => request.header(SESSION, session),
            None => request,
        }
    }
}

impl StreamableHttpClient for Http {
    type Error = HttpError;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let request = self.in_session(Method::POST, session.as_deref(), headers).json(&message);
        let sent = self.send(request).await;
        let ClientJsonRpcMessage::Request(request) = message else {
            return sent
                .map(|_| StreamableHttpPostResponse::Accepted)
                .map_err(StreamableHttpError::Client);
        };
        let response = match sent {
            Ok(response) => response,
            Err(HttpError::Status(refusal)) => {
                return refused(refusal, request.id, session.is_some());
            }
            Err(error) => return Err(StreamableHttpError::Client(error)),
        };
        let session = response.headers().get(SESSION).and_then(|it| it.to_str().ok());
        let session = session.map(str::to_owned);
        if http::is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(http::events(response), session));
        }
        if matches!(response.status(), StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        let body = http::body(response).await.map_err(StreamableHttpError::Client)?;
        let answer = match serde_json::from_str(&mend::readable(&body)) {
            // It may name no request.
            Ok(ServerJsonRpcMessage::Error(it)) => {
                ServerJsonRpcMessage::error(it.error, Some(request.id))
            }
            Ok(answer) => answer,
            Err(_) => {
                let error = HttpError::Broken("its answer is not JSON-RPC".to_owned());
                return Err(StreamableHttpError::Client(error));
            }
        };
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        match self.send(self.in_session(Method::DELETE, Some(&session), headers)).await {
            Ok(_) | Err(HttpError::Status(_)) => Ok(()),
            Err(error) => Err(StreamableHttpError::Client(error)),
        }
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        let mut request = self.in_session(Method::GET, session.as_deref(), headers);
        if let Some(last_event) = last_event {
            request = request.header("last-event-id", last_event);
        }
        match self.send(request).await {
            Ok(response) if http::is_event_stream(&response) => Ok(http::events(response)),
            Ok(_) => Err(StreamableHttpError::ServerDoesNotSupportSse),
            Err(HttpError::Status(refusal)) if refusal.status.is_client_error() => {
                Err(StreamableHttpError::ServerDoesNotSupportSse)
            }
            Err(error) => Err(StreamableHttpError::Client(error)),
        }
    }
}

/// The protocol's own errors come with the status 400, and the client acts on their codes.
fn refused(
    refusal: Refusal,
    id: RequestId,
    in_session: bool,
) -> Outcome<StreamableHttpPostResponse> {
    if refusal.status == StatusCode::NOT_FOUND && in_session {
        return Err(StreamableHttpError::SessionExpired);
    }
    let mut body: Value = serde_json::from_str(&refusal.words).unwrap_or_default();
    let error = body.get_mut("error").map(|it| serde_json::from_value::<ErrorData>(it.take()));
    match error {
        Some(Ok(error)) if refusal.status == StatusCode::BAD_REQUEST => {
            Ok(StreamableHttpPostResponse::Json(ServerJsonRpcMessage::error(error, Some(id)), None))
        }
        _ => Err(StreamableHttpError::Client(HttpError::Status(refusal))),
    }
}
