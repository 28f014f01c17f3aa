//! The answer to a request that cannot be carried out.

use std::fmt::Display;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::{Value, json};

use crate::Error;
use crate::util::text::excerpt;

/// A message may quote the request.
const MAX_MESSAGE_BYTES: usize = 2000;

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Display) -> Self {
        Self { status, code, message: excerpt(&message.to_string(), MAX_MESSAGE_BYTES).into() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub(crate) fn not_pending(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, "not_pending", message)
    }

    pub(super) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "no_route", "there is no such route; start at /api/runs")
    }

    pub(super) fn wrong_method() -> Self {
        let message = "the route takes another method; see the `Allow` header";
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", message)
    }

    pub(crate) fn json(&self) -> Value {
        json!({"error": {"code": self.code, "message": self.message}})
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        let (status, code) = match error {
            Error::Request(_) => return Self::invalid(error),
            Error::UnknownRun(_) => (StatusCode::NOT_FOUND, "unknown_run"),
            Error::UnknownThread(_) => (StatusCode::NOT_FOUND, "unknown_thread"),
            Error::ThreadExists(_) => (StatusCode::CONFLICT, "thread_exists"),
            Error::ThreadBusy { .. } => (StatusCode::CONFLICT, "thread_busy"),
            Error::RunActive(_) => (StatusCode::CONFLICT, "run_active"),
            Error::RunEnded(_) => (StatusCode::CONFLICT, "run_ended"),
            Error::Store(_) => (StatusCode::SERVICE_UNAVAILABLE, "store"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "setup"),
        };
        Self::new(status, code, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.json())).into_response()
    }
}
