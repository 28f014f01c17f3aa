//! The loop of turns.

use serde::{Deserialize, Serialize};

use super::{Next, Note, Session, Step};
use crate::agent::Checkpoint;
use crate::{Exit, Usage};

/// How often an answer that is not the agent's output goes back to the model.
const MAX_CORRECTIONS: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) begun: bool,
    /// Where the next message goes.
    pub(super) position: u32,
    pub(super) turns: u32,
    corrections: u32,
    pub(super) last_reply: Option<u32>,
    pub(super) usage: Usage,
}

impl Progress {
    pub(super) fn new(position: u32) -> Self {
        Self { position, ..Self::default() }
    }

    pub(super) fn begun(&mut self, note: Option<Note>) {
        self.begun = true;
        self.position += 1 + u32::from(note.is_some());
    }
}

impl Session {
    /// The next step when none is under way. Without one, the run has its exit.
    pub(super) fn next_in_turn(&mut self) -> Option<Step> {
        let upkeep = self.tend_sandbox();
        if upkeep.is_some() || self.exit.is_some() {
            return upkeep;
        }
        let Progress { begun, position, turns, corrections, .. } = self.progress;
        let note = self.sandbox.as_mut().and_then(|sandbox| sandbox.note.take());
        if !begun {
            let plan = self.plan.sandbox.as_ref();
            let voids_checkpoints =
                plan.is_some_and(|plan| plan.lifecycle.checkpoint != Some(Checkpoint::EveryTurn));
            return Some(Step::Begin { position, note, voids_checkpoints });
        }
        if let Some(note) = note {
            return Some(Step::Note { position, note });
        }
        if turns >= self.plan.max_turns {
            self.exit = Some(Exit::MaxTurns);
            return None;
        }
        let may_correct_output = corrections < MAX_CORRECTIONS;
        Some(Step::Model { position, turn: turns + 1, may_correct_output })
    }

    pub(super) fn replied(&mut self, usage: Usage, stored: bool, next: Next) {
        let progress = &mut self.progress;
        progress.turns += 1;
        progress.usage += usage;
        progress.last_reply = stored.then_some(progress.position);
        progress.position += u32::from(stored);
        match next {
            Next::Calls { count, planned } => {
                progress.position += count;
                self.batch.add(planned);
            }
            Next::Correction => {
                progress.position += 1;
                progress.corrections += 1;
            }
            Next::Complete => drop(self.exit.get_or_insert(Exit::Completed)),
            Next::Fail(failure) => self.fail(failure),
        }
    }
}
