//! One atomic step of a run, as a store sees it.

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value;

use super::{Fence, KeptRecord, Result};
use crate::agent::Spent;
use crate::session::origin::LastSandbox;
use crate::session::{KeptId, Session};
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::state_history::StateChange;
use crate::types::{Exit, RunId, StoreError, StoreErrorKind, ThreadId, Usage};

/// All that a store must know of a session is worked out here, so none looks into one.
#[derive(Clone, Debug)]
#[cfg_attr(
    not(all(feature = "sqlite", feature = "redis")),
    allow(dead_code, reason = "each store reads only the fields that it needs")
)]
pub(crate) struct Commit {
    /// Random. A store keeps that of a run's last commit, to know a repeat.
    pub(crate) id: i64,
    pub(crate) fence: Fence,
    /// Whether it raises the fence, so that of several who read a run one can write it.
    pub(crate) raises_fence: bool,
    /// Whether only repeatable work follows, so that the store may answer before the disk has it.
    pub(crate) may_sync_later: bool,
    pub(crate) run: RunId,
    pub(crate) parent: Option<RunId>,
    pub(crate) root: RunId,
    pub(crate) thread: ThreadId,
    /// How many messages the thread has, counting the results that are still to come.
    pub(crate) thread_length: u32,
    pub(crate) writes: Vec<Write>,
    /// As JSON.
    pub(crate) session: String,
    /// The commit holds only if the inbox has exactly this many entries.
    pub(crate) inbox_read: u32,
    /// Whether the inbox refuses entries from now on.
    pub(crate) closes_inbox: bool,
    /// Set if this parks a root. It then has no driver and no followers.
    pub(crate) parked: Option<Parked>,
    /// When a parked root has a deadline to meet.
    pub(crate) wake_at: Option<SystemTime>,
    pub(crate) at: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Parked {
    WaitingForInput,
    Stalled,
}

impl Commit {
    /// `ids` are the run's own, its parent's and its root's.
    pub(crate) fn new(
        (run, parent, root): (&RunId, Option<&RunId>, &RunId),
        fence: Fence,
        session: &Session,
        writes: Vec<Write>,
        at: SystemTime,
    ) -> Result<Self> {
        let parked = session.parked().map(|exit| match exit {
            Exit::WaitingForInput | Exit::Sleeping => Parked::WaitingForInput,
            // The store lists these as resumable, which is safe for any other stop.
            _ => Parked::Stalled,
        });
        let unwritable = |error| {
            StoreError::new(StoreErrorKind::Corrupt, "the run's session cannot be written as JSON")
                .caused_by(error)
        };
        Ok(Self {
            // Not from `fastrand`, which a program may have seeded.
            id: uuid::Uuid::new_v4().as_u64_pair().1.cast_signed(),
            fence,
            raises_fence: false,
            may_sync_later: false,
            run: run.clone(),
            parent: parent.cloned(),
            root: root.clone(),
            thread: session.plan().thread.clone(),
            thread_length: session.position(),
            writes,
            session: serde_json::to_string(session).map_err(unwritable)?,
            inbox_read: session.inbox_read(),
            closes_inbox: !session.inbox_is_open(),
            parked,
            wake_at: parked.and_then(|_| session.next_wake()),
            at,
        })
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.fence.run.namespace
    }

    /// The fence as this commit leaves it.
    pub(crate) fn fence_after(&self) -> Fence {
        Fence { value: self.fence.value + self.fence_rise(), ..self.fence.clone() }
    }

    /// Random, so that a store that has gone back in time does not come to the same fence by other
    /// commits, and then take one that follows from those that it has lost.
    pub(crate) fn fence_rise(&self) -> i64 {
        if self.raises_fence { 1 + (self.id & 0xff_ffff) } else { 0 }
    }
}

/// A step's effect on the store.
#[derive(Clone, Debug)]
pub(crate) enum Write {
    /// Writing a position again changes nothing.
    Message(u32, Message),
    /// Drops the messages from this position on, with the checkpoints behind it. Appends
    /// [`StateChange::none`], since the state stays.
    Truncate(u32),
    /// Replaces the thread's state, and raises its `state_version`.
    State(Arc<Value>),
    /// Appends to the history of the thread's state.
    StateChange(StateChange),
    /// Counts against the budget of this run, which is in the same tree.
    Spend(RunId, Spent),
    /// Adds to what the namespace has spent on the model of this name, on the day of the commit.
    Bill(String, Usage),
    /// Empties the run's `prompt` and its `sandbox_options.files`, which have reached their places.
    ForgetPrompt,
    /// From `position` on the thread's files are these, or are unknown.
    Checkpoint {
        position: u32,
        taken: Option<Box<KeptRecord>>,
    },
    /// Appends to the journal of the run's root.
    Journal(Entry),
    /// Lists something as kept, in place of an earlier entry for it.
    Keep(Box<KeptRecord>),
    Unkeep(KeptId),
    /// Ends the run, which then has no driver. Its thread loses its writer, gets a higher version,
    /// and gets `left` if that is set.
    End {
        text: String,
        left: Option<LastSandbox>,
    },
}
