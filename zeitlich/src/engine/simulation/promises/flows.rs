//! What must hold when a workflow stops.

use std::collections::BTreeSet;

use crate::engine::simulation::store::Run;
use crate::engine::simulation::world::World;
use crate::types::inbox::InboxEntry;
use crate::types::message::Message;
use crate::types::{Exit, PendingKind};

/// Whether each call has a result that comes after it, and no call is there twice.
pub(super) fn is_whole(log: &[Message]) -> bool {
    let (mut begun, mut ended) = (BTreeSet::new(), BTreeSet::new());
    let is_in_order = log.iter().all(|message| match message {
        Message::User(_) => true,
        Message::Assistant(steps) => steps.calls().all(|call| begun.insert(&call.id)),
        Message::Tool(result) => {
            ended.insert(&result.call_id);
            begun.contains(&result.call_id)
        }
    });
    is_in_order && begun == ended
}

impl World {
    /// For a root that waits, and so for all runs below it.
    pub(super) fn check_signals(&mut self, root: usize, exit: &Exit) {
        if *exit != Exit::WaitingForInput {
            return;
        }
        let runs = &self.stored.runs;
        let waits =
            runs[root].record.session.items().filter(|item| item.kind == PendingKind::Signal);
        let is_missed =
            waits.map(|item| &runs[self.stored.find_run(&item.run_id).unwrap()]).any(|run| {
                let is_for_it = |entry: &&InboxEntry| self.is_signal_for(run, entry);
                let taken =
                    self.stored.threads[run.thread].messages.values().filter_map(|message| {
                        match message {
                            Message::Tool(result) => result.signal,
                            _ => None,
                        }
                    });
                BTreeSet::from_iter(taken).len() < runs[root].inbox.iter().filter(is_for_it).count()
            });
        self.check(!is_missed, "no workflow waits for a signal that it was sent");
    }

    fn is_signal_for(&self, run: &Run, entry: &InboxEntry) -> bool {
        let InboxEntry::Signal(signal) = entry else { return false };
        self.signals[signal.value.parse::<usize>().unwrap()] == run.record.key.id
    }
}
