//! What reaches a run from outside, and how it waits for that.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Pending, Session, Status, Step};
use crate::types::inbox::InboxEntry;
use crate::types::{Failure, PendingItem};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Inbox {
    read: u32,
    /// The numbers of the entries with messages that are not in the thread yet.
    pub(super) messages: VecDeque<u32>,
    /// While the run has items: the first entry that the model had not read when they came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since_wait: Option<u32>,
}

impl Inbox {
    pub(super) fn is_unused(&self) -> bool {
        self.read == 0
    }
}

impl Session {
    /// A store takes a session only if it has read its whole inbox, so none can slip past its end.
    pub(crate) fn inbox_read(&self) -> u32 {
        self.inbox.read
    }

    /// How many of the `inbox_len` entries are unread, or are messages that have yet to land.
    pub(crate) fn inbox_backlog(&self, inbox_len: u32) -> usize {
        inbox_len.saturating_sub(self.inbox.read) as usize + self.inbox.messages.len()
    }

    /// The first entry that may be a message which is not in the thread yet.
    pub(crate) fn first_undelivered(&self) -> u32 {
        self.inbox.messages.front().copied().unwrap_or(self.inbox.read)
    }

    /// Whether an entry from `number` on is a message that has been read, and is not in the thread yet.
    pub(crate) fn has_message_from(&self, number: u32) -> bool {
        self.inbox.messages.back().is_some_and(|last| *last >= number)
    }

    /// The first entry that somebody who decides should see, if it is a message.
    pub(crate) fn first_since_wait(&self) -> u32 {
        self.inbox.since_wait.unwrap_or(self.first_undelivered())
    }

    pub(super) fn mark_start_of_wait(&mut self) {
        let waits = self.is_root() && !self.plan.is_workflow && self.items().next().is_some();
        self.inbox.since_wait = waits.then(|| self.first_since_wait());
    }

    /// A request that has yet to be made, as after a stall, gives way to the messages that have come.
    pub(super) fn put_messages_first(&mut self) {
        if !self.inbox.messages.is_empty() {
            self.pending.retain(|_, it| {
                it.is_under_way() || it.interrupted || !matches!(it.step, Step::Model { .. })
            });
        }
    }

    pub(crate) fn inbox_is_open(&self) -> bool {
        self.exit.is_none()
    }

    /// Takes note of the next entry of the inbox.
    pub(crate) fn read(&mut self, entry: &InboxEntry) {
        let number = self.inbox.read;
        self.inbox.read += 1;
        match entry {
            InboxEntry::Message { .. } => self.inbox.messages.push_back(number),
            InboxEntry::Decision { item, .. } => self.read_decision(item, number),
            InboxEntry::Signal(signal) => match signal.path.get(self.plan.depth as usize) {
                None => self.flow.is_due = true,
                Some(step) => {
                    if let Some(pending) = self.pending.get_mut(step) {
                        pending.signals.push(number);
                        pending.wake();
                    }
                }
            },
        }
    }

    fn read_decision(&mut self, id: &str, number: u32) {
        for pending in self.pending.values_mut() {
            let Some(item) = pending.items.extract_if(.., |item| item.id == id).next() else {
                continue;
            };
            if let Step::Wait(_) = pending.step {
                // A signal may have come first, and only the code knows whether that fits.
                self.flow.is_due = true;
            } else {
                pending.decided.push((item, number));
                pending.wake();
            }
        }
    }

    /// What this run and those below it wait for.
    pub(crate) fn items(&self) -> impl Iterator<Item = &PendingItem> {
        let wanted = self.pending.values().filter(|it| !it.is_dropped && self.inbox_is_open());
        wanted.flat_map(|pending| &pending.items)
    }

    /// Pauses the sandbox once all steps wait, and resumes it before any goes on.
    pub(super) fn pause_or_resume(&mut self) -> Option<Step> {
        if self.pending.values().any(|it| it.step.serves_a_wait()) {
            return None;
        }
        let idle = !self.pending.is_empty()
            && !self.stops_calls()
            && self.pending.values().all(|it| it.status == Status::Waiting && !it.is_dropped);
        let sandbox = self.pausable_sandbox()?;
        match (idle, self.paused_for_wait) {
            (true, false) => {
                self.paused_for_wait = true;
                Some(Step::PauseForWait(sandbox))
            }
            (false, true) => Some(Step::ResumeAfterWait(sandbox)),
            _ => None,
        }
    }
}

impl Pending {
    fn wake(&mut self) {
        match self.status {
            Status::Waiting | Status::Stalled(_) => self.status = Status::Due,
            Status::Running => self.has_new_decision = true,
            Status::Due | Status::Cancelling => {}
        }
    }

    /// The step can go no further without decisions on `items`, or an end to its child's `stall`.
    pub(super) fn wait_for(&mut self, mut items: Vec<PendingItem>, stall: Option<Failure>) {
        let asked = items.len();
        if let Step::Subagent(_) = self.step {
            // The child has these, and a workflow may wait any number of times.
            self.decided.retain(|(decided, _)| items.iter().any(|item| item.id == decided.id));
            self.signals.drain(..std::mem::take(&mut self.signals_at_start));
        }
        // A decision that came while a child was working has yet to reach it.
        items.retain(|item| !self.decided.iter().any(|(decided, _)| decided.id == item.id));
        self.status = match stall {
            _ if items.len() < asked || !self.signals.is_empty() => Status::Due,
            Some(cause) => Status::Stalled(cause),
            None => Status::Waiting,
        };
        self.items = items;
        self.interrupted = false;
        self.drop_claim();
    }

    pub(super) fn drop_claim(&mut self) {
        self.claim = None;
        self.claimed_at = None;
    }
}
