//! A store that goes back in time, once in a seed.

use super::{Run, Thread};
use crate::engine::simulation::world::World;
use crate::store::{Parked, RunRecord};
use crate::types::inbox::InboxEntry;

/// All that can be promised of a run whose store has forgotten part of it.
const PROMISES_THAT_LAST: [&str; 3] = [
    "a call has its effect at most once",
    "a run comes to its end, and who waits for it hears so",
    "no task of the library panics",
];

/// A run's record, its inbox, whether it is parked, and the id of its last commit.
type SavedRun = (RunRecord, Vec<InboxEntry>, Option<Parked>, Option<i64>);

pub(super) struct Backup {
    runs: Vec<SavedRun>,
    threads: Vec<Thread>,
}

impl World {
    pub(in crate::engine::simulation) fn has_gone_back(&self) -> bool {
        self.has_met("store-went-back")
    }

    pub(in crate::engine::simulation) fn is_excused(&self, promise: &str) -> bool {
        self.has_gone_back() && !PROMISES_THAT_LAST.contains(&promise)
    }

    /// True if it went back just now.
    pub(in crate::engine::simulation) fn back_up_or_go_back(&mut self) -> bool {
        if !self.one_in(self.odds.going_back) || self.has_gone_back() {
            return false;
        }
        let stored = &mut self.stored;
        // The world knows runs by their numbers, so none can go altogether.
        let Some(backup) = stored.backup.take().filter(|it| it.runs.len() == stored.runs.len())
        else {
            let copy = |it: &Run| (it.record.clone(), it.inbox.clone(), it.parked, it.last_commit);
            let runs = stored.runs.iter().map(copy).collect();
            stored.backup = Some(Backup { runs, threads: stored.threads.clone() });
            return false;
        };
        for (run, earlier) in stored.runs.iter_mut().zip(backup.runs) {
            (run.record, run.inbox, run.parked, run.last_commit) = earlier;
        }
        stored.threads = backup.threads;
        stored.version += 1;
        self.meet("store-went-back");
        true
    }
}
