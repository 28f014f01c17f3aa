//! Reading a stored session, of whichever version.

use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::{Input, Plan, Session};
use crate::types::{StoreError, StoreErrorKind};

/// What a store kept beside a session of version 1, which had no timers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Version1Times {
    pub(crate) worked: Duration,
    /// Set while a root was parked. Only a stall's is of use.
    pub(crate) deadline: Option<SystemTime>,
}

/// The part of a session that every version has.
#[derive(Deserialize)]
struct Versioned {
    plan: VersionedPlan,
}

#[derive(Deserialize)]
struct VersionedPlan {
    version: u32,
}

impl Session {
    /// Parses a stored session. The outer error says that it is too new, the inner one damaged.
    ///
    /// An older one is brought to this version, so no older worker takes it once it is stored again.
    pub(crate) fn parse(
        json: &str,
        times: Version1Times,
    ) -> Result<serde_json::Result<Self>, StoreError> {
        let session = serde_json::from_str::<Self>(json);
        if session.is_err()
            && let Ok(Versioned { plan }) = serde_json::from_str(json)
        {
            check(plan.version)?;
        }
        Ok(session.map(|session| session.upgraded(times)))
    }

    /// Refuses a session of a newer library, whose fields this one would drop.
    pub(crate) fn check_version(&self) -> Result<(), StoreError> {
        check(self.plan.version)
    }

    fn upgraded(mut self, Version1Times { worked, deadline }: Version1Times) -> Self {
        if self.plan.version == 1 {
            self.plan.version = Plan::VERSION;
            self.timers.worked = worked;
            self.timers.worked_at_stop = worked;
            for pending in self.pending.values_mut() {
                pending.worked_before = worked;
            }
            if self.is_root() && self.stall().is_some() && self.stop_reason().is_some() {
                self.timers.stall_deadline = deadline;
                // A driver had resumed it, and died before its first commit.
                if deadline.is_none() {
                    self.handle(Input::Retry);
                }
            }
        }
        self
    }
}

fn check(version: u32) -> Result<(), StoreError> {
    if version > Plan::VERSION {
        let message = "a newer version of zeitlich has worked on the run; upgrade this program";
        return Err(StoreError::new(StoreErrorKind::TooNew, message));
    }
    Ok(())
}
