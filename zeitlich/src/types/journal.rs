//! The numbered record of what happened in a root run and below it. This is a stored format.
//!
//! Entries are committed with the steps that they tell of. They hold positions in threads and no
//! text of a message, so they are small, and deleting a thread leaves nothing of it here.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::{Exit, RunId, SandboxId, Usage};

/// A journal's entries are numbered from 1, without gaps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// None for the root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<RunId>,
    /// In milliseconds since 1970.
    pub(crate) at: i64,
    /// How long the step's last attempt took, in milliseconds.
    pub(crate) took: i64,
    pub(crate) fact: Fact,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "type")]
pub(crate) enum Fact {
    User {
        position: u32,
    },
    /// A reply that said nothing is not stored, and has no position.
    Reply {
        position: Option<u32>,
        turn: u32,
        usage: Usage,
    },
    Result {
        position: u32,
    },
    Compacted {
        usage: Usage,
    },
    /// The messages from this position on were dropped.
    Rewound {
        position: u32,
    },
    /// A child began or went on. Its result goes to this position.
    Subagent {
        position: u32,
        child_run_id: RunId,
        agent: String,
    },
    /// A call began to wait for a person.
    Pending,
    Sandbox {
        provider: String,
        sandbox_id: SandboxId,
        change: Change,
    },
    Stopped {
        exit: Exit,
    },
    /// A newer worker wrote it.
    #[serde(other)]
    Unknown,
}

/// What happened to a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Created,
    /// The run took it over from an earlier one.
    Continued,
    /// The run works in it, and somebody else answers for it.
    Shared,
    Forked,
    Restored,
    Snapshotted,
    Checkpointed,
    SnapshotDeleted,
    Paused,
    Resumed,
    Lost,
    Destroyed,
    /// It outlives the run, which does not remove it.
    Left,
    #[serde(other)]
    Unknown,
}

impl Fact {
    /// Where the message that it tells of is.
    #[cfg(feature = "server")]
    pub(crate) fn message(&self) -> Option<u32> {
        match *self {
            Self::User { position } | Self::Result { position } => Some(position),
            Self::Reply { position, .. } => position,
            _ => None,
        }
    }
}

/// The turn of each reply that a run has left in its thread, by position. `child` is none for the root.
///
/// Counting the thread's replies would not do, since rejected and empty ones are turns too.
pub(crate) fn turns(entries: &[Entry], child: Option<&RunId>) -> BTreeMap<u32, u32> {
    let mut turns = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.run.as_ref() == child) {
        match entry.fact {
            Fact::Reply { position: Some(at), turn, .. } => drop(turns.insert(at, turn)),
            Fact::Rewound { position } => drop(turns.split_off(&position)),
            _ => {}
        }
    }
    turns
}
