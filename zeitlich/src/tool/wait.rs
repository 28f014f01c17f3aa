//! A call that stops halfway for a person, and goes on later in any process.

use crate::types::PendingKind;
use crate::types::Verdict;

/// What a call waits for. The fields become those of its [`PendingItem`](crate::types::PendingItem).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wait {
    pub(crate) kind: PendingKind,
    pub(crate) reason: Option<String>,
    pub(crate) url: Option<String>,
    pub(crate) form: Option<String>,
    pub(crate) progress: Option<String>,
}

impl Wait {
    pub(crate) fn new(kind: PendingKind, reason: Option<String>) -> Self {
        Self { kind, reason, url: None, form: None, progress: None }
    }
}

/// How the last [`Wait`] of a call ended.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "mcp"), allow(dead_code))]
pub(crate) struct Resumed {
    pub(crate) kind: PendingKind,
    pub(crate) progress: String,
    pub(crate) decision: Verdict,
    /// Whether the call needed an approval, as a repeat of it would.
    pub(crate) was_approved: bool,
}
