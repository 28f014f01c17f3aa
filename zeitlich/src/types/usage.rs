//! Token counts.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Tokens spent.
///
/// The three input counts do not overlap, whatever the service reports: their sum is the whole
/// input. `reasoning_tokens` is the part of `output_tokens` that was spent on thinking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        let add = |sum: &mut u64, more| *sum = sum.saturating_add(more);
        add(&mut self.input_tokens, more.input_tokens);
        add(&mut self.output_tokens, more.output_tokens);
        add(&mut self.cache_write_tokens, more.cache_write_tokens);
        add(&mut self.cache_read_tokens, more.cache_read_tokens);
        add(&mut self.reasoning_tokens, more.reasoning_tokens);
    }
}
