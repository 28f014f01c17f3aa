//! Reading a request's path and query, with refusals in the API's own form.

use axum::extract::{FromRequestParts, Path, Query};
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::access::{CallerRuntime, lacks};
use super::caller::Right;
use super::error::ApiError;
use super::state::Shared;
use crate::{RunId, RunInfo};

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
