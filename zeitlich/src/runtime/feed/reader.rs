//! Reads a journal from some entry on, and gives each entry the message that it tells of.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use crate::error::Error;
use crate::runtime::Runtime;
use crate::runtime::journal::{Entry, Fact, Journal};
use crate::types::RunId;
use crate::types::message::Message;

/// How many entries get their messages at once, which bounds a follower's memory.
const BATCH: usize = 64;

pub(super) struct Reader {
    runtime: Runtime,
    root: RunId,
    journal: Journal,
    unsent: VecDeque<Unsent>,
}

struct Unsent {
    entry: Entry,
    /// Whether a rewind has dropped its message since.
    is_dropped: bool,
}

impl Reader {
    pub(super) fn new(runtime: Runtime, root: RunId, journal: Journal) -> Self {
        Self { runtime, root, journal, unsent: VecDeque::new() }
    }

    /// The next few entries, each with its message. Empty once it has caught up.
    pub(super) async fn next(&mut self) -> Result<Vec<(Entry, Option<Message>)>, Error> {
        if self.unsent.is_empty() {
            self.read_on().await?;
        }
        let count = self.unsent.len().min(BATCH);
        let mut messages = self.messages(count).await?;
        if !messages.is_empty() {
            // A rewind may have given their positions to other messages meanwhile.
            self.read_on().await?;
        }
        let show = |Unsent { entry, is_dropped }: Unsent| {
            let position = entry.fact.message().filter(|_| !is_dropped);
            let message = position.and_then(|at| messages.remove(&(entry.run_id.clone(), at)));
            (entry, message)
        };
        Ok(self.unsent.drain(..count).map(show).collect())
    }

    /// Whether the entry for the run's end has been given out.
    pub(super) fn has_ended(&self) -> bool {
        self.journal.has_ended() && self.unsent.is_empty()
    }

    pub(super) async fn changed(&mut self) {
        self.journal.changed().await;
    }

    async fn read_on(&mut self) -> Result<(), Error> {
        for entry in self.journal.read(u32::MAX).await? {
            if let Fact::Rewound { position, .. } = entry.fact {
                self.drop_messages(&entry.run_id, position);
            }
            self.unsent.push_back(Unsent { entry, is_dropped: false });
        }
        Ok(())
    }

    fn drop_messages(&mut self, run: &RunId, from: u32) {
        for unsent in self.unsent.iter_mut().rev().filter(|unsent| unsent.entry.run_id == *run) {
            match unsent.entry.fact.message() {
                Some(position) if position < from => break,
                Some(_) => unsent.is_dropped = true,
                None => {}
            }
        }
    }

    /// Those of the first `count` unsent entries, by run and position.
    async fn messages(&self, count: usize) -> Result<HashMap<(RunId, u32), Message>, Error> {
        let mut wanted = HashMap::<&RunId, Range<u32>>::new();
        for Unsent { entry, .. } in self.unsent.iter().take(count) {
            let Some(at) = entry.fact.message() else { continue };
            let range = wanted.entry(&entry.run_id).or_insert(at..at + 1);
            *range = range.start.min(at)..range.end.max(at + 1);
        }
        let mut messages = HashMap::new();
        for (id, at) in wanted {
            let run = match self.runtime.run_info(id).await {
                Err(Error::UnknownRun(_)) if *id != self.root => continue,
                run => run?,
            };
            let own = at.start.max(run.messages.start)..at.end.min(run.messages.end);
            for (position, message) in self.runtime.messages(&run.thread_id, own).await? {
                messages.insert((id.clone(), position), message);
            }
        }
        Ok(messages)
    }
}
