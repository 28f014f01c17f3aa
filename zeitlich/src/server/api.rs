//! The service, and its options.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use bytes::Bytes;
use futures_util::TryFutureExt;
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Request, Response};
use http_body::{Frame, SizeHint};
use tower_service::Service;

use super::causes::Causes;
use super::new_run::{NewRun, StartRules};
use super::routes;
use super::state::Shared;
use crate::{Error, Recovery, Runtime};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Serves the runs of a [`Runtime`] under `/api/runs`, and the inspector at `/`.
///
/// Until its last clone is dropped, it also resumes the runs that a crash interrupted.
///
/// ```
/// # fn mount(runtime: zeitlich::Runtime) -> axum::Router {
/// axum::Router::new().nest_service("/agents", zeitlich::server::Api::new(runtime))
/// # }
/// ```
#[derive(Clone)]
pub struct Api {
    router: Router,
    _recovery: Option<Arc<Recovery>>,
}

impl Api {
    /// Serves the runtime's namespace, and refuses a request without a [`Caller`](super::Caller).
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn new(runtime: Runtime) -> Self {
        Self::builder(runtime).build()
    }

    /// Serves the runtime's namespace to every request. Whoever reaches it can run the agents, and
    /// read and decide all runs.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn open(runtime: Runtime) -> Self {
        Self::builder(runtime).open().build()
    }

    /// Serves each request the namespace of its [`Caller::tenant`](super::Caller::tenant), and
    /// refuses one that has none.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn per_tenant(runtime: Runtime) -> Self {
        Self::builder(runtime).per_tenant().build()
    }

    /// Begins an `Api` with options. With none it is that of [`new`](Self::new).
    pub fn builder(runtime: Runtime) -> ApiBuilder {
        let description = runtime.describe();
        let agents = description.top_level_names().into_iter().map(str::to_owned).collect();
        let rules = StartRules { description, agents, label_runs: None };
        ApiBuilder {
            runtime,
            rules,
            causes: Causes::new(),
            is_open: false,
            per_tenant: false,
            recovers: true,
        }
    }
}

/// The options of an [`Api`].
#[must_use = "call `.build()` to get the service"]
pub struct ApiBuilder {
    runtime: Runtime,
    rules: StartRules,
    causes: Causes,
    is_open: bool,
    per_tenant: bool,
    recovers: bool,
}

impl ApiBuilder {
    /// Takes requests without a [`Caller`](super::Caller), as [`Api::open`] does.
    pub fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    /// Serves each request the namespace of its tenant, as [`Api::per_tenant`] does.
    pub fn per_tenant(self) -> Self {
        Self { per_tenant: true, ..self }
    }

    /// Sets the agents that clients can choose. The default is all that are no subagents. A run
    /// that continues or forks an earlier one can always have that one's agent.
    pub fn agents(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.agents = names.into_iter().map(Into::into).collect();
        self
    }

    /// Has `labels` look at each run that a client asks for. It gives labels to add to the run, or
    /// the error with which the request is refused.
    ///
    /// These labels replace those of the body, and the [`Caller`](super::Caller)'s replace these.
    pub fn label_runs(
        mut self,
        labels: impl Fn(&NewRun<'_>) -> Result<BTreeMap<String, String>, Error> + Send + Sync + 'static,
    ) -> Self {
        self.rules.label_runs = Some(Box::new(labels));
        self
    }

    /// Has `log` take the id and the cause of each failure whose cause a caller is not told.
    /// Unless this is set, they go to `tracing` as errors.
    pub fn log_causes(mut self, log: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.causes.log = Box::new(log);
        self
    }

    /// Tells every caller the causes of failures, with the addresses and paths that they name.
    pub fn show_causes(mut self) -> Self {
        self.causes.are_shown = true;
        self
    }

    /// Resumes no interrupted runs, for a program that calls [`Runtime::recover`] itself.
    pub fn without_recovery(self) -> Self {
        Self { recovers: false, ..self }
    }

    /// Makes the service.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn build(self) -> Api {
        let Self { runtime, rules, causes, is_open, per_tenant, recovers } = self;
        let recovery = recovers.then(|| {
            Arc::new(if per_tenant { runtime.recover() } else { runtime.recover_namespace() })
        });
        let (rules, causes) = (Arc::new(rules), Arc::new(causes));
        let router = routes::router(Shared { runtime, rules, causes, per_tenant, is_open });
        Api { router, _recovery: recovery }
    }
}

impl fmt::Debug for ApiBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ApiBuilder").finish_non_exhaustive()
    }
}

impl<B> Service<Request<B>> for Api
where
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        Box::pin(self.router.call(request).map_ok(|mut response| {
            let headers = response.headers_mut();
            headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            response.map(ResponseBody)
        }))
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api").finish_non_exhaustive()
    }
}

/// The body of an [`Api`]'s response.
#[derive(Debug)]
pub struct ResponseBody(axum::body::Body);

impl http_body::Body for ResponseBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Pin::new(&mut self.0).poll_frame(task).map_err(axum::Error::into_inner)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
