//! Making whatever a model sent into a valid turn of its thread.

use std::collections::HashSet;

use super::aside::Waiting;
use super::compaction::Window;
use super::overrun::{GO_ON, SAY_SOMETHING, THINK_LESS};
use super::transcript::Transcript;
use super::{Fault, Finished, Scope, result, subagent};
use crate::execution::fit;
use crate::execution::registry::Registered;
use crate::model::{Reply, StopReason};
use crate::session::{CallRef, Next, Overrun, PlannedCall, StepResult};
use crate::store::Write;
use crate::tool::{Arguments, ToolError, ToolSpec};
use crate::types::message::valid::repair;
use crate::types::message::{Message, Part, ToolCall, ToolResult};
use crate::types::{EventKind, Failure, FailureKind};
use crate::util::json::too_deep;
use crate::util::text::excerpt;

/// The most calls of one reply that are run.
const MAX_CALLS: u32 = 128;

const MISFIT: &str = "Your answer does not fit the schema:";

#[derive(Clone, Copy, Debug)]
pub(super) struct Turn<'a> {
    /// Where the reply goes.
    pub(super) position: u32,
    pub(super) number: u32,
    pub(super) may_correct_output: bool,
    pub(super) overrun: Overrun,
    pub(super) set_aside: &'a [CallRef],
}

/// What the model could call in a turn.
#[derive(Clone, Copy)]
pub(super) struct OfferedTools<'a> {
    pub(super) agent: &'a Registered,
    pub(super) specs: &'a [ToolSpec],
    pub(super) disabled: &'a [String],
}

