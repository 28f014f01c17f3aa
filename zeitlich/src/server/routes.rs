//! Which function answers which request.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::map_response_with_state;
use axum::routing::{get, post};

use super::error::{self, ApiError};
use super::state::Shared;
use super::{actions, events, extract, inspector, reads, start};

pub(super) fn router(shared: Shared) -> Router {
    Router::new()
        .route("/", get(inspector::page))
        .route("/inspector/{file}", get(inspector::file))
        .route("/api/agents", get(reads::agents))
        .route("/api/runs", get(reads::runs).post(start::start))
        .route("/api/runs/{run}", get(reads::run))
        .route("/api/runs/{run}/messages", get(reads::messages).post(actions::send))
        .route("/api/runs/{run}/timeline", get(reads::timeline))
        .route("/api/runs/{run}/events", get(events::follow))
        .route("/api/runs/{run}/answer", post(actions::answer))
        .route("/api/runs/{run}/approve", post(actions::approve))
        .route("/api/runs/{run}/deny", post(actions::deny))
        .route("/api/runs/{run}/signals/{signal}", post(actions::signal))
        .route("/api/runs/{run}/cancel", post(actions::cancel))
        .route("/api/runs/{run}/resume", post(actions::resume))
        .route("/api/runs/{run}/fork", post(start::fork))
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(DefaultBodyLimit::max(extract::MAX_BODY_BYTES))
        .layer(map_response_with_state(Arc::clone(&shared.causes), error::write_refusal))
        .with_state(shared)
}
