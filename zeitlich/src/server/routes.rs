//! Which function answers which request.

use std::sync::Arc;

use axum::middleware::map_response_with_state;
use axum::routing::get;
use axum::{Json, Router};

use super::access::CallerRuntime;
use super::error::{self, ApiError};
use super::openapi::Routes;
use super::shapes::{Agents, Decisions, Diff, Events, Jobs, Messages, Run, Runs, Spent};
use super::state::Shared;
use super::{actions, ag_ui, events, inspector, reads, start};

pub(super) fn router(shared: Shared) -> Router {
    let (router, document) = api().finish();
    router
        .route("/api/openapi.json", get(async move |_: CallerRuntime| Json(document)))
        .route("/", get(inspector::page))
        .route("/inspector/{file}", get(inspector::file))
        .fallback(async || ApiError::no_route())
        .method_not_allowed_fallback(async || ApiError::wrong_method())
        .layer(map_response_with_state(Arc::clone(&shared.causes), error::write_refusal))
        .with_state(shared)
}

#[rustfmt::skip]
fn api() -> Routes {
    let mut api = Routes::new();
    api.get("/agents", reads::agents).named("listAgents", "The agents that can be started").gives::<Agents>("200");
    api.get("/usage", reads::usage).named("getUsage", "What the tenant has spent").gives::<Spent>("200");
    api.get("/runs", reads::runs).named("listRuns", "Runs, newest first").gives::<Runs>("200");
    api.get("/runs/{run}", reads::run).named("getRun", "A run").gives::<Run>("200");
    api.get("/runs/{run}/messages", reads::messages).named("listMessages", "Its messages").gives::<Messages>("200");
    api.get("/runs/{run}/timeline", reads::timeline).named("getTimeline", "Its numbered events").gives::<Events>("200");
    api.get("/runs/{run}/decisions", reads::decisions).named("listDecisions", "Who decided what").gives::<Decisions>("200");
    api.get("/runs/{run}/diff", reads::diff).named("getDiff", "The files that it changed").gives::<Diff>("200");
    api.get("/runs/{run}/jobs", reads::jobs).named("listJobs", "Its thread's background jobs").gives::<Jobs>("200");
    api.get("/runs/{run}/events", events::follow).named("followRun", "Its events, as they come")
        .streams().may_be_empty("The run has ended, and there are no more");

    api.post("/runs", start::start).named("startRun", "Starts a run").gives::<Run>("201").gives::<Run>("200");
    api.post("/runs/{run}/fork", start::fork).named("forkRun", "Starts a run in a copy of its thread")
        .gives::<Run>("201").gives::<Run>("200");
    api.post("/runs/{run}/messages", actions::send).named("sendMessage", "Sends it a message").gives::<Run>("200");
    api.post("/runs/{run}/answer", actions::answer).named("answerItem", "Answers an item").gives::<Run>("200");
    api.post("/runs/{run}/approve", actions::approve).named("approveItem", "Approves an item").gives::<Run>("200");
    api.post("/runs/{run}/deny", actions::deny).named("denyItem", "Denies an item").gives::<Run>("200");
    api.post("/runs/{run}/signals/{signal}", actions::signal).named("sendSignal", "Sends it a signal").gives::<Run>("200");
    api.post("/runs/{run}/cancel", actions::cancel).named("cancelRun", "Cancels it").gives::<Run>("200");
    api.post("/runs/{run}/resume", actions::resume).named("resumeRun", "Resumes it").gives::<Run>("200");
    api.post("/ag-ui", ag_ui::run).named("runAgUi", "One run of the AG-UI protocol").streams();
    api
}