pub(super) fn accept(
    scope: &Scope,
    offer: OfferedTools<'_>,
    transcript: &Transcript,
    model: &str,
    reply: Reply,
    turn: Turn<'_>,
) -> Finished {
    let (stop, usage) = (reply.stop, reply.usage);
    let refusal = (stop == StopReason::Refused).then(|| reply.why_refused());
    let mut reply = reply.into_message(model);
    reply.summary = Window::of(transcript).summary_mark();
    let set_aside = if stop == StopReason::Finished { turn.set_aside } else { &[] };
    let mut waiting = Waiting::after(scope, set_aside, &mut reply.parts);
    let text = reply.text();
    let says_nothing = text.trim().is_empty() && reply.calls().next().is_none();
    // The last piece of an answer may be empty, if the one before it was whole.
    let is_empty =
        stop == StopReason::Finished && says_nothing && turn.overrun.answer_start.is_none();
    let goes_on = stop == StopReason::TokenLimit || is_empty;
    let overrun = goes_on.then(|| turn.overrun.with(&reply, turn.position)).flatten();
    if is_empty && overrun.is_none() {
        scope.emit(|| EventKind::DiscardText);
        let message =
            "the model sent one empty reply after another; resume the run, or use another model";
        return Fault::from(Failure::new(FailureKind::Model, message)).after_spending(usage);
    }
    let continued = overrun.is_some_and(|it| it.answer_start.is_some());
    scope.emit(|| {
        let citations = reply.citations.clone();
        EventKind::Replied { turn: turn.number, usage, continued, citations }
    });
    if stop != StopReason::Finished && overrun.is_none() {
        // The run ends here, so no model would read their results.
        reply.parts.retain(|part| !matches!(part, Part::Call(_)));
    }
    drop_unreadable(&mut reply.parts);
    let (mut writes, mut planned, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
    let mut count = 0;
    for part in &mut reply.parts {
        let Part::Call(call) = part else { continue };
        let at = CallRef { reply: turn.position, index: count };
        count += 1;
        let plan = plan(scope, offer, transcript, call, at, stop);
        repair(call, at.result_position(), |id| {
            !transcript.has_call(id) && ids.insert(id.to_owned())
        });
        if waiting.keep(at, call) {
            continue;
        }
        if let Some(result) = waiting.result_of_withdrawal(offer.agent, call) {
            writes.push(result::store(scope, at, call, result));
            continue;
        }
        match plan {
            Ok(plan) => planned.push(plan),
            Err(error) => {
                writes.push(result::store(
                    scope,
                    at,
                    call,
                    ToolResult::error(&call.id, error.to_string()),
                ));
            }
        }
    }

    // No service takes back a reply that says nothing.
    let stored = count > 0 || !text.trim().is_empty();
    if stored {
        writes.push(Write::Message(turn.position, Message::Assistant(reply)));
    }
    let fail = |kind, message: &str| Next::Fail(Failure::new(kind, message));
    let mut tell = |note: &str| {
        writes.push(Write::Message(turn.position + u32::from(stored), Message::user(note)));
    };
    let answer = || scope.earlier_pieces(turn.overrun.answer_start, turn.position) + &text;
    let next = match (stop, &offer.agent.definition.output) {
        _ if waiting.has_calls() => Next::KeptWaiting { count, planned, kept: waiting.kept },
        _ if count > 0 => Next::Calls { count, planned },
        (StopReason::Refused, _) => fail(FailureKind::Refused, &refusal.unwrap_or_default()),
        _ if is_empty => {
            tell(SAY_SOMETHING);
            Next::Continuation
        }
        (StopReason::TokenLimit, _) if overrun.is_some() => {
            tell(if stored { GO_ON } else { THINK_LESS });
            Next::Continuation
        }
        (StopReason::TokenLimit, _) => fail(
            FailureKind::TokenLimit,
            "one reply after another stopped at the token limit; \
             raise the model's `max_tokens`, lower its `effort`, or continue the thread",
        ),
        (StopReason::Finished, None) => Next::Complete,
        (StopReason::Finished, Some(format)) => match format.check(&answer()) {
            Ok(()) => Next::Complete,
            Err(why) if turn.may_correct_output => {
                let why = excerpt(&why, 1000);
                tell(&format!("{MISFIT} {why}\nReply with only the JSON."));
                Next::Correction
            }
            Err(why) => {
                fail(FailureKind::Output, &format!("the answer is not the agent's output: {why}"))
            }
        },
    };
    let overrun = overrun.unwrap_or_default();
    Finished { result: StepResult::Replied { usage, stored, next, overrun }, writes }
}

/// Whether it is the note that sends an answer back to the model.
pub(super) fn is_correction(message: &Message) -> bool {
    matches!(message, Message::User(_)) && message.text().starts_with(MISFIT)
}

/// A service's own JSON that could be stored but not read back would cost the whole thread.
fn drop_unreadable(parts: &mut Vec<Part>) {
    parts.retain(|part| !matches!(part, Part::Native(native) if too_deep(native).is_some()));
    for part in parts {
        if let Part::Call(call) = part {
            call.native.take_if(|native| too_deep(native).is_some());
        }
    }
}

/// How the call is to be run, or what the model must correct.
fn plan(
    scope: &Scope,
    OfferedTools { agent, specs, disabled }: OfferedTools<'_>,
    transcript: &Transcript,
    call: &ToolCall,
    at: CallRef,
    stop: StopReason,
) -> Result<PlannedCall, ToolError> {
    if stop == StopReason::TokenLimit {
        return Err(ToolError::new(
            "the reply stopped at the token limit, so none of its calls was run; send smaller ones",
        ));
    }
    if at.index >= MAX_CALLS {
        return Err(ToolError::new(format_args!(
            "the call was not run, since one reply can make at most {MAX_CALLS}; send it again"
        )));
    }
    // The thread may show a tool under a former name.
    if !specs.iter().any(|spec| spec.is_called(&call.name)) {
        return Err(unknown_tool(specs, &call.name));
    }
    let Some((spec, _)) = agent.tool(&call.name) else {
        return subagent::plan(scope, agent, disabled, transcript, call, at);
    };
    if call.arguments_json().is_none() {
        Arguments::of(call)?;
    }
    Ok(plan_tool(spec, call, at))
}

pub(super) fn plan_tool(spec: &ToolSpec, call: &ToolCall, at: CallRef) -> PlannedCall {
    PlannedCall {
        call: at,
        sandbox: spec.needs.sandbox,
        state: spec.needs.state,
        was_valid: spec.check(&fit::arguments(call, spec)).is_ok(),
        subagent: None,
        adopts: None,
    }
}

fn unknown_tool(specs: &[ToolSpec], name: &str) -> ToolError {
    let names: Vec<_> = specs.iter().map(ToolSpec::name).collect();
    let names = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    ToolError::new(format_args!(
        "there is no tool `{}`; the tools are: {names}",
        excerpt(name, 100)
    ))
}
