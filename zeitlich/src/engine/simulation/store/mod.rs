//! A store in memory, which keeps the contracts of the store traits.
//!
//! A round trip to the thread of a real store costs more than a whole step, and would not play the
//! same twice.

mod backup;
mod connection;
mod ownership;
mod unused;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use connection::Connection;
use serde_json::Value;
use tokio::sync::watch;

use super::promises::Observed;
use super::world::World;
use crate::agent::Spent;
use crate::store::{
    Commit, Enqueued, Fence, KeptRecord, NewRun, Parked, RunRecord, ThreadRecord, ThreadSource,
    Write,
};
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::state_history::StateChange;
use crate::types::{Event, RunId, SandboxSnapshot, ThreadId};

#[derive(Default)]
pub(super) struct Stored {
    pub(super) runs: Vec<Run>,
    pub(super) threads: Vec<Thread>,
    /// By their ids.
    pub(super) kept: BTreeMap<String, KeptRecord>,
    /// Every checkpoint that was ever taken.
    checkpoints: Vec<KeptRecord>,
    /// Those of every root.
    events: Vec<(RunId, Event)>,
    watchers: Vec<Watcher>,
    /// Rises with every write.
    version: u64,
    down_until: Duration,
    backup: Option<backup::Backup>,
}

struct Watcher {
    sender: watch::Sender<Option<u64>>,
    woken_at: Duration,
}

pub(super) struct Run {
    pub(super) record: RunRecord,
    /// The numbers of its thread, its parent and its root.
    pub(super) thread: usize,
    pub(super) parent: Option<usize>,
    pub(super) root: usize,
    pub(super) inbox: Vec<InboxEntry>,
    pub(super) spent: Spent,
    /// Its own entries of its root's journal.
    pub(super) journal: Vec<Entry>,
    pub(super) parked: Option<Parked>,
    last_commit: Option<i64>,
    wake_at: Option<std::time::SystemTime>,
    is_followed: bool,
    pub(super) observed: Observed,
}

#[derive(Clone)]
pub(super) struct Thread {
    id: ThreadId,
    pub(super) record: ThreadRecord,
    pub(super) messages: BTreeMap<u32, Message>,
    checkpoints: Vec<(u32, Option<SandboxSnapshot>)>,
    state_changes: Vec<StateChange>,
}

impl Stored {
    pub(super) fn find_run(&self, id: &RunId) -> Option<usize> {
        self.runs.iter().position(|run| run.record.key.id == *id)
    }

    /// A run, its parent, and so on up to its root.
    pub(super) fn upwards(&self, run: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(run), |run| self.runs[*run].parent)
    }

    pub(super) fn subagents(&self, root: &RunId) -> u32 {
        self.runs.iter().filter(|run| run.parent.is_some() && run.record.root == *root).count()
            as u32
    }

    fn find_thread(&self, id: &ThreadId) -> Option<usize> {
        self.threads.iter().position(|thread| thread.id == *id)
    }

    fn holds(&self, fence: &Fence) -> bool {
        self.find_run(&fence.run.id).is_some_and(|run| self.runs[run].record.fence == fence.value)
    }

    /// The thread of a new run. None if it is not as the run expects.
    fn thread_for(&mut self, run: &NewRun) -> Option<usize> {
        let (id, length) = (run.record.thread().id, run.record.session.plan().first_position);
        let at_version = |id, version| {
            self.find_thread(id).filter(|at| self.threads[*at].record.version == version)
        };
        let mut new = Thread {
            id: id.clone(),
            record: ThreadRecord::default(),
            messages: BTreeMap::new(),
            checkpoints: Vec::new(),
            state_changes: Vec::new(),
        };
        match &run.thread {
            ThreadSource::Existing { version } => return at_version(&id, *version),
            _ if self.find_thread(&id).is_some() => return None,
            ThreadSource::New { owner } => new.record.owner.clone_from(owner),
            ThreadSource::Fork { owner, source, version, state, left } => {
                let mut source = self.threads[at_version(source, *version)?].clone();
                source.cut(length);
                new.record.owner.clone_from(owner);
                new.record.left = left.clone();
                new.messages = source.messages;
                if let Some(history) = state.clone() {
                    new.record.state = history.state;
                    new.record.state_version = history.version;
                    new.state_changes = history.changes;
                    new.checkpoints = source.checkpoints;
                }
            }
        }
        self.threads.push(new);
        Some(self.threads.len() - 1)
    }
}

impl Thread {
    fn cut(&mut self, length: u32) {
        self.messages.retain(|position, _| *position < length);
        self.checkpoints.retain(|(position, _)| *position <= length);
        self.state_changes.push(StateChange::none(length));
    }
}

