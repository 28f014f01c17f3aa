//! How a thread was changed on its way to a service that had refused it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::util::json::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Repairs {
    /// Only the thinking of replies with this number goes back. What was once left out must stay
    /// out, or Claude refuses the thinking that came after it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) series: u32,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) applied: BTreeSet<Repair>,
    /// The marks of the pictures and documents that a note replaces.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) left_out: BTreeSet<u32>,
}

impl Repairs {
    pub(crate) const fn none() -> Self {
        Self { series: 0, applied: BTreeSet::new(), left_out: BTreeSet::new() }
    }
}

/// A change that holds for all of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Repair {
    /// The output's schema is only in the system prompt.
    NoOutputSchema,
    /// The text of the model's thinking is not asked for.
    NoThinkingText,
    NoCaching,
    NoStreamOptions,
    /// Earlier web searches and their citations do not go back.
    NoSearches,
    OnlyMaxTokens,
    OnlyMaxCompletionTokens,
    /// A reply with calls and no reasoning gets blank reasoning.
    BlankReasoning,
    /// Only a reply follows a prompt or the results of a turn.
    AlternatingRoles,
    /// Each call's id is nine letters and digits.
    ShortIds,
    /// The system prompt opens the first prompt.
    NoSystemRole,
    /// One that only a newer version of the library knows.
    #[serde(other)]
    Other,
}
