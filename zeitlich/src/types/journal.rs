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

/// What an entry of a journal tells of. A `position` is one in the thread of the entry's run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "type")]
#[non_exhaustive]
pub enum Fact {
    /// A prompt, a message or a note was added to the thread.
    #[non_exhaustive]
    User {
        /// Where it is.
        position: u32,
    },
    /// The model replied.
    #[non_exhaustive]
    Reply {
        /// Where the reply is. One that said nothing is not stored, and has no position.
        position: Option<u32>,
        /// Its number among the run's replies, from 1.
        turn: u32,
        /// Its tokens.
        usage: Usage,
    },
    /// A workflow began steps, which are the calls of this message, or returned its output.
    #[non_exhaustive]
    Steps {
        /// Where the message is.
        position: u32,
    },
    /// A call got its result.
    #[non_exhaustive]
    #[serde(rename = "result")]
    CallResult {
        /// Where the result is.
        position: u32,
    },
    /// The model reads a summary of the earlier messages from now on.
    #[non_exhaustive]
    Compacted {
        /// The summary's tokens.
        usage: Usage,
    },
    /// Messages were dropped.
    #[non_exhaustive]
    Rewound {
        /// The first of them. All later ones went too.
        position: u32,
    },
    /// A subagent began, or went on after a wait.
    #[non_exhaustive]
    #[serde(rename = "subagent")]
    SubagentCall {
        /// Where its result will be. In a workflow, where its call is.
        position: u32,
        /// In a workflow, the name of its step, which is the id of its call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        step: Option<String>,
        /// Its run.
        child_run_id: RunId,
        /// Its name.
        agent: String,
    },
    /// A call began to wait for a person, a signal or a time.
    Pending,
    /// A message was sent to the run, and waits for its turn.
    MessageWaits,
    /// Something happened to a sandbox.
    #[non_exhaustive]
    Sandbox {
        /// The id of its provider.
        provider: String,
        /// The sandbox.
        sandbox_id: SandboxId,
        /// What happened.
        change: Change,
    },
    /// The run has ended, has stalled or waits for input.
    #[non_exhaustive]
    Stopped {
        /// Which of these.
        exit: Exit,
    },
    /// A newer version of the library wrote it.
    #[serde(other)]
    Unknown,
}

/// What happened to a sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// It was made for the run.
    Created,
    /// The run took it over from an earlier one.
    Continued,
    /// The run works in it, and somebody else answers for it.
    Shared,
    /// It was made as a copy of another.
    Forked,
    /// It was made from a snapshot.
    Restored,
    /// A snapshot of it was taken.
    Snapshotted,
    /// A checkpoint of it was taken.
    Checkpointed,
    /// A snapshot of it was deleted.
    SnapshotDeleted,
    /// It was paused.
    Paused,
    /// It was resumed after a pause.
    Resumed,
    /// It no longer exists at its provider.
    Lost,
    /// It was destroyed.
    Destroyed,
    /// It outlives the run, which does not remove it.
    Left,
    /// A newer version of the library wrote it.
    #[serde(other)]
    Unknown,
}

impl Fact {
    /// The position of the message that it tells of.
    pub fn message(&self) -> Option<u32> {
        match *self {
            Self::User { position } | Self::Steps { position } | Self::CallResult { position } => {
                Some(position)
            }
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
