//! The settings that keep a long run within its means.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What a run and all its subagents may spend together.
///
/// It is checked before each model request, so the calls in flight may overshoot it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Budget {
    tokens: Option<u64>,
    time: Option<Duration>,
}

impl Budget {
    /// No limit.
    pub const fn new() -> Self {
        Self { tokens: None, time: None }
    }

    /// Limits the input, cached and output tokens, with those that tools report.
    pub const fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Limits the time that steps take. Parallel ones add up, and waiting costs nothing.
    pub const fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    pub(crate) fn is_spent_by(&self, spent: Spent) -> bool {
        self.tokens.is_some_and(|limit| spent.tokens >= limit)
            || self.time.is_some_and(|limit| Duration::from_millis(spent.millis) >= limit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spent {
    pub(crate) tokens: u64,
    pub(crate) millis: u64,
}

/// When older messages are summarised for the model. The stored thread stays whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Compaction {
    pub(crate) threshold: Option<u64>,
    pub(crate) keep: usize,
}

impl Compaction {
    /// What every agent has: only when the model says that the thread no longer fits.
    pub(crate) const ON_OVERFLOW: Self = Self { threshold: None, keep: 10 };

    /// Once the messages of a request would pass about this many tokens, at four bytes each.
    pub const fn past_tokens(tokens: u64) -> Self {
        Self { threshold: Some(tokens), ..Self::ON_OVERFLOW }
    }

    /// Sets how many of the newest messages stay as they are: 10 by default, and more where a
    /// result would lose its call.
    pub const fn keep(self, messages: usize) -> Self {
        Self { keep: if messages == 0 { 1 } else { messages }, ..self }
    }
}
