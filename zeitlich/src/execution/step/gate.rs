//! What stands between a call and its running: the hooks before it, and a person's decision.

use std::time::Duration;

use super::{Fault, Scope, hooks};
use crate::execution::registry::Registered;
use crate::hook::{Before, ToolUse};
use crate::session::{Start, StepResult};
use crate::tool::CallContext;
use crate::types::inbox::Decision;
use crate::types::{PendingItem, PendingKind};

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
        Some(Decision::Approve) => Gate::Open,
        Some(Decision::Answer(text)) => Gate::Skip(Ok(text)),
        Some(Decision::Deny(why)) => Gate::Skip(Err(denial(&why))),
        None => Gate::Skip(Err(denial(""))),
    })
}

pub(super) fn denial(reason: &str) -> String {
    match reason.trim() {
        "" => "the call was denied".to_owned(),
        reason => format!("the call was denied: {reason}"),
    }
}

/// Parks a step until somebody decides.
pub(super) fn wait(
    scope: &Scope,
    start: &Start,
    call: ToolUse,
    kind: PendingKind,
    reason: Option<String>,
    deadline: Option<Duration>,
) -> StepResult {
    let deadline = deadline.or(scope.registry.limits.answer_deadline);
    // A call may wait twice: for its approval, and then for its answer.
    let key = scope.step_key(start.id * 2 + start.decided.len() as u64);
    StepResult::Waits(vec![PendingItem {
        // The end of the key is short enough to type, and still unique in a thread.
        id: key[key.find('-').unwrap_or_default().saturating_sub(8)..].to_owned(),
        kind,
        run_id: scope.run.run_id.clone(),
        agent: scope.run.agent.clone(),
        tool: call.name,
        arguments: call.arguments.to_string(),
        reason,
        deadline: deadline.and_then(|wait| scope.now().checked_add(wait)),
    }])
}
