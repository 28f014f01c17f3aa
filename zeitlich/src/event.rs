//! What a run tells those who follow it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::message::{Content, ToolCall, ToolResult};
use crate::{Exit, RunId, Usage};

/// Something that happened in a run, or in a subagent below it.
///
/// Events are for showing progress. They are sent as things happen, before these are stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The run in which it happened.
    pub run_id: RunId,
    /// That run's agent or subagent.
    pub agent: String,
    /// How many runs are above that one; 0 for the run that is followed.
    pub depth: u32,
    /// What happened.
    pub kind: EventKind,
}

impl Event {
    /// For sending on to another process.
    pub(crate) fn without_media(mut self) -> Self {
        if let EventKind::ToolEnded { result, .. } = &mut self.kind {
            result.content.retain(|it| matches!(it, Content::Text(_)));
        }
        self
    }
}

/// The kinds of [`Event`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// The next piece of a reply's text.
    Text(String),
    /// An attempt at a reply failed. Drop the text since the last [`Replied`](Self::Replied).
    DiscardText,
    /// A model, a tool or a provider failed, and will be tried again.
    #[non_exhaustive]
    Retrying {
        /// The error.
        cause: String,
        /// How long until the next attempt.
        wait: Duration,
    },
    /// A reply is whole.
    #[non_exhaustive]
    Replied {
        /// The turn, counted from 1.
        turn: u32,
        /// What the reply cost.
        usage: Usage,
    },
    /// A tool or a subagent is about to be called.
    ToolStarted(ToolCall),
    /// A tool reported its progress.
    #[non_exhaustive]
    ToolProgress {
        /// The call's id.
        call_id: String,
        /// What the tool said.
        message: String,
    },
    /// A call has its result. One that could not be run has this event alone.
    #[non_exhaustive]
    ToolEnded {
        /// The call.
        call: ToolCall,
        /// Its result.
        result: ToolResult,
    },
    /// A tool rejected the turn. Drop its reply and its results.
    Rewound,
    /// From now on the model reads a summary in place of the thread's first messages.
    #[non_exhaustive]
    Compacted {
        /// How many.
        messages: usize,
    },
    /// The run has ended, has stalled or waits for input.
    Ended(Exit),
}
