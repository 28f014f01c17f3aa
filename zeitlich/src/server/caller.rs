//! Who a request is from, as the application's own middleware says.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::StatusCode;
use http::request::Parts;
use serde::Serialize;
use serde_json::Value;

use super::host::{Host, Labels, Purpose};
use super::{ApiError, Shared};
use crate::{Error, RunId, RunInfo, RunRequest, Runtime};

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
    metadata: BTreeMap<String, String>,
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
    pub fn context(self, context: &impl Serialize) -> Self {
        Self { context: Some(serde_json::to_value(context).map_err(|why| why.to_string())), ..self }
    }

    /// Adds a label to a run that the request starts. It replaces one in the body.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

/// What one request may reach.
pub(super) struct Access {
    pub(super) host: Arc<dyn Host>,
    /// For reading.
    pub(super) runtime: Runtime,
    caller: Caller,
}

impl Access {
    pub(super) fn new(host: Arc<dyn Host>, caller: Caller) -> Self {
        Self { runtime: scoped(host.reader().clone(), &caller), host, caller }
    }

    pub(super) async fn runtime_with(
        &self,
        labels: &Labels,
        purpose: Purpose,
    ) -> Result<Runtime, Error> {
        Ok(scoped(self.host.runtime(labels, purpose).await?, &self.caller))
    }

    /// A run, and the runtime that can work on it.
    pub(super) async fn open(
        &self,
        run: &RunId,
        purpose: Purpose,
    ) -> Result<(RunInfo, Runtime), Error> {
        let run = self.runtime.run_info(run).await?;
        let purpose = if run.status.has_ended() { Purpose::Watch } else { purpose };
        let runtime = self.runtime_with(&run.metadata, purpose).await?;
        Ok((run, runtime))
    }

    /// Puts what the middleware said on a new run, in place of what that has so far.
    pub(super) fn sign(&self, mut request: RunRequest) -> Result<RunRequest, Error> {
        if let Some(context) = self.caller.context.clone() {
            let unfit = |why| Error::Setup(format!("the caller's context is not JSON: {why}"));
            request = request.context(&context.map_err(unfit)?);
        }
        Ok(self.caller.metadata.iter().fold(request, |it, (key, value)| it.metadata(key, value)))
    }
}

fn scoped(runtime: Runtime, caller: &Caller) -> Runtime {
    caller.tenant.as_ref().map_or_else(|| runtime.clone(), |tenant| runtime.namespace(tenant))
}

impl FromRequestParts<Shared> for Access {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Result<Self, ApiError> {
        let caller = parts.extensions.remove::<Caller>().unwrap_or_default();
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
            _ => Ok(Self::new(Arc::clone(&shared.host), caller)),
        }
    }
}
