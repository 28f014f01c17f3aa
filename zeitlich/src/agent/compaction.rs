//! The setting that keeps a long thread within its model's context.

/// When older messages are summarised for the model. The stored thread stays whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Compaction {
    pub(crate) threshold: Option<u64>,
    pub(crate) keep: usize,
}

impl Compaction {
    /// What every agent has: only when the model's context is nearly full, or overflows.
    pub(crate) const WHEN_FULL: Self = Self { threshold: None, keep: 10 };

    /// Once the messages of a request would pass about this many tokens, at four bytes each.
    pub const fn past_tokens(tokens: u64) -> Self {
        Self { threshold: Some(tokens), ..Self::WHEN_FULL }
    }

    /// Sets how many of the newest messages stay as they are: 10 by default, and more where a
    /// result would lose its call.
    pub const fn keep(self, messages: usize) -> Self {
        Self { keep: if messages == 0 { 1 } else { messages }, ..self }
    }
}