impl World {
    fn create_run(&mut self, new: &NewRun) -> bool {
        let (stored, record) = (&mut self.stored, new.record.clone());
        let is_fenced_off = new.fence.as_ref().is_some_and(|fence| !stored.holds(fence));
        let is_full =
            record.parent.is_some() && stored.subagents(&record.root) >= new.most_subagents;
        if is_fenced_off || is_full || stored.find_run(&record.key.id).is_some() {
            return false;
        }
        let Some(thread) = stored.thread_for(new) else { return false };
        stored.threads[thread].record.version += 1;
        let other_writer = stored.threads[thread].record.writer.replace(record.key.id.clone());
        let run = stored.runs.len();
        stored.runs.push(Run {
            thread,
            parent: record.parent.as_ref().and_then(|parent| stored.find_run(parent)),
            root: stored.find_run(&record.root).unwrap_or(run),
            record,
            inbox: Vec::new(),
            spent: Spent::default(),
            journal: Vec::new(),
            parked: None,
            last_commit: None,
            wake_at: None,
            is_followed: false,
            observed: Observed::default(),
        });
        self.check(other_writer.is_none(), "a thread has one writer");
        self.check_new_run(run);
        true
    }

    fn commit(&mut self, commit: &Commit) -> bool {
        let run = self.stored.find_run(&commit.run).unwrap();
        let stored = &self.stored.runs[run];
        if stored.last_commit == Some(commit.id) {
            self.meet("duplicate");
            return self.stored.holds(&commit.fence_after());
        }
        if stored.record.session.has_ended() || !self.stored.holds(&commit.fence) {
            if self.is_late() {
                self.meet("late-commit");
            }
            return false;
        }
        if stored.record.inbox_len != commit.inbox_read {
            return false;
        }
        let session = serde_json::from_str(&commit.session).unwrap();
        let before = std::mem::replace(&mut self.stored.runs[run].record.session, session);
        // The checks of a commit compare it with what the store has lost.
        let is_checked = !self.has_gone_back();
        if is_checked {
            self.check_writer(run, &before);
        }

        let holder = self.stored.find_run(&commit.fence.run.id).unwrap();
        self.stored.runs[holder].record.fence = commit.fence_after().value;
        let stored = &mut self.stored.runs[run];
        stored.last_commit = Some(commit.id);
        stored.wake_at = commit.wake_at;
        let was_parked = std::mem::replace(&mut stored.parked, commit.parked);
        if commit.parked.is_some() {
            stored.record.driver = None;
            stored.is_followed = false;
        }
        if was_parked != commit.parked {
            stored.observed.parked_at = self.now;
        }
        for write in &commit.writes {
            if is_checked {
                self.check_write(run, write);
            }
            self.stored.write(run, write);
        }
        if is_checked {
            self.check_commit(run, &before, commit);
        }
        true
    }

    fn enqueue(&mut self, run: usize, entry: &InboxEntry) -> Enqueued {
        let thread = self.stored.runs[run].thread;
        let on_thread = self.stored.runs.iter().filter(|run| run.thread == thread);
        if on_thread.flat_map(|run| &run.inbox).any(|known| known.key() == entry.key()) {
            return Enqueued::Repeated;
        }
        let Run { record, inbox, .. } = &mut self.stored.runs[run];
        if !record.session.inbox_is_open() {
            return Enqueued::Closed;
        }
        inbox.push(entry.clone());
        record.inbox_len += 1;
        self.check_inbox_entry(run, entry);
        Enqueued::Accepted
    }
}

impl Stored {
    fn write(&mut self, run: usize, write: &Write) {
        let thread = &mut self.threads[self.runs[run].thread];
        match write {
            Write::Message(position, message) => {
                thread.messages.entry(*position).or_insert_with(|| message.clone());
            }
            Write::Truncate(length) => thread.cut(*length),
            Write::State(state) => {
                thread.record.state = Some(Value::clone(state));
                thread.record.state_version += 1;
            }
            Write::StateChange(change) => thread.state_changes.push(change.clone()),
            Write::Spend(id, spent) => {
                let run = self.find_run(id).unwrap();
                self.runs[run].spent.tokens += spent.tokens;
                self.runs[run].spent.millis += spent.millis;
            }
            Write::Bill(..) => {}
            Write::ForgetPrompt => self.runs[run].record.prompt.clear(),
            Write::Checkpoint { position, taken } => {
                self.checkpoints.extend(taken.as_deref().cloned());
                let taken = taken.as_ref().and_then(|record| record.item.kept.snapshot().cloned());
                thread.checkpoints.push((*position, taken));
            }
            Write::Journal(entry) => self.runs[run].journal.push(entry.clone()),
            Write::Keep(record) => {
                self.kept.insert(record.item.id().0, KeptRecord::clone(record));
            }
            Write::Unkeep(id) => {
                self.kept.remove(&id.0);
            }
            Write::End { text, left } => {
                thread.record.writer = None;
                thread.record.version += 1;
                if let Some(left) = left {
                    thread.record.left = left.clone();
                }
                self.runs[run].record.text.clone_from(text);
                self.runs[run].record.driver = None;
            }
        }
    }
}
