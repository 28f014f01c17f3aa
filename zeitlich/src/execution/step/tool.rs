//! Running one tool call.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::gate::{self, Gate};
use super::result::{answer, answer_with};
use super::{Fault, Finished, Scope, flow, history, hooks, result, sandbox, subagent};
use crate::agent::subagent_tool;
use crate::execution::fit;
use crate::execution::registry::Registered;
use crate::hook::ToolUse;
use crate::session::{CallEffect, CallRef, SandboxRef, Start, StepResult};
use crate::tool::output::MAX_TEXT_BYTES;
use crate::tool::wait::Wait;
use crate::tool::{
    Access, AnyTool, Arguments, CallContext, Effect, ToolError, ToolOutput, ToolSpec,
};
use crate::types::retry::Retry;
use crate::types::{EventKind, Failure, FailureKind, PendingKind};
use crate::util::sync::lock;
use crate::util::text::keep_ends;

/// How long a tool that watches its cancellation has to react to it.
const GRACE: Duration = Duration::from_secs(2);
const FILE_READ: &str = "FileRead";

pub(crate) const UNKNOWN: &str = "the process was interrupted during this call, so its outcome is unknown: it \
    may have had all of its effect, some or none; check before you repeat it";
pub(crate) const CANCELLED: &str = "the call was cancelled while it ran, so its outcome is unknown";
const DEFECT: &str = "the call ran into a mistake in the program, so its outcome is unknown";
const LOST: &str = "the sandbox no longer exists, so the call was not run";

pub(super) async fn run(
    scope: &Scope,
    start: &Start,
    at: CallRef,
    sandbox: &Option<SandboxRef>,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    let call = scope.call(at)?;
    let refuse = |why, then| Ok(answer(scope, at, &call, Err(why), then));
    if let Some(denial) = gate::denial(scope, start) {
        return refuse(denial, None);
    }
    let unstarted = || match (start.interrupted, start.is_halfway) {
        (true, _) => ToolError::unknown(UNKNOWN),
        (false, true) => ToolError::unknown(CANCELLED),
        (false, false) => result::not_run(scope),
    };
    if cancel.is_cancelled() {
        return refuse(unstarted(), None);
    }
    scope.registry.check_configured()?;
    let agent = scope.registry.agent(&scope.run.agent)?;
    let (spec, tool) = match agent.tool(&call.name) {
        Some(found) => found,
        None if call.name == subagent_tool::NAME => {
            return subagent::run_before_hooks(scope, agent, start, at, cancel).await;
        }
        None => return Err(Failure::from(fit::missing_tool(&call.name)).into()),
    };
    if has_unknown_outcome(spec, start) {
        return refuse(ToolError::unknown(UNKNOWN), None);
    }
    let has_waited = !(start.decided.is_empty() || start.interrupted);
    if scope.is_workflow && has_waited && !flow::has_reached(scope, agent, &call.id)? {
        return Ok(StepResult::Waits(Vec::new()).into());
    }
    let written =
        sandbox.as_ref().filter(|_| spec.needs.sandbox == Access::Write && !spec.by_caller);
    let sandbox = match sandbox.as_ref().filter(|_| !gate::is_answered(start)) {
        None => None,
        Some(sandbox) => match cancel.run_until_cancelled(sandbox::get(scope, sandbox)).await {
            None => return refuse(unstarted(), None),
            Some(Err(fault)) if fault.is_loss() => {
                let why = if start.is_halfway {
                    ToolError::unknown(CANCELLED)
                } else {
                    ToolError::new(LOST)
                };
                return refuse(why, Some(CallEffect::SandboxLost));
            }
            Some(live) => Some(live?),
        },
    };
    let sight = sandbox.as_ref().map(|it| scope.sight(at, it, agent.tool(FILE_READ).is_some()));
    let fresh_context = || CallContext {
        sight: sight.clone(),
        resumed: gate::resumed(scope, start),
        ..scope.context(agent, start.id, &call.id, sandbox.clone(), cancel)
    };

    let mut used = ToolUse {
        name: spec.name().to_owned(),
        arguments: fit::arguments(&call, spec),
        is_valid: spec.is_typed() && start.planned.as_ref().is_some_and(|it| it.was_valid),
        changes_sandbox: spec.needs.sandbox == Access::Write,
        is_unrepeatable: !(spec.idempotent || spec.by_caller),
    };
    let (mut context, mut recorded) = (fresh_context(), history::Call::default());
    let passed = gate::pass(scope, agent, start, &mut used, spec.needs_approval, &context);
    let mut outcome = match cancel.run_until_cancelled(passed).await.transpose()? {
        None => return refuse(unstarted(), None),
        Some(Gate::Skip(Err(why))) => return refuse(gate::denied(&why), None),
        Some(Gate::Skip(Ok(text))) => Ok(ToolOutput::text(text)),
        // Nobody is asked about a call that cannot run. So one that was approved is known to have fitted.
        Some(Gate::NeedsApproval(_))
            if spec.is_typed()
                && let Err(why) = spec.check(&used.arguments) =>
        {
            Err(why)
        }
        Some(Gate::NeedsApproval(reason)) => {
            let wait = Wait::new(PendingKind::Approval, reason);
            return Ok(gate::wait(scope, start, (&call.id, used), wait, spec.deadline).into());
        }
        Some(Gate::Open) => {
            let begun = Box::pin(history::Call::begin(scope, written));
            let Some(begun) = cancel.run_until_cancelled(begun).await else {
                return refuse(unstarted(), None);
            };
            recorded = begun?;
            scope.emit(|| EventKind::ToolStarted { call: call.clone() });
            // Each attempt has a context of its own, so a failed one leaves no state behind.
            let try_once = || async {
                let context = fresh_context();
                context.take_changes(spec.needs.state == Access::Write && !spec.by_caller);
                let attempt = attempt(spec, tool.as_ref(), &used.arguments, &context, cancel);
                let outcome = scope.trace.tool(&call, &used.arguments, attempt).await;
                context.take_changes(false);
                match context.check_no_change_is_lost().and(outcome) {
                    Ok(output) => Ok((output, context)),
                    Err(error) => Err((error, context)),
                }
            };
            let last = scope.retry_policy(Some(spec.name())).run(
                Some(cancel),
                try_once,
                |(error, _), _| match error.effect {
                    Effect::Retry(after) => Retry::when(true, after),
                    _ => Retry::No,
                },
                |(error, _), wait| scope.emit_retry(error, wait),
            );
            let (outcome, last_context) = match last.await {
                Ok((output, context)) => (Ok(output), context),
                Err((error, context)) => (Err(error), context),
            };
            context = last_context;
            let wait = match outcome.as_ref().map_err(|error| (&error.effect, error)) {
                Ok(_) if spec.by_caller => Some(Wait::new(PendingKind::Answer, None)),
                Err((Effect::Wait(wait), _)) => Some(Wait::clone(wait)),
                Err((Effect::Stall(kind), why)) if !cancel.is_cancelled() => {
                    return Err(Failure::new(*kind, why).into());
                }
                _ => None,
            };
            if let Some(wait) = wait {
                return Ok(gate::wait(scope, start, (&call.id, used), wait, spec.deadline).into());
            }
            outcome
        }
    };

    let may_change = outcome.is_ok() && spec.needs.state == Access::Write;
    let length = at.result_position() + 1;
    let state = may_change.then(|| scope.changed_state(&context, length, Some(at.reply)));
    let then = conclude(agent, &used, &mut outcome, &context).await;
    let seen = sight.map(|sight| lock(&sight.own).clone()).unwrap_or_default();
    // A result that ends the run is its output, and no model reads it.
    let note =
        gate::tell_of_change(start, &used).filter(|_| !matches!(then, Some(CallEffect::EndRun)));
    let mut finished = answer_with(scope, at, &call, outcome, then, (seen, note));
    finished.writes.extend(state.into_iter().flatten().chain(recorded.end(cancel).await));
    Ok(finished)
}

