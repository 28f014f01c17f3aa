//! Token counts, and what they cost.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::util::json::is_default;

/// Stores add whole numbers, which they do without error.
const NANOS_PER_USD: f64 = 1e9;

/// Tokens spent.
///
/// The three input counts do not overlap, whatever the service reports: their sum is the whole
/// input. `reasoning_tokens` is the part of `output_tokens` that was spent on thinking. Two usages
/// are equal if their tokens are.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was neither read from the prompt cache nor written to it.
    pub input_tokens: u64,
    /// Everything that the model produced.
    pub output_tokens: u64,
    /// Input that was written to the prompt cache.
    pub cache_write_tokens: u64,
    /// Input that was read from the prompt cache.
    pub cache_read_tokens: u64,
    /// The part of the output that was thinking, where the service tells.
    pub reasoning_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cost: Cost,
}

/// It is known only if it covers every token, so what was stored without one is not taken as free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cost {
    pub(crate) nano_usd: u64,
    /// The tokens that it is for.
    tokens: u64,
    /// The replies whose service reported no tokens.
    #[serde(skip_serializing_if = "is_default")]
    uncounted: u64,
}

pub(crate) const fn nano_usd(usd: f64) -> u64 {
    (usd * NANOS_PER_USD + 0.5) as u64
}

impl Usage {
    /// All input, cached or not, and all output.
    pub fn total_tokens(&self) -> u64 {
        let counts = [
            self.input_tokens,
            self.cache_write_tokens,
            self.cache_read_tokens,
            self.output_tokens,
        ];
        counts.into_iter().fold(0, u64::saturating_add)
    }

    /// Usage with no cached or reasoning tokens.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// What it cost, in US dollars. None if any part of it has no known price.
    pub fn cost_usd(&self) -> Option<f64> {
        let Cost { nano_usd, tokens, uncounted } = self.cost;
        (tokens == self.total_tokens() && uncounted == 0).then(|| nano_usd as f64 / NANOS_PER_USD)
    }

    /// The same tokens at this cost, for a tool that [reports](crate::tool::ToolOutput) what it spent.
    /// A cost that is negative or no number is unknown.
    #[must_use]
    pub fn with_cost_usd(self, usd: f64) -> Self {
        self.priced_at(Some(usd).filter(|usd| usd.is_finite() && *usd >= 0.0))
    }

    pub(crate) fn priced_at(self, usd: Option<f64>) -> Self {
        let tokens = self.total_tokens();
        let cost = match usd {
            Some(usd) => Cost { nano_usd: nano_usd(usd), tokens, uncounted: 0 },
            None => Cost { uncounted: (tokens == 0).into(), ..Cost::default() },
        };
        Self { cost, ..self }
    }

    /// What stores call its [`counts`](Self::counts).
    #[cfg(feature = "redis")]
    pub(crate) const COUNTS: [&str; 8] = [
        "input",
        "output",
        "cache_write",
        "cache_read",
        "reasoning",
        "nano_usd",
        "priced",
        "uncounted",
    ];

    /// All that it holds, as numbers that add up. The tokens come first.
    pub(crate) fn counts(&self) -> [u64; 8] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_write_tokens,
            self.cache_read_tokens,
            self.reasoning_tokens,
            self.cost.nano_usd,
            self.cost.tokens,
            self.cost.uncounted,
        ]
    }

    pub(crate) fn of_counts(counts: [u64; 8]) -> Self {
        let [
            input_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens,
            nano_usd,
            tokens,
            uncounted,
        ] = counts;
        let cost = Cost { nano_usd, tokens, uncounted };
        Self {
            input_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens,
            cost,
        }
    }

    /// Stores count in signed numbers, and a service may report anything.
    pub(crate) fn capped(self) -> Self {
        Self::of_counts(self.counts().map(|count| count.min(1 << 44)))
    }
}

impl PartialEq for Usage {
    fn eq(&self, other: &Self) -> bool {
        self.counts()[..5] == other.counts()[..5]
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        let (own, more) = (self.counts(), more.counts());
        *self = Self::of_counts(std::array::from_fn(|at| own[at].saturating_add(more[at])));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_has_a_cost_only_if_each_part_has_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut sum, mut cents) = (Usage::default(), Some(0));
            for _ in 0..random.u8(..5) {
                let price = Some(random.u32(..3)).filter(|_| random.u8(..6) > 0);
                let part = Usage::new(random.u64(..3), random.u64(..2));
                sum += part.priced_at(price.map(|cents| f64::from(cents) / 100.0));
                cents = cents.zip(price).map(|(sum, more)| sum + more);
            }
            let stored: Usage = serde_json::from_value(serde_json::json!(sum)).unwrap();
            assert_eq!(stored.cost_usd(), cents.map(|cents| f64::from(cents) / 100.0));
        }
    }

    #[test]
    fn tokens_that_were_stored_without_a_cost_are_not_free() {
        let stored: Usage = serde_json::from_str(r#"{"input_tokens": 5}"#).unwrap();
        assert_eq!(stored.cost_usd(), None);
    }
}
