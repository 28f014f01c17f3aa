//! What the model is told of the calls that wait while it answers a message, and what it can do with them.

use serde::Deserialize;

use super::{Scope, result};
use crate::agent::subagent_tool;
use crate::execution::registry::{Registered, WITHDRAW_TOOL};
use crate::session::{CallRef, KeptCall};
use crate::store::Write;
use crate::tool::{Schema, ToolSpec};
use crate::types::message::{Content, Part, ToolCall, ToolResult};

/// How the result of a call that is set aside begins.
pub(crate) const INTERIM: &str = "[Note: this call waits for a person";

#[derive(Deserialize)]
struct Withdrawal {
    call_id: String,
}

pub(super) fn withdraw_tool() -> ToolSpec {
    let schema =
        Schema::new().argument::<String>("call_id", "The id that the call's result names.");
    ToolSpec::new(WITHDRAW_TOOL, "Withdraws a call that waits, so that it does not go on.", schema)
}

pub(super) fn interim_results(scope: &Scope, calls: &[CallRef]) -> Vec<Write> {
    let interim = |(at, call): (CallRef, ToolCall)| {
        let text = format!(
            "{INTERIM}, and has no result yet. Reply to what follows, and do not repeat the call: it is \
             added to your reply, and goes on waiting there. If it is no longer wanted, call {WITHDRAW_TOOL} with \
             the call_id `{}`. If your next reply lacks the call, it waits no longer.]",
            call.id
        );
        result::store(scope, at, &call, ToolResult::new(&call.id, vec![Content::Text(text)]))
    };
    stored(scope, calls).map(interim).collect()
}

fn stored(scope: &Scope, calls: &[CallRef]) -> impl Iterator<Item = (CallRef, ToolCall)> {
    calls.iter().filter_map(|at| Some((*at, scope.call(*at).ok()?)))
}

/// The calls that were set aside, as a reply leaves them.
#[derive(Default)]
pub(super) struct Waiting {
    /// Those that go on waiting, and have yet to be found in the reply.
    unplaced: Vec<(CallRef, ToolCall)>,
    /// Those that it withdraws. None if no call was set aside.
    withdrawn: Option<Vec<ToolCall>>,
    pub(super) kept: Vec<KeptCall>,
}

impl Waiting {
    /// Adds to a reply each call that it neither withdraws nor repeats.
    pub(super) fn after(scope: &Scope, set_aside: &[CallRef], parts: &mut Vec<Part>) -> Self {
        if set_aside.is_empty() {
            return Self::default();
        }
        let own = parts
            .iter()
            .filter_map(|it| if let Part::Call(call) = it { Some(call.clone()) } else { None });
        let mut own = Vec::from_iter(own);
        let named = Vec::from_iter(own.iter().filter_map(withdrawn_id));
        let (withdrawn, unplaced): (Vec<_>, Vec<_>) =
            stored(scope, set_aside).partition(|(_, call)| named.contains(&call.id));
        for (_, call) in &unplaced {
            match own.iter().position(|it| is_same(it, call)) {
                Some(repeat) => drop(own.swap_remove(repeat)),
                None => parts.push(Part::Call(ToolCall::new("", &call.name, call.arguments()))),
            }
        }
        let withdrawn = Some(withdrawn.into_iter().map(|(_, call)| call).collect());
        Self { unplaced, withdrawn, kept: Vec::new() }
    }

    pub(super) fn has_calls(&self) -> bool {
        self.withdrawn.is_some()
    }

    /// Whether this call of the reply stands for one that waits.
    pub(super) fn keep(&mut self, at: CallRef, call: &ToolCall) -> bool {
        let found = self.unplaced.iter().position(|(_, waiting)| is_same(waiting, call));
        let kept = found.map(|found| KeptCall {
            was: self.unplaced.remove(found).0,
            is: at,
            id: call.id.clone(),
        });
        self.kept.extend(kept);
        found.is_some()
    }

    /// Its result, if this call of the reply is meant to withdraw one.
    pub(super) fn result_of_withdrawal(
        &self,
        agent: &Registered,
        call: &ToolCall,
    ) -> Option<ToolResult> {
        let (withdrawn, id) =
            (self.withdrawn.as_ref().filter(|_| call.name == WITHDRAW_TOOL)?, withdrawn_id(call));
        let Some(ToolCall { id, name, .. }) =
            withdrawn.iter().find(|it| Some(&it.id) == id.as_ref())
        else {
            let why = "no call waits under that `call_id`; take it from the call's latest result";
            return Some(ToolResult::error(&call.id, why));
        };
        // A subagent can wait halfway, and so can a tool of an MCP server.
        let may_have_begun = name == subagent_tool::NAME
            || agent.tool(name).is_none_or(|(spec, _)| !spec.is_typed());
        let before =
            if may_have_begun { "; whatever it had done before it waited stays done" } else { "" };
        Some(ToolResult::new(
            &call.id,
            vec![Content::Text(format!("the call `{id}` is withdrawn{before}"))],
        ))
    }
}

fn withdrawn_id(call: &ToolCall) -> Option<String> {
    let withdrawal = serde_json::from_str::<Withdrawal>(call.arguments()).ok();
    withdrawal.filter(|_| call.name == WITHDRAW_TOOL).map(|it| it.call_id)
}

pub(crate) fn is_same(a: &ToolCall, b: &ToolCall) -> bool {
    let arguments =
        |call: &ToolCall| serde_json::from_str::<serde_json::Value>(call.arguments()).ok();
    a.name == b.name
        && (a.arguments() == b.arguments()
            || arguments(a).is_some_and(|it| Some(it) == arguments(b)))
}
