//! Asking the model for a reply.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::compaction::Window;
use super::reply::{self, Offer, Turn};
use super::{Fault, Finished, Scope, hooks};
use crate::hook::Draft;
use crate::model::{AnyModel, ModelError, ModelErrorKind, Reply, Request};
use crate::session::{StepId, StepResult};
use crate::types::retry::Retry;
use crate::types::{EventKind, Failure, FailureKind};

/// How often to try an address that has never answered this run.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;

pub(super) async fn ask(
    scope: &Scope,
    step: StepId,
    turn: Turn,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    if scope.is_over_budget().await? {
        return Ok(StepResult::OverBudget.into());
    }
    let agent = scope.registry.agent(&scope.run.agent)?;
    let (model, policy) =
        (scope.registry.model(&agent.definition, &scope.run)?, &agent.definition.compaction);
    let transcript = scope.transcript();
    let (window, context) = (Window::of(&transcript), scope.context(step, "", None, cancel));
    if policy.threshold.is_some_and(|threshold| window.tokens() as u64 > threshold)
        && let Some(cut) = window.cut(policy.keep)
    {
        return Box::pin(window.compact(scope, agent, &context, cut)).await;
    }

    let disabled = hooks::disabled(agent, &context).await?;
    let specs = agent.specs_without(&disabled);
    let mut draft =
        Draft { system: agent.definition.system_prompt(&scope.run), messages: window.messages() };
    hooks::shape(agent, &mut draft, &context).await?;
    let first_contact = turn.number == 1 && scope.depth == 0;
    let asked = Request::new(&draft.system, &draft.messages, &specs)
        .after_summary(window.summary_mark())
        .with_memo(&transcript.memo, transcript.messages());
    match request(scope, model, asked, true, first_contact).await {
        Ok(reply) => {
            let offer = Offer { agent, specs: Cow::as_ref(&specs), disabled: &disabled };
            Ok(reply::accept(scope, offer, &transcript, model.name(), reply, turn))
        }
        Err(error) => {
            let cut = window.cut(policy.keep).or_else(|| window.cut(1));
            match cut.filter(|_| error.kind() == ModelErrorKind::ContextOverflow) {
                Some(cut) => Box::pin(window.compact(scope, agent, &context, cut)).await,
                None => Err(error.into()),
            }
        }
    }
}

/// Makes a request until it has a reply or its retries are spent.
pub(super) async fn request(
    scope: &Scope,
    model: &dyn AnyModel,
    request: Request<'_>,
    shows_text: bool,
    first_contact: bool,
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
    let request = request.on_start_over(&on_start_over).timed_by(&scope.clock);
    let request = if shows_text { request.on_text(&on_text) } else { request };
    let attempt = || scope.trace.chat(model, request);
    let judge = |error: &ModelError, failed| {
        discard_text();
        let is_transient = match error.kind() {
            ModelErrorKind::Unreachable => !first_contact || failed < FIRST_CONTACT_ATTEMPTS,
            kind => kind == ModelErrorKind::Transient,
        };
        Retry::when(is_transient, error.retry_after())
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
