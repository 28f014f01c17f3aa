//! Reading the parts of a request, with refusals in the API's own form.

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use bytes::Bytes;
use http::StatusCode;
use http::header::{CONTENT_TYPE, ORIGIN};
use http::request::Parts;
use http_body::Body as _;
use serde::de::DeserializeOwned;

use super::access::{CallerRuntime, lacks};
use super::caller::Right;
use super::error::ApiError;
use super::state::Shared;
use crate::{RunId, RunInfo, RunRequest};

pub(super) const MAX_BODY_BYTES: usize = RunRequest::MAX_PROMPT_BYTES;

/// The run in the path, which the caller may read.
pub(super) struct Run(pub(super) RunInfo);

impl FromRequestParts<Shared> for Run {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let access = CallerRuntime::from_request_parts(parts, shared).await?;
        Ok(Self(access.read(&parameter(parts, shared, "run").await?.into()).await?))
    }
}

/// The last of this name, since an application may mount the API below parameters of its own.
async fn parameter(parts: &mut Parts, shared: &Shared, name: &str) -> Result<String, ApiError> {
    let path = Path::<Vec<(String, String)>>::from_request_parts(parts, shared).await;
    let mut all = path.map_err(|why| ApiError::invalid(why.body_text()))?.0.into_iter();
    all.rfind(|(key, _)| key == name).map(|(_, value)| value).ok_or_else(ApiError::no_route)
}

/// The run in the path, on which the caller may act.
pub(super) struct OwnRun(pub(super) RunId);

impl FromRequestParts<Shared> for OwnRun {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let access = CallerRuntime::from_request_parts(parts, shared).await?;
        let Run(run) = Run::from_request_parts(parts, shared).await?;
        access.check_may_act_on(&run)?;
        Ok(Self(run.run_id))
    }
}

/// The signal in the path, which the caller may send.
pub(super) struct SignalOf {
    pub(super) run: RunId,
    pub(super) name: String,
}

impl FromRequestParts<Shared> for SignalOf {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let access = CallerRuntime::from_request_parts(parts, shared).await?;
        let Run(run) = Run::from_request_parts(parts, shared).await?;
        if !access.caller.has(Right::Signal) {
            return Err(lacks(Right::Signal, "send a signal"));
        }
        Ok(Self { run: run.run_id, name: parameter(parts, shared, "signal").await? })
    }
}

/// The query string.
pub(super) struct Options<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequestParts<Shared> for Options<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &Shared) -> Result<Self, ApiError> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|why| ApiError::invalid(why.body_text()))
    }
}

/// A JSON body. An empty one stands for `{}`.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned> FromRequest<Shared> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, shared: &Shared) -> Result<Self, ApiError> {
        let too_large = || {
            let message =
                format!("a body may take at most {} MiB; send less", MAX_BODY_BYTES >> 20);
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
        };
        if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        // A page of another site can post any other type without asking the server first.
        let is_bare = request.body().is_end_stream() && !request.headers().contains_key(ORIGIN);
        if !(is_bare || is_json(&request)) {
            let message = "send JSON, with the header `Content-Type: application/json`";
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", message));
        }
        let bytes =
            Bytes::from_request(request, shared).await.map_err(|why| match why.status() {
                StatusCode::PAYLOAD_TOO_LARGE => too_large(),
                _ => ApiError::invalid(why.body_text()),
            })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let parsed = axum::Json::from_bytes(if json.is_empty() { b"{}" } else { json });
        parsed.map(|json| Self(json.0)).map_err(|why| ApiError::invalid(why.body_text()))
    }
}

fn is_json(request: &Request) -> bool {
    let named = request.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let essence = named.and_then(|it| it.split(';').next());
    essence.is_some_and(|it| it.trim().eq_ignore_ascii_case("application/json"))
}
