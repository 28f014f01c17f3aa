//! What each step adds to the [journal](crate::journal).

use std::time::{Duration, SystemTime};

use super::{Finished, Scope, subagent};
use crate::journal::{Change, Entry, Fact};
use crate::message::Message;
use crate::session::origin::{Left, Origin};
use crate::session::{Acquired, Asset, Item, Purpose, Receipt, SandboxRef, Start, Step, Then};
use crate::store::Write;
use crate::time::{millis, timestamp};
use crate::{FailureKind, SandboxId};

pub(crate) fn entry(scope: &Scope, fact: Fact, took: Duration) -> Write {
    let run = (scope.depth > 0).then(|| scope.key.id.clone());
    Write::Journal(Entry { run, at: timestamp(SystemTime::now()), took: millis(took), fact })
}

pub(crate) fn started(scope: &Scope, start: &Start) -> Option<Fact> {
    let Step::Subagent(step) = &start.step else { return None };
    (!start.cancelled).then(|| Fact::Subagent {
        position: step.call.result_position(),
        child_run_id: subagent::child_key(scope, start.id).id,
        agent: step.subagent.name.clone(),
    })
}

pub(crate) fn finished(step: &Step, Finished { receipt, writes }: &Finished) -> Vec<Fact> {
    let own = match (step, receipt) {
        (Step::Model { position, turn, .. }, Receipt::Replied { usage, stored, .. }) => {
            Some(Fact::Reply { position: stored.then_some(*position), turn: *turn, usage: *usage })
        }
        (_, Receipt::Compacted { usage }) => Some(Fact::Compacted { usage: *usage }),
        (Step::Rewind(position), Receipt::Done) => Some(Fact::Rewound { position: *position }),
        (_, Receipt::Waits(_)) => Some(Fact::Pending),
        // What a hook makes of a forked thread comes before the run's own messages.
        (_, Receipt::Hooked { rewritten: true, .. }) => return Vec::new(),
        _ => on_sandbox(step, receipt).map(|(provider, id, change)| Fact::Sandbox {
            provider: provider.to_owned(),
            sandbox_id: id.clone(),
            change,
        }),
    };
    let messages = writes.iter().filter_map(|write| match *write {
        Write::Message(position, Message::User(_)) => Some(Fact::User { position }),
        Write::Message(position, Message::Tool(_)) => Some(Fact::Result { position }),
        _ => None,
    });
    own.into_iter().chain(messages).collect()
}

fn on_sandbox<'a>(
    step: &'a Step,
    receipt: &'a Receipt,
) -> Option<(&'a str, &'a SandboxId, Change)> {
    let of = |it: &'a SandboxRef, change| Some((it.provider.id.as_str(), &it.id, change));
    match (step, receipt) {
        (
            Step::Acquire { provider, origins },
            Receipt::Acquired(Acquired { origin, sandbox: Some(id), .. }),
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
            Receipt::Snapshot(_),
        ) => of(sandbox, Change::Snapshotted),
        (Step::Snapshot { sandbox, .. }, Receipt::Snapshot(_)) => of(sandbox, Change::Checkpointed),
        (Step::Pause(sandbox) | Step::Doze(sandbox), Receipt::Done) => of(sandbox, Change::Paused),
        (Step::Wake(sandbox), Receipt::Done) => of(sandbox, Change::Resumed),
        (Step::Remove(Asset { provider, item, .. }), Receipt::Done) => match item {
            Item::Sandbox { id, .. } => Some((&provider.id, id, Change::Destroyed)),
            Item::Snapshot { snapshot, .. } => {
                Some((&provider.id, &snapshot.sandbox_id, Change::SnapshotDeleted))
            }
        },
        (Step::Close { left: Some(Left::Sandbox { provider, id, borrowed: false }), .. }, _) => {
            Some((provider, id, Change::Left))
        }
        (
            Step::Tool { sandbox: Some(sandbox), .. },
            Receipt::Answered { then: Some(Then::SandboxLost), .. },
        ) => of(sandbox, Change::Lost),
        (
            Step::Snapshot { sandbox, .. }
            | Step::Pause(sandbox)
            | Step::Doze(sandbox)
            | Step::Wake(sandbox),
            Receipt::Failed { failure, .. },
        ) if failure.kind() == FailureKind::SandboxLost => of(sandbox, Change::Lost),
        _ => None,
    }
}
