//! Telling a session of a newer library from a damaged one.

use serde::Deserialize;

use super::{Plan, Session};
use crate::types::{StoreError, StoreErrorKind};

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
    pub(crate) fn parse(json: &str) -> Result<serde_json::Result<Self>, StoreError> {
        let session = serde_json::from_str(json);
        if session.is_err()
            && let Ok(Versioned { plan }) = serde_json::from_str(json)
        {
            check(plan.version)?;
        }
        Ok(session)
    }

    /// Refuses a session of a newer library, whose fields this one would drop.
    pub(crate) fn check_version(&self) -> Result<(), StoreError> {
        check(self.plan.version)
    }
}

fn check(version: u32) -> Result<(), StoreError> {
    if version > Plan::VERSION {
        let message = "a newer version of zeitlich started the run; upgrade this program";
        return Err(StoreError::new(StoreErrorKind::TooNew, message));
    }
    Ok(())
}
