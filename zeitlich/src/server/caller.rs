//! Who a request is from, as the application's own middleware says.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use serde::Serialize;
use serde_json::Value;

use super::causes::Causes;
use super::error::ApiError;
use super::json;
use super::new_run::StartRules;
use super::state::Shared;
use crate::{Error, RequestError, RequestErrorKind, RunId, RunInfo, RunRequest, Runtime};

/// What your middleware knows of a request's sender. Put it in the request's extensions.
///
/// A request's body can set neither the tenant nor the context, so hooks and tools can trust both.
///
/// ```
/// use zeitlich::server::Caller;
///
/// # fn admit(request: &mut axum::extract::Request) {
/// request.extensions_mut().insert(Caller::new().tenant("acme").metadata("user", "17"));
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Caller {
    tenant: Option<String>,
    /// The error says why the value is not JSON.
    context: Option<Result<Value, String>>,
    pub(super) metadata: BTreeMap<String, String>,
    is_operator: bool,
}

impl Caller {
    /// A sender of whom nothing is known yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the [namespace](Runtime::namespace) that the request reads and writes. An empty one is refused.
    pub fn tenant(self, namespace: impl Into<String>) -> Self {
        Self { tenant: Some(namespace.into()), ..self }
    }

    /// Sets the [context](RunRequest::context) of a run that the request starts.
    ///
    /// The sender can then change, continue and fork only the runs that have the same context.
    pub fn context(self, context: &impl Serialize) -> Self {
        Self { context: Some(serde_json::to_value(context).map_err(|why| why.to_string())), ..self }
    }

    /// Lets the sender change, continue and fork the runs of any context, as an approver must.
    pub fn operator(self) -> Self {
        Self { is_operator: true, ..self }
    }

    /// Adds a label to a run that the request starts. It replaces one in the body, and can
    /// choose the run's [`Configuration`](crate::Configuration).
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

/// What one request may reach.
pub(super) struct CallerRuntime {
    /// In the caller's namespace.
    pub(super) runtime: Runtime,
    pub(super) rules: Arc<StartRules>,
    pub(super) causes: Arc<Causes>,
    pub(super) caller: Caller,
}

impl CallerRuntime {
    /// Reads a run, and refuses a subagent's.
    pub(super) async fn root(&self, id: &RunId) -> Result<RunInfo, Error> {
        let run = self.runtime.run_info(id).await?;
        if run.parent.is_some() {
            let message = format!("`{id}` is a subagent's run; name its root, `{}`", run.root);
            return Err(RequestError::new(RequestErrorKind::SubagentRun, message).into());
        }
        Ok(run)
    }

    /// A run, as callers get it.
    pub(super) fn run_json(&self, run: &RunInfo) -> Value {
        self.causes.hide_in_error(json::run(run))
    }

    /// Whether it may change only the runs of its own context.
    pub(super) fn is_confined(&self) -> bool {
        self.caller.context.is_some() && !self.caller.is_operator
    }

    /// Refuses to act on another's run, whose tools and hooks would act in that one's name.
    pub(super) fn check_may_change(&self, run: &RunInfo) -> Result<(), ApiError> {
        if !self.is_confined() || self.context()? == Some(&run.context) {
            return Ok(());
        }
        let message = format!(
            "the run `{}` has another context than the caller; only an operator can act on it",
            run.run_id
        );
        Err(ApiError::new(StatusCode::FORBIDDEN, "other_context", message))
    }

    fn context(&self) -> Result<Option<&Value>, Error> {
        let unfit = |why| Error::Setup(format!("the caller's context is not JSON: {why}"));
        self.caller.context.as_ref().map(|context| context.as_ref().map_err(unfit)).transpose()
    }

    /// Puts what the middleware said on a new run, in place of what that has so far.
    pub(super) fn apply_caller(&self, mut request: RunRequest) -> Result<RunRequest, Error> {
        if let Some(context) = self.context()? {
            request = request.context(context);
        }
        Ok(request.extend_metadata(&self.caller.metadata))
    }
}

impl FromRequestParts<Shared> for CallerRuntime {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let caller = parts.extensions.get::<Caller>().cloned();
        if caller.is_none() && !(shared.is_open || shared.per_tenant) {
            let message = "the request has no caller; the server's middleware must add a `Caller`, \
                 unless it mounts `Api::open`";
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, "no_caller", message));
        }
        let caller = caller.unwrap_or_default();
        match (shared.per_tenant, caller.tenant.as_deref()) {
            // The empty namespace has the application's own runs.
            (true, None | Some("")) => Err(ApiError::new(
                StatusCode::UNAUTHORIZED,
                "no_tenant",
                "the request has no tenant; the server's middleware must add a `Caller` with one",
            )),
            // Its runs would not be resumed, and a route that forgot it would see the wrong ones.
            (false, Some(_)) => Err(Error::Setup(
                "the request has a tenant; mount `Api::per_tenant` in place of `Api::new`".into(),
            )
            .into()),
            (_, tenant) => {
                let runtime = match tenant {
                    Some(tenant) => shared.runtime.namespace(tenant),
                    None => shared.runtime.clone(),
                };
                let (rules, causes) = (Arc::clone(&shared.rules), Arc::clone(&shared.causes));
                Ok(Self { runtime, rules, causes, caller })
            }
        }
    }
}
