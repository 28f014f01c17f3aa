//! What happens around a subagent's run: its parent's hooks, and its result.

use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::output;
use crate::agent::subagent_tool::SubagentArguments;
use crate::execution::fit;
use crate::execution::registry::Registered;
use crate::execution::step::gate::Gate;
use crate::execution::step::{Fault, Finished, Scope, gate, hooks, result};
use crate::hook::ToolUse;
use crate::session::{CallEffect, CallRef, Start, StepResult, SubagentStep};
use crate::store::RunRecord;
use crate::tool::wait::Wait;
use crate::tool::{ToolError, ToolOutput};
use crate::types::message::{SubagentRun, ToolCall, ToolResult};
use crate::types::{Exit, Failure, FailureKind, FlowErrorKind, PendingKind, RunContext};

/// The call as hooks see it: in the form of the tool's schema, whichever form the model chose.
fn used(parent: &Registered, call: &ToolCall) -> ToolUse {
    let sent: Map<_, _> = serde_json::from_str(call.arguments()).unwrap_or_default();
    let named = sent.get("subagent").and_then(Value::as_str).unwrap_or_default();
    let child = parent.subagent(named);
    let name = child.map_or(named, |child| child.name).to_owned();
    let mut used = ToolUse {
        name,
        arguments: sent.into(),
        changes_sandbox: false,
        is_unrepeatable: false,
        is_valid: true,
    };
    if child.is_some_and(|it| it.input.is_some())
        && let Ok(input) = task(parent, &used)
    {
        used.arguments["input"] = serde_json::from_str(&input).unwrap_or_default();
        used.arguments.as_object_mut().map(|all| all.remove("prompt"));
    }
    if !used.arguments["description"].is_string() {
        used.arguments["description"] = json!("");
    }
    used
}

/// The child's prompt, as the arguments give it.
fn task(parent: &Registered, used: &ToolUse) -> Result<String, ToolError> {
    let child = parent.subagent(&used.name).ok_or("the subagent is gone")?;
    let mut arguments = used.arguments.as_object().cloned().unwrap_or_default();
    arguments.retain(|name, _| matches!(name.as_str(), "prompt" | "input"));
    arguments.insert("subagent".to_owned(), child.name.into());
    SubagentArguments::of(arguments.into())?.task(child)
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
    let mut used = used(parent, &call);
    let sent = task(parent, &used).ok();
    let refuse = |why| result::answer(scope, at, &call, Err(why), None);
    let context = scope.context(parent, start.id, &call.id, None, cancel);
    let passed = gate::pass(scope, parent, start, &mut used, false, &context);
    Ok(match cancel.run_until_cancelled(passed).await.transpose()? {
        None => refuse(result::not_run(scope)),
        Some(Gate::Skip(Ok(why) | Err(why))) => refuse(gate::denied(&why)),
        Some(_) if let Err(why) = task(parent, &used) => refuse(ToolError::new(format_args!(
            "a hook left the call without a valid `prompt` or `input`: {why}"
        ))),
        Some(Gate::NeedsApproval(reason)) => gate::wait(
            scope,
            start,
            (&call.id, used),
            Wait::new(PendingKind::Approval, reason),
            None,
        )
        .into(),
        Some(Gate::Open) => {
            StepResult::Checked(task(parent, &used).ok().filter(|it| Some(it) != sent.as_ref()))
                .into()
        }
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
    let handed_over = scope.handed_over(start);
    let scope = handed_over.as_deref().unwrap_or(scope);
    let call = match (scope.call(step.call), &exit) {
        (Err(fault), _) => return fault.into(),
        (_, Exit::Stalled(cause)) => {
            let items = child.session.items().cloned().collect();
            return StepResult::Stalled { cause: cause.clone(), items }.into();
        }
        (_, Exit::WaitingForInput | Exit::Sleeping) => {
            return StepResult::Waits(child.session.items().cloned().collect()).into();
        }
        (Ok(call), _) => call,
    };
    let RunContext { run_id, thread_id, agent, .. } = child.input.context.clone();
    let definition = scope.registry.agent(&agent).ok().map(|child| &child.definition);
    let format = definition.and_then(|definition| definition.output.as_ref());
    if let Some(format) = format.filter(|_| exit == Exit::Completed && !start.cancelled)
        && let Err(why) = format.check(&child.text)
    {
        let message = format_args!(
            "the stored answer of `{agent}` does not fit `{}` ({why}); go back to the earlier build, or have the type take it",
            format.name
        );
        return Fault::from(Failure::new(FailureKind::Misfit, message)).into();
    }
    let typed = format.is_some();
    let mut outcome = match (&exit, output::parse(&child.text)) {
        (Exit::Completed, Ok(json)) if typed => Ok(ToolOutput::text(json.to_string()).of_json()),
        (Exit::Completed, _) if child.text.is_empty() && !scope.is_workflow => {
            Ok(ToolOutput::text(format!("the subagent {exit}")))
        }
        (Exit::Completed, _) => Ok(ToolOutput::text(&child.text).with_data(child.text.as_str())),
        _ if child.text.is_empty() => Err(ToolError::new(format_args!("the subagent {exit}"))),
        _ => {
            Err(ToolError::new(format_args!("the subagent {exit}\nIts last words: {}", child.text)))
        }
    };

    if let Err(error) = &mut outcome {
        error.kind = match exit {
            Exit::Budget => FlowErrorKind::Budget,
            Exit::Cancelled => FlowErrorKind::Cancelled,
            _ => FlowErrorKind::Failed,
        };
    }
    let mut then = None;
    if let Ok(parent) = scope.registry.agent(&scope.run.agent) {
        // Its hooks would fail the run, which has no later chance to stall.
        if !(start.cancelled || parent.hooks.is_empty())
            && let Err(misfit) = fit::agent(parent, &scope.run.context, &scope.state().current)
        {
            return Fault::from(Failure::from(misfit)).into();
        }
        let mut used = used(parent, &call);
        match (&step.subagent.prompt, definition.and_then(|it| it.outline.input)) {
            (Some(input), Some(_)) => {
                used.arguments["input"] = serde_json::from_str(input).unwrap_or_default()
            }
            (Some(prompt), None) => used.arguments["prompt"] = json!(prompt),
            (None, _) => {}
        }
        let context = scope.context(parent, start.id, &call.id, None, &CancellationToken::new());
        let hooked = hooks::after(parent, &used, &mut outcome, &context).await;
        then = hooked.err().map(|fault| CallEffect::Fail(fault.failure));
    }
    let result = if scope.is_workflow {
        result::of_outcome(scope, &call, outcome)
    } else {
        let mut text = outcome.as_ref().map_or_else(ToString::to_string, ToolOutput::to_text);
        if definition.is_some_and(|definition| definition.outline.thread_goes_on()) {
            text = format!("{text}\n\nthread_id: {thread_id}");
        }
        ToolResult { is_error: outcome.is_err(), ..ToolResult::error(&call.id, text) }
    };
    let subagent = Some(Box::new(SubagentRun { agent, run_id, thread_id }));
    let result = ToolResult { subagent, ..result };
    let (usage, for_parent) = (child.session.usage(), Box::new(child.session.for_parent()));
    Finished {
        result: StepResult::ChildEnded { usage, for_parent, then },
        writes: vec![result::store(scope, step.call, &call, result)],
    }
}
