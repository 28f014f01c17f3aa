//! What Claude demands at Anthropic and at Bedrock alike.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::rules::*;

const BOUND: &str = "Invalid `signature` in `thinking` block. The block is bound to a different \
    conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \
    \"drop_block\".";

pub fn check_settings(model: &str, max_tokens: &Value, effort: &Value) -> Checked {
    let most = if model.contains("-4-5") { 64_000 } else { 128_000 };
    let fits = max_tokens.as_u64().is_none_or(|tokens| (1..=most).contains(&tokens));
    require(fits, format_args!("max_tokens: {max_tokens} > {most}, the most for {model}"))?;
    among(effort, "low medium high xhigh max")
}

pub fn check_thinking(model: &str, thinking: &Value) -> Checked {
    let known = if model.contains("-5-6") { "adaptive" } else { "adaptive enabled disabled" };
    among(&thinking["type"], known).and(among(&thinking["display"], "summarized omitted"))
}

/// A block of thinking is bound to all that came before it but thinking, and to the block before
/// it, if the request has one. So blocks may be left out from the start, but not in the middle, and
/// may not be put back.
pub struct Conversation<'a> {
    /// The model, the system prompt and the tools.
    pub head: Value,
    pub turns: &'a [Value],
    /// Where in a block its signature is.
    pub signature: &'static str,
}

impl Conversation<'_> {
    /// For the reply that comes next.
    pub fn sign(&self, token: &str) -> String {
        let signatures = self.signatures(self.turns.len());
        seal(&format!("{token}{}", link(signatures.last())), self.prefix(self.turns.len()))
    }

    pub fn check(&self, turn: usize, signature: &Value) -> Checked {
        let signatures = self.signatures(turn + 1);
        let previous = signatures.iter().take_while(|it| **it != signature).last();
        let is_linked =
            previous.is_none() || signature.as_str().is_some_and(|it| it.contains(&link(previous)));
        let holds = is_linked && check_seal(signature, self.prefix(turn)).is_ok();
        require(holds, format_args!("messages.{turn}.content.0: {BOUND}"))
    }

    fn signatures(&self, turns: usize) -> Vec<&Value> {
        let blocks = self.turns[..turns].iter().flat_map(|turn| each(&turn["content"]));
        blocks.filter_map(|block| block.pointer(self.signature)).collect()
    }

    fn prefix(&self, turns: usize) -> (&Value, Vec<(usize, &Value)>) {
        let turns = self.turns[..turns].iter().enumerate();
        let blocks =
            turns.flat_map(|(at, turn)| each(&turn["content"]).iter().map(move |it| (at, it)));
        (&self.head, blocks.filter(|(_, it)| it.pointer(self.signature).is_none()).collect())
    }
}

fn link(previous: Option<&&Value>) -> String {
    let mut hasher = DefaultHasher::new();
    previous.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
