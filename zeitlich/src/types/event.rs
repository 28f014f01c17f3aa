//! What a run tells those who follow it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::types::message::{Citation, Content, ToolCall, ToolResult};
use crate::types::{Exit, RunId, Usage};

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
    /// Reads a batch from another process, which may be newer and send kinds that this one lacks.
    #[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
    pub(crate) fn known(batch: &[Box<RawValue>]) -> Vec<Self> {
        batch.iter().filter_map(|event| serde_json::from_str(event.get()).ok()).collect()
    }

    /// For sending on to another process.
    #[cfg_attr(not(any(feature = "sqlite", feature = "temporal")), allow(dead_code))]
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
    /// The next piece of what the service shows of the model's thinking.
    Thinking(String),
    /// An attempt at a reply failed. Drop the text and the thinking since the last
    /// [`Replied`](Self::Replied).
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
        /// Whether it stopped at the token limit, so that the next text joins this one's.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        continued: bool,
        /// The web pages that its text rests on.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        citations: Vec<Citation>,
    },
    /// A tool or a subagent is about to be called.
    #[non_exhaustive]
    ToolStarted {
        /// The call.
        call: ToolCall,
    },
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
    #[non_exhaustive]
    Rewound {},
    /// From now on the model reads a summary in place of the thread's first messages.
    #[non_exhaustive]
    Compacted {
        /// How many.
        messages: usize,
    },
    /// The reader is so far behind that events of this run or of other subagents were dropped.
    ///
    /// Text and progress go first, and then the oldest events. The followed run's end never does.
    #[non_exhaustive]
    Missed {
        /// How many, with pieces of text that were joined as one.
        events: usize,
    },
    /// The run has ended, has stalled or waits for input.
    Ended(Exit),
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::to_raw_value;

    use super::*;
    use crate::types::FailureKind;

    #[test]
    fn what_a_newer_process_sends_is_read_as_far_as_it_is_known() {
        let ended = json!({"ended": {"failed": {"kind": "novel", "message": "why"}}});
        let batch = [json!({"novel": {}}), ended].map(|kind| {
            to_raw_value(&json!({"run_id": "r", "agent": "A", "depth": 0, "kind": kind})).unwrap()
        });
        let known = Event::known(&batch);
        let [Event { kind: EventKind::Ended(Exit::Failed(failure)), .. }] = &known[..] else {
            panic!("{known:?}")
        };
        assert_eq!((failure.kind(), failure.to_string()), (FailureKind::Other, "why".to_owned()));
    }
}