/// Whether an earlier attempt may have had the call's effect, and the call is not safe to repeat.
pub(super) fn has_unknown_outcome(spec: &ToolSpec, start: &Start) -> bool {
    let could_have_run = start.interrupted && !(spec.needs_approval && start.decided.is_empty());
    could_have_run && !(spec.idempotent || spec.by_caller)
}

/// Calls the hooks after a call, and says what it brings about.
///
/// The call may have had its effect, so a mistake of the program's cannot stall the run now.
async fn conclude(
    agent: &Registered,
    used: &ToolUse,
    outcome: &mut Result<ToolOutput, ToolError>,
    context: &CallContext,
) -> Option<CallEffect> {
    let tool = &used.name;
    if let Err(error) = outcome
        && error.effect == Effect::Defect
    {
        let failure =
            Failure::new(FailureKind::Program, format_args!("in the tool `{tool}`, {error}"));
        *error = ToolError::unknown(DEFECT);
        return Some(CallEffect::Fail(failure));
    }
    let rewinds = outcome.as_ref().is_err_and(ToolError::is_rewind);
    if let Err(fault) = hooks::after(agent, used, outcome, context).await {
        return Some(CallEffect::Fail(fault.failure));
    }
    // A workflow has no turn to take back, and only its code ends it.
    if agent.definition.outline.is_workflow {
        return None;
    }
    if rewinds {
        return Some(CallEffect::Rewind);
    }
    let output = outcome.as_ref().ok()?;
    if !output.ends_run {
        return output.hands_over.map(|agent| CallEffect::HandOver(agent.to_owned()));
    }
    let Some(format) = &agent.definition.output else { return Some(CallEffect::EndRun) };
    // As it is stored, which is what the outcome will read.
    let answer = output.to_text();
    Some(match format.check(&keep_ends(&answer, MAX_TEXT_BYTES)) {
        Ok(()) => CallEffect::EndRun,
        Err(why) => CallEffect::Fail(Failure::new(
            FailureKind::Output,
            format_args!(
                "the tool `{tool}` ended the run with what is not a `{}` ({why})",
                format.name
            ),
        )),
    })
}

async fn attempt(
    spec: &ToolSpec,
    tool: &dyn AnyTool,
    arguments: &Value,
    context: &CallContext,
    cancel: &CancellationToken,
) -> Result<ToolOutput, ToolError> {
    let arguments = arguments
        .as_object()
        .ok_or_else(|| ToolError::new("the arguments are not a JSON object"))?;
    // A panic's message is for the program's log. It may hold what the model must not see.
    let panicked = |_| Err(ToolError::unknown("the tool failed with an internal error"));
    let work =
        AssertUnwindSafe(tool.call(Arguments::from(arguments.clone()), context)).catch_unwind();
    let mut work = pin!(work.map(|outcome| outcome.unwrap_or_else(panicked)));
    let why = tokio::select! {
        biased;
        outcome = &mut work => return outcome,
        () = cancel.cancelled() => CANCELLED.to_owned(),
        () = tokio::time::sleep(spec.timeout) => {
            format!("the call was stopped after {:?}, so its outcome is unknown", spec.timeout)
        }
    };
    context.cancellation.cancel();
    if context.watches_cancellation.load(Ordering::Relaxed)
        && let Ok(outcome) = tokio::time::timeout(GRACE, work).await
    {
        return outcome;
    }
    Err(ToolError::unknown(why))
}
