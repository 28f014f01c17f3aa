use serde::{Deserialize, Serialize};

use super::{SandboxId, SandboxSnapshot};

/// A request for a sandbox or a snapshot, under whose key a provider may have made one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenRequest {
    /// The key that the provider was given.
    pub key: String,
    pub(crate) asks: Asks,
    /// Whether an answer was lost. Otherwise it is stored only in case a late process sends it
    /// again or a refusal hid an effect, and no list shows it.
    pub(crate) is_listed: bool,
    /// The kept id of what the run got for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<String>,
    /// What the provider needs, beside the key, to find what it made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) clue: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Asks {
    Create,
    Fork(SandboxId),
    Restore(Box<SandboxSnapshot>),
    Snapshot(SandboxId),
}

impl OpenRequest {
    /// One that has no answer.
    pub(crate) fn new(key: String, asks: Asks) -> Self {
        Self { key, asks, is_listed: true, answer: None, clue: None }
    }
}
