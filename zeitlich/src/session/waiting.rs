//! What reaches a run from outside, and how it waits for that.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Pending, Session, Status, Step};
use crate::types::PendingItem;
use crate::types::inbox::InboxEntry;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Inbox {
    read: u32,
    /// The numbers of the letters with messages that are not in the thread yet.
    pub(super) messages: VecDeque<u32>,
}

impl Inbox {
    pub(super) fn is_unused(&self) -> bool {
        self.read == 0
    }
}

impl Session {
    /// A store takes a session only if it has read every letter, so none can slip past its end.
    pub(crate) fn inbox_read(&self) -> u32 {
        self.inbox.read
    }

    /// How many of the `posted` letters are unread, or are messages that have yet to land.
    pub(crate) fn inbox_backlog(&self, inbox_len: u32) -> usize {
        inbox_len.saturating_sub(self.inbox.read) as usize + self.inbox.messages.len()
    }

    pub(crate) fn inbox_is_open(&self) -> bool {
        self.exit.is_none()
    }

    /// Takes note of the next letter.
    pub(crate) fn read(&mut self, entry: &InboxEntry) {
        let number = self.inbox.read;
        self.inbox.read += 1;
        let InboxEntry::Decision { item: id, .. } = entry else {
            return self.inbox.messages.push_back(number);
        };
        for pending in self.pending.values_mut() {
            let Some(item) = pending.items.extract_if(.., |item| item.id == *id).next() else {
                continue;
            };
            pending.decided.push((item, number));
            if pending.status == Status::Waiting {
                pending.status = Status::Due;
            }
        }
    }

    /// What this run and those below it wait for.
    pub(crate) fn items(&self) -> impl Iterator<Item = &PendingItem> {
        self.pending.values().flat_map(|pending| &pending.items).filter(|_| self.inbox_is_open())
    }

    /// Pauses the sandbox once all steps wait, and resumes it before any goes on.
    pub(super) fn pause_or_wake(&mut self) -> Option<Step> {
        let mut pending = self.pending.values();
        if pending
            .clone()
            .any(|it| matches!(it.step, Step::PauseForWait(_) | Step::ResumeAfterWait(_)))
        {
            return None;
        }
        let idle = !self.pending.is_empty()
            && !self.stops_calls()
            && pending.all(|it| it.status == Status::Waiting);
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
    /// The step can go no further without decisions on `items`.
    pub(super) fn wait_for(&mut self, mut items: Vec<PendingItem>) {
        let asked = items.len();
        // A decision that came while a child was working has yet to reach it.
        items.retain(|item| !self.decided.iter().any(|(decided, _)| decided.id == item.id));
        self.status = if items.len() < asked { Status::Due } else { Status::Waiting };
        (self.items, self.interrupted, self.claim) = (items, false, None);
    }
}
