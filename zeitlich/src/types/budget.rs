//! What a run may spend, and what it has spent.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::usage::nano_usd;
use super::{Day, Spending};

/// What a run and all its subagents may spend together.
///
/// It is checked before each model request, so the calls in flight may overshoot it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Budget {
    tokens: Option<u64>,
    time: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    nano_usd: Option<u64>,
}

impl Budget {
    /// No limit.
    pub const fn new() -> Self {
        Self { tokens: None, time: None, nano_usd: None }
    }

    /// Limits the input, cached and output tokens, with those that tools report.
    pub const fn tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Limits the time that steps take. Parallel ones add up, and waiting costs nothing.
    pub const fn time(self, time: Duration) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Limits the cost, in US dollars. A run whose model has no known price is then refused.
    pub const fn cost_usd(self, usd: f64) -> Self {
        Self { nano_usd: Some(nano_usd(usd)), ..self }
    }

    /// The same, with the lower of the two limits on cost.
    pub(crate) fn with_cost_of(self, other: Self) -> Self {
        Self { nano_usd: self.nano_usd.into_iter().chain(other.nano_usd).min(), ..self }
    }

    pub(crate) fn limits_cost(&self) -> bool {
        self.nano_usd.is_some()
    }

    pub(crate) fn is_spent_by(&self, spent: Spent) -> bool {
        self.tokens.is_some_and(|limit| spent.tokens >= limit)
            || self.nano_usd.is_some_and(|limit| spent.nano_usd >= limit)
            || self.time.is_some_and(|limit| Duration::from_millis(spent.millis) >= limit)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spent {
    pub(crate) tokens: u64,
    pub(crate) millis: u64,
    pub(crate) nano_usd: u64,
}

/// What all runs of one [namespace](crate::Runtime::namespace) may cost together.
///
/// Days and months are those of UTC. It is checked before each model request, as a [`Budget`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct TenantBudget {
    day: Option<u64>,
    month: Option<u64>,
}

impl TenantBudget {
    /// No limit.
    pub const fn new() -> Self {
        Self { day: None, month: None }
    }

    /// Limits the cost of a day, in US dollars.
    pub const fn usd_per_day(self, usd: f64) -> Self {
        Self { day: Some(nano_usd(usd)), ..self }
    }

    /// Limits the cost of a calendar month, in US dollars.
    pub const fn usd_per_month(self, usd: f64) -> Self {
        Self { month: Some(nano_usd(usd)), ..self }
    }

    /// The first day that counts against it. None if it has no limit.
    pub(crate) fn counts_from(&self, today: Day) -> Option<Day> {
        self.month.map(|_| today.first_of_month()).or(self.day.map(|_| today))
    }

    /// `spending` is that from [`counts_from`](Self::counts_from) on.
    pub(crate) fn is_spent_by(&self, spending: &[Spending], today: Day) -> bool {
        let since = |first: Day| {
            let counted = spending.iter().filter(|it| Day::of(it.day) >= first);
            counted.map(|it| it.usage.cost.nano_usd).fold(0, u64::saturating_add)
        };
        self.day.is_some_and(|limit| since(today) >= limit)
            || self.month.is_some_and(|limit| since(today.first_of_month()) >= limit)
    }
}
