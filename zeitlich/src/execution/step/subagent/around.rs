//! What happens around a subagent's run: its parent's hooks, and its result.

use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::agent::output;
use crate::execution::registry::Registered;
use crate::execution::step::gate::Gate;
use crate::execution::step::{Fault, Finished, Scope, gate, hooks, result};
use crate::hook::ToolUse;
use crate::session::{CallEffect, CallRef, Start, StepResult, SubagentStep};
use crate::store::RunRecord;
use crate::tool::wait::Wait;
use crate::tool::{ToolError, ToolOutput};
use crate::types::message::{SubagentRun, ToolCall, ToolResult};
use crate::types::{Exit, PendingKind, RunContext};

/// The call as hooks see it.
fn used(call: &ToolCall) -> ToolUse {
    let arguments: serde_json::Value = serde_json::from_str(call.arguments()).unwrap_or_default();
    let name = arguments["subagent"].as_str().unwrap_or_default().to_owned();
    ToolUse { name, arguments, changes_sandbox: false, is_unrepeatable: false }
}

/// Lets the parent's hooks see a call before its run is opened.
pub(in crate::execution::step) async fn run_before_hooks(
    scope: &Scope,
    parent: &Registered,
    start: &Start,
    at: CallRef,
    cancel: &CancellationToken,
) -> Result<Finished, Fault> {
    let call = scope.call(at)?;
    let (sent, mut used) = (used(&call), used(&call));
    let refuse = |why: &str| result::answer(scope, at, &call, Err(ToolError::new(why)), None);
    let context = scope.context(start.id, &call.id, None, cancel);
    let passed = gate::pass(scope, parent, start, &mut used, false, &context);
    Ok(match cancel.run_until_cancelled(passed).await.transpose()? {
        None => refuse(result::NOT_RUN),
        Some(Gate::Skip(Ok(why) | Err(why))) => refuse(&why),
        Some(Gate::NeedsApproval(reason)) => {
            gate::wait(scope, start, used, Wait::new(PendingKind::Approval, reason), None).into()
        }
        Some(Gate::Open) => match used.arguments["prompt"].as_str() {
            Some(prompt) if !prompt.trim().is_empty() => {
                StepResult::Checked((sent.arguments["prompt"] != prompt).then(|| prompt.to_owned()))
                    .into()
            }
            _ => refuse("a hook left the call without a `prompt`"),
        },
    })
}

/// The end of the step, once its child has stopped with `exit`.
pub(crate) async fn conclude(
    scope: &Scope,
    start: &Start,
    step: &SubagentStep,
    child: &RunRecord,
    exit: Exit,
) -> Finished {
    let call = match (scope.call(step.call), &exit) {
        (Err(fault), _) => return fault.into(),
        (_, Exit::Stalled(cause)) => {
            let items = child.session.items().cloned().collect();
            return StepResult::ChildStalled { cause: cause.clone(), items }.into();
        }
        (_, Exit::WaitingForInput) => {
            return StepResult::Waits(child.session.items().cloned().collect()).into();
        }
        (Ok(call), _) => call,
    };
    let RunContext { run_id, thread_id, agent, .. } = child.input.context.clone();
    let definition = scope.registry.agent(&agent).ok().map(|child| &child.definition);
    let typed = definition.is_some_and(|definition| definition.output.is_some());
    let mut outcome = match (&exit, output::parse(&child.text)) {
        (Exit::Completed, Ok(json)) if typed => Ok(ToolOutput::text(json.to_string())),
        (Exit::Completed, _) if child.text.is_empty() => {
            Ok(ToolOutput::text(format!("the subagent {exit}")))
        }
        (Exit::Completed, _) => Ok(ToolOutput::text(&child.text).with_data(child.text.as_str())),
        _ if child.text.is_empty() => Err(ToolError::new(format_args!("the subagent {exit}"))),
        _ => {
            Err(ToolError::new(format_args!("the subagent {exit}\nIts last words: {}", child.text)))
        }
    };

    let mut then = None;
    if let Ok(parent) = scope.registry.agent(&scope.run.agent) {
        let mut used = used(&call);
        if let Some(prompt) = &step.subagent.prompt {
            used.arguments["prompt"] = json!(prompt);
        }
        let context = scope.context(start.id, &call.id, None, &CancellationToken::new());
        let hooked = hooks::after(parent, &used, &mut outcome, &context).await;
        then = hooked.err().map(|fault| CallEffect::Fail(fault.failure));
    }
    let mut text = outcome.as_ref().map_or_else(ToString::to_string, ToolOutput::to_text);
    if definition.is_some_and(|definition| definition.outline.thread_goes_on()) {
        text = format!("{text}\n\nthread_id: {thread_id}");
    }
    let subagent = Some(Box::new(SubagentRun { agent, run_id, thread_id }));
    let result =
        ToolResult { is_error: outcome.is_err(), subagent, ..ToolResult::error(&call.id, text) };
    let (usage, for_parent) = (child.session.usage(), Box::new(child.session.for_parent()));
    Finished {
        result: StepResult::ChildEnded { usage, for_parent, then },
        writes: vec![result::store(scope, step.call, &call, result)],
    }
}
