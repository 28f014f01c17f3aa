//! Reads a journal from some entry on, and gives each entry the message that it tells of.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use serde_json::Value;

use super::view;
use crate::message::Message;
use crate::types::journal::{Entry, Fact};
use crate::{Error, RunId, Runtime};

/// How many entries get their messages at once, which bounds a follower's memory.
const BATCH: usize = 64;

pub(super) struct Feed {
    runtime: Runtime,
    root: RunId,
    /// The number of the last entry that was read.
    read: u32,
    /// Each with whether its message was since dropped by a rewind.
    unsent: VecDeque<(u32, Entry, bool)>,
}

impl Feed {
    pub(super) fn after(runtime: Runtime, root: RunId, read: u32) -> Self {
        Self { runtime, root, read, unsent: VecDeque::new() }
    }

    /// The next few entries. Empty once it has caught up.
    pub(super) async fn next(&mut self) -> Result<Vec<(Entry, Value)>, Error> {
        if self.unsent.is_empty() {
            self.read_on().await?;
        }
        let count = self.unsent.len().min(BATCH);
        let messages = self.messages(count).await?;
        if !messages.is_empty() {
            // A rewind may have given their positions to other messages meanwhile.
            self.read_on().await?;
        }
        let show = |(number, entry, is_dropped): (u32, Entry, bool)| {
            let mut shown = view::entry(&self.root, number, &entry);
            if let Some(position) = entry.fact.message() {
                let message = messages.get(&(entry.run.clone(), position)).filter(|_| !is_dropped);
                shown["message"] = message.map(|it| view::message(position, it)).into();
            } else if let Fact::Reply { .. } = entry.fact {
                shown["message"] = Value::Null;
            }
            (entry, shown)
        };
        Ok(self.unsent.drain(..count).map(show).collect())
    }

    async fn read_on(&mut self) -> Result<(), Error> {
        for entry in self.runtime.journal(&self.root, self.read, u32::MAX).await? {
            if let Fact::Rewound { position } = entry.fact {
                let own = self.unsent.iter_mut().rev().filter(|(_, it, _)| it.run == entry.run);
                let messages =
                    own.filter_map(|(_, it, dropped)| Some((it.fact.message()?, dropped)));
                messages.take_while(|(at, _)| *at >= position).for_each(|(_, it)| *it = true);
            }
            self.read += 1;
            self.unsent.push_back((self.read, entry, false));
        }
        Ok(())
    }

    /// Those of the first `count` unsent entries, by run and position.
    async fn messages(
        &self,
        count: usize,
    ) -> Result<HashMap<(Option<RunId>, u32), Message>, Error> {
        let mut wanted = HashMap::<_, Range<u32>>::new();
        for (_, entry, _) in self.unsent.iter().take(count) {
            let Some(at) = entry.fact.message() else { continue };
            match wanted.entry(&entry.run) {
                Slot::Vacant(slot) => drop(slot.insert(at..at + 1)),
                Slot::Occupied(mut slot) => {
                    let Range { start, end } = slot.get_mut();
                    (*start, *end) = (at.min(*start), (at + 1).max(*end));
                }
            }
        }
        let mut messages = HashMap::new();
        for (child, at) in wanted {
            let run = match self.runtime.run_info(child.as_ref().unwrap_or(&self.root)).await {
                Err(Error::UnknownRun(_)) if child.is_some() => continue,
                run => run?,
            };
            let own = at.start.max(run.messages.start)..at.end.min(run.messages.end);
            for (position, message) in self.runtime.messages(&run.thread_id, own).await? {
                messages.insert((child.clone(), position), message);
            }
        }
        Ok(messages)
    }
}
