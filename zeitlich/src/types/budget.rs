//! What a run may spend, and what it has spent.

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
