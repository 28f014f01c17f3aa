//! What is sent to a run while it is open.

use serde::{Deserialize, Serialize};

use crate::types::message::Content;
use crate::types::{PendingItem, PendingKind};

/// One entry of a run's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InboxEntry {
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

impl Decision {
    /// Why an item of this kind does not take it, if it does not.
    pub(crate) fn misfit(&self, kind: PendingKind) -> Option<&'static str> {
        match (kind, self) {
            (PendingKind::Approval, Self::Approve | Self::Deny(_)) => None,
            (PendingKind::Approval, Self::Answer(_)) => Some("needs no answer; approve or deny it"),
            (PendingKind::Answer, Self::Answer(_) | Self::Deny(_)) => None,
            (PendingKind::Answer, Self::Approve) => Some("needs no approval; answer or deny it"),
        }
    }
}

impl InboxEntry {
    /// A thread takes one entry under each key, which makes a repeat harmless.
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

    /// The decision on an item that is past its deadline.
    pub(crate) fn overdue(item: &PendingItem) -> Self {
        let decision = match item.kind {
            PendingKind::Approval | PendingKind::Answer => {
                Decision::Deny("nobody answered in time".to_owned())
            }
        };
        Self::Decision { item: item.id.clone(), decision }
    }
}
