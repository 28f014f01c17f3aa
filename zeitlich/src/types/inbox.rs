//! What is sent to a run while it is open.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::types::message::Content;
use crate::types::{PendingItem, PendingKind, form};

/// One entry of a run's inbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum InboxEntry {
    Message { id: String, content: Vec<Content> },
    Decision { item: String, decision: Decision },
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    Approve,
    Deny(String),
    Answer(String),
    /// The deadline of a sleep or of a signal has come.
    TimeUp,
}

impl Decision {
    /// Why this item does not take it, if it does not.
    pub(crate) fn misfit(&self, item: &PendingItem) -> Option<String> {
        use PendingKind::{Answer, Approval, Form, Outcome, SignIn, Signal, Sleep, Visit};

        let why = match (item.kind, self) {
            (Sleep, _) => "takes no decision; it ends by itself, or when the run is cancelled",
            (Outcome, _) | (_, Self::Deny(_) | Self::TimeUp) => return None,
            (Signal, _) => "waits for a signal; send that, or deny it",
            (Approval | SignIn | Visit, Self::Approve) | (Answer, Self::Answer(_)) => return None,
            (Form, Self::Answer(text)) => return form::misfit(item.form.as_deref()?, text),
            (Approval | SignIn | Visit, Self::Answer(_)) => "needs no answer; approve or deny it",
            (Answer | Form, Self::Approve) => "needs no approval; answer or deny it",
        };
        Some(why.to_owned())
    }

    /// What a model is told of a denial.
    pub(crate) fn denial(reason: &str) -> String {
        match reason.trim() {
            "" => "the call was denied".to_owned(),
            reason => format!("the call was denied: {reason}"),
        }
    }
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
        let decision = match item.kind {
            PendingKind::Approval
            | PendingKind::Answer
            | PendingKind::SignIn
            | PendingKind::Visit
            | PendingKind::Form
            | PendingKind::Outcome => Decision::Deny("nobody answered in time".to_owned()),
            PendingKind::Signal | PendingKind::Sleep => Decision::TimeUp,
        };
        Self::Decision { item: item.id.clone(), decision }
    }
}
