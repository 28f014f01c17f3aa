//! Stalling a step that meets what an earlier build has stored, before it has any effect.

use super::{Scope, flow, gate, tool};
use crate::execution::fit::{self, StoredCall};
use crate::session::{Start, Step};
use crate::types::Failure;
use crate::types::message::Message;

/// Why this build cannot take the step. A denial goes ahead anyway, as do the hooks that a cancelled
/// run still calls.
pub(crate) fn check(scope: &Scope, start: &Start) -> Result<(), Failure> {
    let runs_user_code = match &start.step {
        Step::Model { .. } | Step::Flow | Step::Notify(_) => true,
        Step::Hooks { .. } => start.step.can_be_cancelled(),
        Step::Tool { .. } => gate::denial(scope, start).is_none(),
        _ => false,
    };
    // What a configuration lacks is the better reason, and the step gives that.
    if !runs_user_code || start.cancelled || scope.registry.check_configured().is_err() {
        return Ok(());
    }
    let agent = scope.registry.agent(start.handed_to.as_ref().unwrap_or(&scope.run.agent))?;
    fit::kind(agent, scope.is_workflow)?;
    if let Some(planned) = &start.planned
        && let Ok(call) = scope.call(planned.call)
    {
        if agent.tool(&call.name).is_some_and(|(spec, _)| tool::has_unknown_outcome(spec, start)) {
            return Ok(());
        }
        let is_alone =
            !scope.is_workflow && scope.read(planned.call.reply, has_one_call).unwrap_or_default();
        let shown = start.decided.last().map(|(item, _)| item);
        fit::call(agent, &StoredCall { call: &call, planned, shown, is_alone })?;
    }
    fit::agent(agent, &scope.run.context, &scope.state().current)?;
    // A call that waited must not run for code that would now make another.
    if scope.is_workflow && (matches!(start.step, Step::Flow) || !start.decided.is_empty()) {
        flow::check(scope, agent)?;
    }
    Ok(())
}

pub(crate) fn has_one_call(reply: &Message) -> bool {
    matches!(reply, Message::Assistant(reply) if reply.calls().count() == 1)
}

/// Whether this build has the agents and the provider that a step names. The step itself would find
/// that out too, but then no other build could take it.
#[cfg(feature = "temporal")]
pub(crate) fn check_registered(
    registry: &crate::execution::registry::Registry,
    session: &crate::session::Session,
    step: &Step,
) -> Result<(), Failure> {
    registry.agent(session.agent())?;
    if let Step::Subagent(step) = step {
        registry.agent(&step.subagent.name)?;
    }
    let provider = session.plan().sandbox.as_ref().map(|plan| &plan.provider);
    // Until a worker has taken the run, it names only the slot.
    provider.filter(|it| !it.id.is_empty()).map_or(Ok(()), |it| registry.provider(it).map(drop))
}
