//! What a stored run needs next. Engines and the runtime ask here, and work none of it out again.

use std::time::SystemTime;

use super::RunRecord;
use crate::types::{Exit, StoreError};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Need {
    /// It has ended.
    Nothing(Exit),
    /// It is parked: it has stalled or waits for input, and no driver has it.
    Person(Exit),
    /// It is parked, and one of its deadlines has come.
    Timer(Exit),
    /// It has work to do. A driver may be doing it already.
    Driver,
}

/// What a caller wants of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Intent {
    /// Set it going if it can go on, and try again what has stalled.
    Resume,
    /// The same, but leave a stall to a person.
    Recover,
    /// Set nothing going.
    Watch,
}

/// Whether a run's driver is there to do its work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DriverState {
    Working,
    WaitingForStore(StoreError),
    Gone,
}

impl RunRecord {
    pub(crate) fn need(&self, now: SystemTime) -> Need {
        let Some(exit) = self.session.stop_reason() else { return Need::Driver };
        let has_news = self.cancel_requested || self.inbox_len > self.session.inbox_read();
        if self.session.has_ended() {
            Need::Nothing(exit)
        } else if has_news || self.driver.is_some() || self.is_queued {
            Need::Driver
        } else if self.session.next_wake().is_some_and(|wake| wake <= now) {
            Need::Timer(exit)
        } else {
            Need::Person(exit)
        }
    }

    /// Whether no model will be asked again, so that a process without one can drive it.
    pub(crate) fn only_cleans_up(&self) -> bool {
        self.cancel_requested || !self.session.inbox_is_open()
    }
}

impl Need {
    /// Whether a caller with `intent` has work to start or to wait for.
    pub(crate) fn goes_on(&self, intent: Intent) -> bool {
        match self {
            Self::Nothing(_) => false,
            Self::Person(exit) => intent == Intent::Resume && matches!(exit, Exit::Stalled(_)),
            Self::Timer(_) => intent != Intent::Watch,
            Self::Driver => true,
        }
    }

    /// How the run ended, or why it is parked.
    pub(crate) fn exit(self) -> Option<Exit> {
        match self {
            Self::Nothing(exit) | Self::Person(exit) | Self::Timer(exit) => Some(exit),
            Self::Driver => None,
        }
    }
}
