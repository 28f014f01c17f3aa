//! What is sent to a run while it is open.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::types::message::Content;
use crate::types::{DecisionDetails, PendingItem, PendingKind, Verdict};

/// One entry of a run's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InboxEntry {
    Message {
        id: String,
        content: Vec<Content>,
    },
    Decision {
        item: String,
        #[serde(rename = "decision")]
        verdict: Verdict,
        #[serde(default)]
        details: Box<DecisionDetails>,
    },
    Signal(Signal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signal {
    pub(crate) name: String,
    /// JSON, with its keys in order.
    pub(crate) value: String,
    /// The steps that lead from the root to the run that it is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) path: Vec<u64>,
}

impl InboxEntry {
    /// A thread takes one entry under each key, which makes a repeat harmless.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Message { id, .. } => Self::message_key(id),
            Self::Decision { item, .. } => Self::decision_key(item),
            Self::Signal(Signal { name, value, path }) => {
                let digest = Sha256::digest(json!([name, value, path]).to_string());
                format!("signal:{}", STANDARD_NO_PAD.encode(digest))
            }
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
        let verdict = match item.kind {
            PendingKind::Approval
            | PendingKind::Answer
            | PendingKind::SignIn
            | PendingKind::Visit
            | PendingKind::Form
            | PendingKind::Outcome => Verdict::Deny("nobody answered in time".to_owned()),
            PendingKind::Signal | PendingKind::Sleep => Verdict::TimeUp,
        };
        let details = DecisionDetails::default().on(item, item.deadline);
        Self::Decision { item: item.id.clone(), verdict, details }
    }
}
