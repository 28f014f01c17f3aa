//! One request to a model, with its retries.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Fault, Scope};
use crate::model::{AnyModel, ModelError, ModelErrorKind, Reply, Request};
use crate::types::retry::Retry;
use crate::types::{EventKind, Failure, FailureKind};

/// How often to try an address that has never answered this run.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

/// After how many `idle_timeout`s of waiting in vain a request is not made again. Retries are meant
/// to take minutes, and these would take hours.
const MAX_IDLE_TIMEOUTS: u32 = 3;

/// What a request is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    /// A root's first reply, before which nothing shows that the model's address is right.
    FirstReply,
    Reply,
    /// Its text is not shown to followers.
    Summary,
}

/// Makes a request until it has a reply or its retries are spent.
pub(super) async fn request(
    scope: &Scope,
    model: &dyn AnyModel,
    request: Request<'_>,
    occasion: Occasion,
) -> Result<Reply, ModelError> {
    let streamed = AtomicBool::new(false);
    let on_text = |text: &str| {
        streamed.store(true, Ordering::Relaxed);
        scope.emit(|| EventKind::Text(text.to_owned()));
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
    let request = request.on_start_over(&on_start_over).timed_by(&scope.work_clock);
    let request = if occasion == Occasion::Summary { request } else { request.on_text(&on_text) };
    let attempt = || scope.trace.chat(model, request);
    let mut idle_timeouts = 0;
    let judge = |error: &ModelError, failed| {
        discard_text();
        idle_timeouts += error.idle_timeouts;
        let is_transient = match error.kind() {
            ModelErrorKind::Unreachable => {
                occasion != Occasion::FirstReply || failed < FIRST_CONTACT_ATTEMPTS
            }
            kind => kind == ModelErrorKind::Transient,
        };
        Retry::when(is_transient && idle_timeouts < MAX_IDLE_TIMEOUTS, error.retry_after())
    };
    let tell = |error: &ModelError, wait| scope.emit_retry(error, wait);
    scope.retry_policy(None).run(None, attempt, judge, tell).await
}

impl From<ModelError> for Fault {
    fn from(error: ModelError) -> Self {
        match error.kind() {
            ModelErrorKind::ContextOverflow => Self::fatal(FailureKind::ContextOverflow, error),
            ModelErrorKind::Rejected => Self::fatal(FailureKind::Model, error),
            _ => Failure::new(FailureKind::Model, error).into(),
        }
    }
}
