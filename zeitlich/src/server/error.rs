//! The answer to a request that cannot be carried out.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use http::StatusCode;
use http::header::CONTENT_LENGTH;
use serde_json::{Value, json};

use super::causes::Causes;
use super::shapes;
use crate::util::text::excerpt;
use crate::{Error, RequestErrorKind};

/// A message may quote the request.
const MAX_MESSAGE_BYTES: usize = 2000;

const INVALID_REQUEST: (StatusCode, &str) = (StatusCode::BAD_REQUEST, "invalid_request");
const SETUP: (StatusCode, &str) = (StatusCode::INTERNAL_SERVER_ERROR, "setup");

#[derive(Clone, Debug)]
pub(super) struct ApiError {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status, code, message: message.to_string() }
    }

    pub(super) fn invalid(message: impl Display) -> Self {
        let (status, code) = INVALID_REQUEST;
        Self::new(status, code, message)
    }

    pub(super) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no_route", "there is no such route; start at /api/runs")
    }

    pub(super) fn wrong_method() -> Self {
        let message = "the route takes another method; see the `Allow` header";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
    }

    /// As the API's callers get it. They read only of what is wrong with their request.
    pub(super) fn json_for_callers(&self, causes: &Causes) -> Value {
        let is_ours = self.status.is_server_error() || self.code == "no_output";
        if is_ours { causes.hide_in_error(self.json()) } else { self.json() }
    }

    pub(super) fn code(&self) -> &'static str {
        self.code
    }

    pub(super) fn json(&self) -> Value {
        json!(shapes::Refusal { error: shape(self.code, &self.message) })
    }
}

pub(super) fn shape(code: &str, message: impl Display) -> shapes::Error {
    let message = excerpt(&message.to_string(), MAX_MESSAGE_BYTES).into_owned();
    shapes::Error { code: code.to_owned(), message, id: None }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl From<&Error> for ApiError {
    fn from(error: &Error) -> Self {
        let (status, code) = status_and_code(error);
        Self::new(status, code, error)
    }
}

/// The one place that turns an error of the library into HTTP's terms.
fn status_and_code(error: &Error) -> (StatusCode, &'static str) {
    use RequestErrorKind as Kind;

    match error {
        Error::Request(error) => match error.kind() {
            Kind::InvalidId
            | Kind::BlankPrompt
            | Kind::InvalidAttachment
            | Kind::InvalidContext
            | Kind::InvalidInput
            | Kind::InvalidState
            | Kind::InvalidTemporalInput
            | Kind::UnknownAgent
            | Kind::SubagentRun
            | Kind::SubagentThread
            | Kind::UnknownTurn
            | Kind::RunTruncated
            | Kind::SandboxMismatch
            | Kind::NoFileHistory
            | Kind::NotACopy
            | Kind::UnknownKept
            | Kind::AmbiguousKept
            | Kind::KeptInUse
            | Kind::InvalidSignal
            | Kind::NotAConversation
            | Kind::InvalidImport => INVALID_REQUEST,
            Kind::RunIdTaken | Kind::MessageIdTaken => (StatusCode::CONFLICT, "id_taken"),
            Kind::InexactFork => (StatusCode::CONFLICT, "inexact_fork"),
            Kind::WrongDecision => (StatusCode::BAD_REQUEST, "wrong_decision"),
            // A client that was overtaken by another has made no mistake, and needs to know that.
            Kind::NotPending | Kind::AlreadyDecided => (StatusCode::CONFLICT, "not_pending"),
            Kind::ThreadExpired => (StatusCode::GONE, "thread_expired"),
            Kind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Kind::InboxFull => (StatusCode::TOO_MANY_REQUESTS, "inbox_full"),
            #[expect(unreachable_patterns)]
            _ => INVALID_REQUEST,
        },
        Error::UnknownRun(_) => (StatusCode::NOT_FOUND, "unknown_run"),
        Error::UnknownThread(_) => (StatusCode::NOT_FOUND, "unknown_thread"),
        Error::ThreadExists(_) => (StatusCode::CONFLICT, "thread_exists"),
        Error::ThreadBusy { .. } => (StatusCode::CONFLICT, "thread_busy"),
        Error::RunActive(_) => (StatusCode::CONFLICT, "run_active"),
        Error::RunEnded(_) => (StatusCode::CONFLICT, "run_ended"),
        Error::NoOutput { .. } => (StatusCode::CONFLICT, "no_output"),
        Error::Store(_) => (StatusCode::SERVICE_UNAVAILABLE, "store"),
        Error::Setup(_) | Error::Model(_) | Error::Sandbox(_) | Error::Skill(_) => SETUP,
        #[cfg(feature = "mcp")]
        Error::Mcp(_) => SETUP,
        #[expect(unreachable_patterns)]
        _ => SETUP,
    }
}

/// The body is left to [`write_refusal`], which knows the server's options.
impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

pub(super) async fn write_refusal(
    State(causes): State<Arc<Causes>>,
    mut response: Response,
) -> Response {
    let Some(error) = response.extensions_mut().remove::<ApiError>() else { return response };
    let (mut head, _) = response.into_parts();
    head.headers.remove(CONTENT_LENGTH);
    (head, Json(error.json_for_callers(&causes))).into_response()
}
