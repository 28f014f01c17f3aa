//! What each step adds to the [journal](crate::types::journal).

use std::time::Duration;

use super::{Finished, Scope, subagent};
use crate::session::origin::{LastSandbox, Origin};
use crate::session::{
    Acquired, CallEffect, Purpose, ResourceKind, SandboxRef, SandboxResource, Start, Step,
    StepResult,
};
use crate::store::Write;
use crate::types::journal::{Change, Entry, Fact};
use crate::types::message::Message;
use crate::types::{FailureKind, SandboxId};
use crate::util::time::{millis, timestamp};

pub(crate) fn entry(scope: &Scope, fact: Fact, took: Duration) -> Write {
    let run = (scope.depth > 0).then(|| scope.key.id.clone());
    Write::Journal(Entry { run, at: timestamp(scope.now()), took: millis(took), fact })
}

pub(crate) fn started(scope: &Scope, start: &Start) -> Option<Fact> {
    let Step::Subagent(step) = &start.step else { return None };
    (!start.cancelled).then(|| Fact::SubagentCall {
        position: if scope.is_workflow { step.call.reply } else { step.call.result_position() },
        step: scope.is_workflow.then(|| scope.call(step.call).ok()).flatten().map(|call| call.id),
        child_run_id: subagent::child_key(scope, start.id).id,
        agent: step.subagent.name.clone(),
    })
}

pub(crate) fn finished(step: &Step, Finished { result, writes }: &Finished) -> Vec<Fact> {
    let own = match result {
        StepResult::Replied { usage, stored, .. } => match *step {
            Step::Model { position, turn, .. } => {
                Some(Fact::Reply { position: stored.then_some(position), turn, usage: *usage })
            }
            _ => None,
        },
        StepResult::Compacted { usage } => Some(Fact::Compacted { usage: *usage }),
        StepResult::Waits(_) => Some(Fact::Pending),
        StepResult::Decided(decided) => (!decided.waits.is_empty()).then_some(Fact::Pending),
        StepResult::Stalled { items, .. } => (!items.is_empty()).then_some(Fact::Pending),
        // What a hook makes of a forked thread comes before the run's own messages.
        StepResult::Hooked { rewritten: true, .. } => return Vec::new(),
        StepResult::Done if let Step::Rewind(position) = *step => Some(Fact::Rewound { position }),
        StepResult::Done
        | StepResult::Acquired(_)
        | StepResult::Snapshot(_)
        | StepResult::Answered { .. }
        | StepResult::Failed { .. } => on_sandbox(step, result).map(|(provider, id, change)| {
            Fact::Sandbox { provider: provider.to_owned(), sandbox_id: id.clone(), change }
        }),
        StepResult::ChildEnded { .. }
        | StepResult::Checked(_)
        | StepResult::Hooked { .. }
        | StepResult::Noted
        | StepResult::Unanswered { .. }
        | StepResult::OverBudget
        | StepResult::InUse
        | StepResult::FailedWithSandbox { .. } => None,
    };
    let messages = writes.iter().filter_map(|write| match *write {
        Write::Message(position, Message::User(_)) => Some(Fact::User { position }),
        Write::Message(position, Message::Tool(_)) => Some(Fact::CallResult { position }),
        Write::Message(position, Message::Assistant(_)) if matches!(step, Step::Flow) => {
            Some(Fact::Steps { position })
        }
        _ => None,
    });
    match step {
        Step::Flow => messages.chain(own).collect(),
        _ => own.into_iter().chain(messages).collect(),
    }
}

fn on_sandbox<'a>(
    step: &'a Step,
    result: &'a StepResult,
) -> Option<(&'a str, &'a SandboxId, Change)> {
    let of = |it: &'a SandboxRef, change| Some((it.provider.id.as_str(), &it.id, change));
    match (step, result) {
        (
            Step::Acquire { provider, origins },
            StepResult::Acquired(Acquired { origin, sandbox: Some(id), .. }),
        ) => {
            let change = match origins.get(*origin)? {
                Origin::New | Origin::Skip => Change::Created,
                Origin::Take(_) => Change::Continued,
                Origin::Borrow(_) => Change::Shared,
                Origin::Fork(_) | Origin::Copy(_) => Change::Forked,
                Origin::Restore(_) => Change::Restored,
            };
            Some((&provider.id, id, change))
        }
        (
            Step::Snapshot { sandbox, purpose: Purpose::Base | Purpose::Exit },
            StepResult::Snapshot(_),
        ) => of(sandbox, Change::Snapshotted),
        (Step::Snapshot { sandbox, .. }, StepResult::Snapshot(_)) => {
            of(sandbox, Change::Checkpointed)
        }
        (Step::Pause(sandbox) | Step::PauseForWait(sandbox), StepResult::Done) => {
            of(sandbox, Change::Paused)
        }
        (Step::Adopt { fork: Ok(fork), .. }, StepResult::Answered { then: Some(_), .. }) => {
            of(&fork.sandbox, Change::Continued)
        }
        (Step::ResumeAfterWait(sandbox), StepResult::Done) => of(sandbox, Change::Resumed),
        (Step::Remove(SandboxResource { provider, item, .. }), StepResult::Done) => match item {
            ResourceKind::Sandbox { id, .. } => Some((&provider.id, id, Change::Destroyed)),
            ResourceKind::Snapshot { snapshot, .. } => {
                Some((&provider.id, &snapshot.sandbox_id, Change::SnapshotDeleted))
            }
        },
        (
            Step::Close {
                left: Some(LastSandbox::Sandbox { provider, id, borrowed: false, .. }),
                ..
            },
            _,
        ) => Some((provider, id, Change::Left)),
        (
            Step::Tool { sandbox: Some(sandbox), .. },
            StepResult::Answered { then: Some(CallEffect::SandboxLost), .. },
        ) => of(sandbox, Change::Lost),
        (
            Step::Snapshot { sandbox, .. }
            | Step::Pause(sandbox)
            | Step::PauseForWait(sandbox)
            | Step::ResumeAfterWait(sandbox),
            StepResult::Failed { failure, .. },
        ) if failure.kind() == FailureKind::SandboxLost => of(sandbox, Change::Lost),
        (
            Step::Acquire { .. }
            | Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Hooks { .. }
            | Step::Rewind(_)
            | Step::Model { .. }
            | Step::Tool { .. }
            | Step::Subagent(_)
            | Step::Abandon(_)
            | Step::SetAside(_)
            | Step::Notify(_)
            | Step::Delay(_)
            | Step::Flow
            | Step::Wait(_)
            | Step::Adopt { .. }
            | Step::Snapshot { .. }
            | Step::Pause(_)
            | Step::PauseForWait(_)
            | Step::ResumeAfterWait(_)
            | Step::Remove(_)
            | Step::Close { .. },
            _,
        ) => None,
    }
}
