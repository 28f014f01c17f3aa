//! An HTTP API for runs, and a page that shows them.
//!
//! [`Api`] is a `tower` service. It checks no identity, and its routes can run commands: mount it
//! behind your own authentication. The manual's page on the server has the routes.

mod actions;
mod caller;
mod error;
mod events;
mod extract;
mod feed;
pub(crate) mod host;
mod inspector;
mod reads;
pub(crate) mod view;

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use bytes::Bytes;
pub use caller::Caller;
pub(crate) use error::ApiError;
use futures_util::TryFutureExt;
use host::Host;
use http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Request, Response};
use http_body::{Frame, SizeHint};
use tokio_util::sync::{CancellationToken, DropGuard};
use tower_service::Service;

use crate::Runtime;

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
    _keeps_runs: Arc<DropGuard>,
}

/// What the routes share.
#[derive(Clone)]
struct Shared {
    host: Arc<dyn Host>,
    per_tenant: bool,
}

impl Api {
    /// Serves the runtime's namespace to every request. A [`Caller`] is optional.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn new(runtime: Runtime) -> Self {
        Self::of(Arc::new(runtime), false, CancellationToken::new())
    }

    /// Serves each request the namespace of its [`Caller::tenant`], and refuses one that has none.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime.
    pub fn per_tenant(runtime: Runtime) -> Self {
        Self::of(Arc::new(runtime), true, CancellationToken::new())
    }

    /// `stop` ends the resuming of runs even while open connections hold clones.
    pub(crate) fn of(host: Arc<dyn Host>, per_tenant: bool, stop: CancellationToken) -> Self {
        let shared = Shared { host, per_tenant };
        let reader = shared.host.reader();
        let recovery = if per_tenant { reader.recover() } else { reader.recover_namespace() };
        let stopped = stop.clone().cancelled_owned();
        tokio::spawn(async move {
            stopped.await;
            drop(recovery);
        });
        let router = Router::new()
            .route("/", get(inspector::page))
            .route("/inspector/{file}", get(inspector::file))
            .route("/api/agents", get(reads::agents))
            .route("/api/runs", get(reads::runs).post(actions::start))
            .route("/api/runs/{run}", get(reads::run))
            .route("/api/runs/{run}/messages", get(reads::messages).post(actions::send))
            .route("/api/runs/{run}/timeline", get(reads::timeline))
            .route("/api/runs/{run}/events", get(events::follow))
            .route("/api/runs/{run}/answer", post(actions::answer))
            .route("/api/runs/{run}/approve", post(actions::approve))
            .route("/api/runs/{run}/deny", post(actions::deny))
            .route("/api/runs/{run}/cancel", post(actions::cancel))
            .route("/api/runs/{run}/resume", post(actions::resume))
            .route("/api/runs/{run}/fork", post(actions::fork))
            .fallback(async || ApiError::no_route())
            .method_not_allowed_fallback(async || ApiError::wrong_method())
            .layer(DefaultBodyLimit::max(extract::MAX_BODY_BYTES))
            .with_state(shared);
        Self { router, _keeps_runs: Arc::new(stop.drop_guard()) }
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
