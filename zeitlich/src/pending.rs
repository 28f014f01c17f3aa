//! What a run waits for from a person, and what is sent to a run while it is open.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::RunId;
use crate::message::Content;

/// A call that waits for a person or for the application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingItem {
    /// What to answer it by, on the root run.
    pub id: String,
    /// What it waits for.
    pub kind: PendingKind,
    /// The run that made the call, which may be a subagent's.
    pub run_id: RunId,
    /// That run's agent or subagent.
    pub agent: String,
    /// The tool or subagent that is called.
    pub tool: String,
    /// The arguments, as JSON. An approval is for exactly these.
    pub arguments: String,
    /// Why a hook asks for approval.
    pub reason: Option<String>,
    /// When it is denied for lack of an answer.
    pub deadline: Option<SystemTime>,
}

/// The kinds of [`PendingItem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PendingKind {
    /// The call runs once it is [approved](crate::Runtime::approve).
    Approval,
    /// The [answer](crate::Runtime::answer) is the call's result, as for `AskUserQuestion`.
    Answer,
}

/// One entry of a run's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Letter {
    Message { id: String, content: Vec<Content> },
    Decision { item: String, decision: Decision },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Approve,
    Deny(String),
    Answer(String),
}

impl Letter {
    /// A thread takes one letter under each key, which makes a repeat harmless.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Message { id, .. } => Self::message_key(id),
            Self::Decision { item, .. } => Self::decision_key(item),
        }
    }

    pub(crate) fn message_key(id: &str) -> String {
        format!("message:{id}")
    }

    pub(crate) fn decision_key(item: &str) -> String {
        format!("decision:{item}")
    }

    /// The denial of an item that is past its deadline.
    pub(crate) fn if_overdue(item: &PendingItem) -> Option<Self> {
        let decision = Decision::Deny("nobody answered in time".to_owned());
        let overdue = item.deadline.is_some_and(|deadline| deadline <= SystemTime::now());
        overdue.then(|| Self::Decision { item: item.id.clone(), decision })
    }
}
