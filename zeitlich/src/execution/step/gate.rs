//! What stands between a call and its running: the hooks before it, and a person's decision.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;

use super::{Fault, Scope, hooks};
use crate::execution::registry::Registered;
use crate::hook::{Before, ToolUse};
use crate::session::{Start, StepResult};
use crate::tool::wait::{Resumed, Wait};
use crate::tool::{CallContext, ToolError};
use crate::types::Verdict;
use crate::types::inbox::InboxEntry;
use crate::types::{FlowErrorKind, PendingItem, PendingKind};
use crate::util::text::excerpt;

/// What stands around the arguments in the result of a call whose approver has changed them.
pub(crate) const CHANGED: [&str; 2] = [
    "[Note: the person who approved this call changed its arguments. It ran with ",
    ". That is final, so do not call again to make up the difference.]",
];
const MAX_TOLD_BYTES: usize = 10_000;

pub(super) enum Gate {
    /// With the arguments that are now in the call.
    Open,
    /// The call gets this result without running.
    Skip(Result<String, String>),
    /// With a hook's reason, if one asked.
    NeedsApproval(Option<String>),
}

/// A call that was approved passes with the arguments that were shown, and its hooks stay silent.
/// They do see arguments that the approval has changed.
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
    if let Some(arguments) = changed_arguments(scope, item, *entry) {
        return pass_changed(agent, call, arguments, context).await;
    }
    Ok(match scope.decision(*entry) {
        Some(_) if item.progress.is_some() => Gate::Open,
        Some(Verdict::Approve) => Gate::Open,
        Some(Verdict::Answer(text)) => Gate::Skip(Ok(text)),
        Some(Verdict::Deny(why)) => Gate::Skip(Err(Verdict::denial(&why))),
        Some(Verdict::TimeUp) | None => Gate::Skip(Err(Verdict::denial(""))),
    })
}

/// Nothing runs with arguments that the approver has not seen.
async fn pass_changed(
    agent: &Registered,
    call: &mut ToolUse,
    arguments: Value,
    context: &CallContext,
) -> Result<Gate, Fault> {
    let refused = |why: &dyn Display| {
        Gate::NeedsApproval(Some(format!("the changed arguments were refused: {why}")))
    };
    if let Some(why) = agent.tool(&call.name).and_then(|(spec, _)| spec.check(&arguments).err()) {
        return Ok(refused(&why));
    }
    let mut changed = ToolUse { arguments: arguments.clone(), is_valid: false, ..call.clone() };
    if let Before::Skip(why) = hooks::before(agent, &mut changed, context).await? {
        return Ok(refused(&why));
    }
    *call = changed;
    let is_as_approved = call.arguments == arguments;
    Ok(if is_as_approved {
        Gate::Open
    } else {
        Gate::NeedsApproval(Some("a hook has rewritten the changed arguments".into()))
    })
}

fn changed_arguments(scope: &Scope, item: &PendingItem, entry: u32) -> Option<Value> {
    let InboxEntry::Decision { details, .. } = scope.inbox_entry(entry)? else { return None };
    let parse = |json: &str| serde_json::from_str::<Value>(json).ok();
    parse(&details.arguments?).filter(|changed| Some(changed) != parse(&item.arguments).as_ref())
}

/// Tells the model what has run, if its approver changed that.
pub(super) fn tell_of_change(start: &Start, call: &ToolUse) -> Option<String> {
    let (first, _) = start.decided.first()?;
    let shown = serde_json::from_str::<Value>(&first.arguments).ok()?;
    let [before, after] = CHANGED;
    (shown != call.arguments)
        .then(|| format!("{before}{}{after}", excerpt(&call.arguments.to_string(), MAX_TOLD_BYTES)))
}

/// What a call that has been denied is told, unless its tool is to pass the denial on.
pub(super) fn denial(scope: &Scope, start: &Start) -> Option<ToolError> {
    let (item, entry) = start.decided.last()?;
    match scope.decision(*entry)? {
        Verdict::Deny(_) if item.kind.comes_halfway() => None,
        Verdict::Deny(why) if start.is_halfway => {
            let denial = Verdict::denial(&why);
            Some(ToolError::unknown(format_args!(
                "{denial}; what it did before it waited is unknown"
            )))
        }
        Verdict::Deny(why) => Some(denied(&Verdict::denial(&why))),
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
    (call_id, call): (&str, ToolUse),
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
        call_id: Some(call_id.to_owned()),
        reason,
        url,
        form,
        progress,
        deadline: deadline.and_then(|wait| scope.now().checked_add(wait)),
        ..scope.item(id, kind, &call.name)
    }])
}
