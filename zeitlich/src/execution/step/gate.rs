//! What stands between a call and its running: the hooks before it, and a person's decision.

use std::time::Duration;

use super::{Fault, Scope, hooks};
use crate::execution::registry::Registered;
use crate::hook::{Before, ToolUse};
use crate::session::{Start, StepResult};
use crate::tool::wait::{Resumed, Wait};
use crate::tool::{CallContext, ToolError};
use crate::types::inbox::Decision;
use crate::types::{FlowErrorKind, PendingItem, PendingKind};

pub(super) enum Gate {
    /// With the arguments that are now in the call.
    Open,
    /// The call gets this result without running.
    Skip(Result<String, String>),
    /// With a hook's reason, if one asked.
    NeedsApproval(Option<String>),
}

/// A call that was approved passes with the arguments that were shown, and its hooks stay silent.
pub(super) async fn pass(
    scope: &Scope,
    agent: &Registered,
    start: &Start,
    call: &mut ToolUse,
    always_asks: bool,
    context: &CallContext,
) -> Result<Gate, Fault> {
    let Some((item, entry)) = start.decided.last() else {
        return Ok(match hooks::before(agent, call, context).await? {
            Before::Skip(why) => Gate::Skip(Err(why)),
            Before::Ask(reason) => Gate::NeedsApproval(Some(reason)),
            Before::Run | Before::Replace(()) if always_asks => Gate::NeedsApproval(None),
            Before::Run | Before::Replace(()) => Gate::Open,
        });
    };
    call.arguments = serde_json::from_str(&item.arguments).unwrap_or_default();
    Ok(match scope.decision(*entry) {
        Some(_) if item.progress.is_some() => Gate::Open,
        Some(Decision::Approve) => Gate::Open,
        Some(Decision::Answer(text)) => Gate::Skip(Ok(text)),
        Some(Decision::Deny(why)) => Gate::Skip(Err(Decision::denial(&why))),
        Some(Decision::TimeUp) | None => Gate::Skip(Err(Decision::denial(""))),
    })
}

/// What a call that has been denied is told, unless its tool is to pass the denial on.
pub(super) fn denial(scope: &Scope, start: &Start) -> Option<ToolError> {
    let (item, entry) = start.decided.last()?;
    match scope.decision(*entry)? {
        Decision::Deny(_) if item.kind.comes_halfway() => None,
        Decision::Deny(why) if start.is_halfway => {
            let denial = Decision::denial(&why);
            Some(ToolError::unknown(format_args!(
                "{denial}; what it did before it waited is unknown"
            )))
        }
        Decision::Deny(why) => Some(denied(&Decision::denial(&why))),
        _ => None,
    }
}

pub(super) fn denied(why: &str) -> ToolError {
    ToolError::of_kind(FlowErrorKind::Denied, why)
}

/// Whether a person has given the call its result.
pub(super) fn is_answered(start: &Start) -> bool {
    start.decided.last().is_some_and(|(item, _)| item.kind == PendingKind::Answer)
}

/// How the wait ended that the tool itself began, if that was the last one.
pub(super) fn resumed(scope: &Scope, start: &Start) -> Option<Box<Resumed>> {
    let (item, entry) = start.decided.last()?;
    let (progress, decision) = (item.progress.clone()?, scope.decision(*entry)?);
    let was_approved = start.decided.iter().any(|(item, _)| item.kind == PendingKind::Approval);
    Some(Box::new(Resumed { kind: item.kind, progress, decision, was_approved }))
}

/// Parks a step until somebody decides.
pub(super) fn wait(
    scope: &Scope,
    start: &Start,
    call: ToolUse,
    Wait { kind, reason, url, form, progress }: Wait,
    deadline: Option<Duration>,
) -> StepResult {
    let deadline = deadline.or(scope.registry.limits.answer_deadline);
    // Most calls wait at most twice: for their approval, and then for their answer.
    let id = match start.decided.len() as u64 {
        earlier @ ..2 => scope.item_id(start.id * 2 + earlier),
        earlier => scope.item_id(format_args!("{}-{earlier}", start.id * 2)),
    };
    StepResult::Waits(vec![PendingItem {
        arguments: call.arguments.to_string(),
        reason,
        url,
        form,
        progress,
        deadline: deadline.and_then(|wait| scope.now().checked_add(wait)),
        ..scope.item(id, kind, &call.name)
    }])
}
