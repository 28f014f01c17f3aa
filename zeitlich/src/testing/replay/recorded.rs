//! What a recorded result tells of its call.

use crate::execution::step::{aside, gate, result, tool};
use crate::session::CallRef;
use crate::types::message::{Message, ToolResult};
use crate::types::{Decision, PendingItem, PendingKind, Verdict};

/// Whether the call was denied, or did not come to its end. A replay must not make it.
pub(super) fn has_not_run(recorded: &ToolResult) -> bool {
    let starts = [&Verdict::denial(""), result::NOT_RUN, tool::CANCELLED, tool::UNKNOWN];
    recorded.is_error && starts.iter().any(|start| recorded.text().starts_with(start))
}

/// A call that was set aside has its result after a later reply. None if it was withdrawn.
pub(super) fn last_result(thread: &[Message], mut at: CallRef) -> Option<&ToolResult> {
    let replies = || {
        (0..).zip(thread).filter_map(|(at, it)| {
            if let Message::Assistant(reply) = it { Some((at, reply)) } else { None }
        })
    };
    let call = replies().find(|(reply, _)| *reply == at.reply)?.1.calls().nth(at.index as usize)?;
    loop {
        let Message::Tool(result) = thread.get(at.result_position() as usize)? else { return None };
        if !result.text().starts_with(aside::INTERIM) {
            return Some(result);
        }
        let (reply, next) = replies().find(|(reply, _)| *reply > at.reply)?;
        at = CallRef {
            reply,
            index: (0..).zip(next.calls()).find(|(_, it)| aside::is_same(it, call))?.0,
        };
    }
}

/// What leads to the recorded result again. None if the result does not show that.
pub(super) fn decision(item: &PendingItem, recorded: &ToolResult) -> Option<Decision> {
    let (text, [before, after]) = (recorded.text(), gate::CHANGED);
    let changed = text.strip_prefix(before).and_then(|rest| rest.split_once(after));
    match (item.kind, changed) {
        (PendingKind::Form, _) => None,
        (PendingKind::Answer, Some((_, answer))) => {
            Some(Decision::answer(answer.strip_prefix('\n')?))
        }
        (PendingKind::Answer, None) => Some(Decision::answer(text)),
        (PendingKind::Approval, Some((json, _))) => {
            serde_json::from_str(json).ok().map(Decision::approve_with)
        }
        _ => Some(Decision::approve()),
    }
}
