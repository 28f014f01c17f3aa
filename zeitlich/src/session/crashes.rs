//! Stopping a run that takes down each process that works on it.

use serde::{Deserialize, Serialize};

use super::{Session, StepId};
use crate::types::{Failure, FailureKind};

/// After this many crashes in a row, a run stalls.
pub(crate) const MOST_CRASHES: u32 = 6;
/// After this many steps, a crash no longer follows from the one before. A model that makes a
/// fatal call again needs fewer.
const STEPS_TO_RECOVER: StepId = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Crashes {
    in_a_row: u32,
    /// The run's next step at the last of them.
    at_step: StepId,
}

impl Session {
    /// How many crashes in a row the run has had, counting one that has just happened.
    pub(crate) fn crashes_with_this(&self) -> u32 {
        let has_recovered = self.next_step >= self.crashes.at_step + STEPS_TO_RECOVER;
        if has_recovered { 1 } else { self.crashes.in_a_row + 1 }
    }

    pub(super) fn count_crash(&mut self) {
        let in_a_row = self.crashes_with_this();
        self.crashes = Crashes { in_a_row, at_step: self.next_step };
        if in_a_row >= MOST_CRASHES {
            let message = format!(
                "{in_a_row} processes in a row have died while they worked on this run, so it may \
                 be what kills them; look for the cause in their logs, such as a lack of memory"
            );
            self.stalls_for = Some(Failure::new(FailureKind::Crashes, message).into());
        }
    }

    pub(super) fn forget_crashes(&mut self) {
        self.crashes = Crashes::default();
    }
}
