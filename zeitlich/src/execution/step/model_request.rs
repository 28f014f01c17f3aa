//! One request to a model, with its retries.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::bill::Bill;
use super::{Fault, Scope};
use crate::model::{AnyModel, ModelError, ModelErrorKind, Reply, Request};
use crate::types::retry::Retry;
use crate::types::{EventKind, Failure, FailureKind};

/// How often to try an address that has never answered this run.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

/// After how many `idle_timeout`s of waiting in vain a request is not made again. Retries are meant
/// to take minutes, and these would take hours.
const MAX_IDLE_TIMEOUTS: u32 = 3;

/// After how many void replies a request is not made again. Each of them is paid for.
const MAX_VOID_REPLIES: u32 = 3;

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// A root's first reply, before which nothing shows that the model's address is right.
    FirstReply,
    Reply,
    /// The library's own, which followers are not shown.
    Aside,
}

/// Makes a request until it has a reply or its retries are spent. Each attempt is added to `bill`.
pub(super) async fn request(
    scope: &Scope,
    model: &dyn AnyModel,
    request: Request<'_>,
    occasion: Occasion,
    bill: &Bill,
) -> Result<Reply, ModelError> {
    let streamed = AtomicBool::new(false);
    let on_text = |text: &str| {
        streamed.store(true, Ordering::Relaxed);
        scope.emit(|| EventKind::Text(text.to_owned()));
    };
    let on_thinking = |text: &str| {
        streamed.store(true, Ordering::Relaxed);
        scope.emit(|| EventKind::Thinking(text.to_owned()));
    };
    let discard_text = || {
        if streamed.swap(false, Ordering::Relaxed) {
            scope.emit(|| EventKind::DiscardText);
        }
    };
    let on_start_over = |cause: &ModelError| {
        discard_text();
        scope.emit_retry(cause, Duration::ZERO);
    };
    let mut request = request.on_start_over(&on_start_over).timed_by(&scope.work_clock);
    if occasion != Occasion::Aside {
        request = request.on_text(&on_text).on_thinking(&on_thinking);
    }
    let attempt = || scope.trace.chat(model, request, |result| bill.add(scope, model, result));
    let (mut idle_timeouts, mut void_replies) = (0, 0);
    let judge = |error: &ModelError, failed| {
        discard_text();
        idle_timeouts += error.attempt.idle_timeouts;
        void_replies += u32::from(error.attempt.is_void);
        let is_transient = match error.kind() {
            ModelErrorKind::Unreachable => {
                occasion != Occasion::FirstReply || failed < FIRST_CONTACT_ATTEMPTS
            }
            kind => kind == ModelErrorKind::Transient,
        };
        let is_worth_it = idle_timeouts < MAX_IDLE_TIMEOUTS && void_replies < MAX_VOID_REPLIES;
        Retry::when(is_transient && is_worth_it, error.retry_after())
    };
    let tell = |error: &ModelError, wait| scope.emit_retry(error, wait);
    scope.retry_policy(None).run(None, attempt, judge, tell).await
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        let (kind, is_final) = match error.kind() {
            ModelErrorKind::ContextOverflow => (FailureKind::ContextOverflow, true),
            other => (FailureKind::Model, other == ModelErrorKind::Rejected),
        };
        let recoverable = !is_final || error.attempt.is_from_service;
        Self { failure: Failure::new(kind, error), recoverable }
    }
}
