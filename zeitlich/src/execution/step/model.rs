//! Asking the model for a reply.

use std::borrow::Cow;
use std::pin::pin;

use tokio_util::sync::CancellationToken;

use super::bill::Bill;
use super::compaction::{Cut, Window};
use super::model_request::{Occasion, request};
use super::reply::{self, OfferedTools, Turn};
use super::{Fault, Finished, Scope, aside, hooks};
use crate::hook::Draft;
use crate::model::{AnyModel, ModelErrorKind, Reply, Request, StopReason};
use crate::session::{StepId, StepResult};
use crate::types::message::Message;
use crate::types::{Failure, FailureKind, Usage};

const PROBE: &str =
    "[Note: this request only tests the connection. Call no tool, and reply with OK.]";

pub(super) async fn ask(
    scope: &Scope,
    step: StepId,
    turn: Turn<'_>,
    cancel: &CancellationToken,
) -> Finished {
    let bill = Bill::default();
    let finished = cancel
        .run_until_cancelled(pin!(reply_or_make_room(scope, step, turn, cancel, &bill)))
        .await;
    let cancelled = || Ok(StepResult::Unanswered { usage: bill.total() }.into());
    let mut finished = finished.unwrap_or_else(cancelled).unwrap_or_else(Finished::from);
    if let StepResult::Replied { usage, .. }
    | StepResult::Compacted { usage }
    | StepResult::Failed { usage, .. } = &mut finished.result
    {
        *usage = bill.total();
    }
    finished.writes.extend(bill.writes());
    finished
}

async fn reply_or_make_room(
    scope: &Scope,
    step: StepId,
    turn: Turn<'_>,
    cancel: &CancellationToken,
    bill: &Bill,
) -> Result<Finished, Fault> {
    let is_over_budget = scope.is_over_budget().await?;
    if is_over_budget && turn.set_aside.is_empty() {
        return Ok(StepResult::OverBudget.into());
    }
    let agent = scope.registry.agent(&scope.run.agent)?;
    let (model, policy) =
        (scope.registry.model(&agent.definition, &scope.run)?, &agent.definition.compaction);
    let transcript = scope.transcript();
    if is_over_budget {
        // A message must not take away the calls that wait, so an empty reply gets them again.
        let offer = OfferedTools { agent, specs: &agent.specs_without(&[]), disabled: &[] };
        let empty = Reply::new(Vec::new(), StopReason::Finished, Usage::default());
        return Ok(reply::accept(scope, offer, &transcript, model.name(), empty, turn));
    }
    scope.check_price(model)?;
    let (window, context) = (Window::of(&transcript), scope.context(agent, step, "", None, cancel));
    if let Some(cut) = window.due_cut(policy, model.context_window()) {
        return Box::pin(window.compact(scope, agent, &context, Cut::of(cut), bill)).await;
    }

    let disabled = hooks::disabled(agent, &context).await?;
    let mut specs = agent.specs_without(&disabled);
    if !turn.set_aside.is_empty() {
        specs.to_mut().push(aside::withdraw_tool());
    }
    let system = Box::pin(hooks::system_prompt(scope, agent, &context)).await?;
    let mut draft = Draft { system, messages: window.messages() };
    hooks::shape(agent, &mut draft, &context).await?;
    let is_first = turn.number == 1 && scope.depth == 0;
    let occasion = if is_first { Occasion::FirstReply } else { Occasion::Reply };
    let mut asked = Request::new(&draft.system, &draft.messages, &specs)
        .after_summary(window.summary_mark())
        .with_memo(&transcript.memo, transcript.messages());
    asked.thread = Some(scope.run.thread_id.as_str());
    // The rest of an answer that was cut is no JSON by itself.
    let may_answer = turn.overrun.answer_start.is_none() && turn.set_aside.is_empty();
    let output = agent.definition.output.as_ref().filter(|_| may_answer);
    asked.output = output.map(|format| &format.schema);
    asked.is_correction =
        output.is_some() && transcript.messages().last().is_some_and(reply::is_correction);
    let accept = |reply| {
        let offer = OfferedTools { agent, specs: Cow::as_ref(&specs), disabled: &disabled };
        reply::accept(scope, offer, &transcript, model.name(), reply, turn)
    };
    let error = match request(scope, model, asked, occasion, bill).await {
        Ok(reply) => return Ok(accept(reply)),
        Err(error) => error,
    };

    let cut = window.forced_cut(policy.keep);
    if error.kind() != ModelErrorKind::ContextOverflow {
        let is_at_fault = cut.is_some()
            && error.attempt.complaint.is_some()
            && Box::pin(takes_the_rest(scope, model, asked, bill)).await;
        let messages = cut.filter(|_| is_at_fault).ok_or(error)?;
        // The service may only have had a bad moment, and a summary is for good.
        let error = match Box::pin(request(scope, model, asked, occasion, bill)).await {
            Ok(reply) => return Ok(accept(reply)),
            Err(error) if error.attempt.complaint.is_none() => return Err(error.into()),
            Err(error) => error,
        };
        let cut = Cut { messages, is_refused: true };
        let compacted = Box::pin(window.compact(scope, agent, &context, cut, bill)).await;
        return compacted.map_err(|Fault { failure, recoverable }| {
            let both = format_args!("{error}; a summary was to mend that, but {failure}");
            Fault { failure: Failure::new(failure.kind(), both), recoverable }
        });
    }
    if !window.has_no_room_for_prompt(model.context_window()) {
        if let Some(cut) = cut {
            return Box::pin(window.compact(scope, agent, &context, Cut::of(cut), bill)).await;
        }
        if let Some(dropped) = window.drop_attachments() {
            return Ok(dropped);
        }
    }
    // Only its caller can make a first prompt shorter.
    Err(if turn.number == 1 {
        Fault::fatal(FailureKind::ContextOverflow, error)
    } else {
        error.into()
    })
}

/// Whether the service takes a refused request without what a summary can stand for.
///
/// If so, the thread is too long in words that no client knows, or holds something that no repair
/// reaches. A summary mends both. If not, it would be paid for in vain.
async fn takes_the_rest(
    scope: &Scope,
    model: &dyn AnyModel,
    refused: Request<'_>,
    bill: &Bill,
) -> bool {
    let prompt = refused.messages.last().filter(|last| matches!(last, Message::User(_)));
    let messages = Vec::from_iter(prompt.cloned().into_iter().chain([Message::user(PROBE)]));
    let probe = Request::new(refused.system, &messages, refused.tools);
    request(scope, model, probe, Occasion::Aside, bill).await.is_ok()
}
