//! A reply's chunks, and how they add up.

use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{Calls, Fragment};
use crate::Usage;
use crate::message::Part;
use crate::model::wire::{Assembler, Complaint, Failure, Progress};
use crate::model::{Reply, Request, StopReason};

// Compatible servers send `null` for anything, hence all the options.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    content: Option<String>,
    refusal: Option<String>,
    /// Not OpenAI's. Servers that send it may need it back with the calls.
    reasoning_content: Option<String>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let prompt = counts.prompt_tokens.unwrap_or(0);
        let input = counts.prompt_tokens_details.unwrap_or_default();
        let cache_read_tokens = input.cached_tokens.unwrap_or(0).min(prompt);
        let uncached = prompt - cache_read_tokens;
        let cache_write_tokens = input.cache_write_tokens.unwrap_or(0).min(uncached);
        // Some servers count reasoning in the total alone.
        let beyond_prompt = counts.total_tokens.unwrap_or(0).saturating_sub(prompt);
        let output_tokens = counts.completion_tokens.unwrap_or(0).max(beyond_prompt);
        let output = counts.completion_tokens_details.unwrap_or_default();
        Self {
            input_tokens: uncached - cache_write_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens: output.reasoning_tokens.unwrap_or(0).min(output_tokens),
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    reasoning: String,
    text: String,
    calls: Calls,
    refused: bool,
    finish_reason: Option<String>,
    usage: Usage,
}

impl Events {
    /// Returns the number of bytes that the delta adds.
    fn extend(&mut self, delta: Delta<'_>, request: &Request<'_>) -> Result<usize, Failure> {
        let [reasoning, text, refusal] =
            [delta.reasoning_content, delta.content, delta.refusal].map(Option::unwrap_or_default);
        self.reasoning.push_str(&reasoning);
        self.refused |= !refusal.is_empty();
        for text in [&text, &refusal] {
            request.stream_text(text);
            self.text.push_str(text);
        }
        let mut size = reasoning.len() + text.len() + refusal.len();
        for fragment in delta.tool_calls.into_iter().flatten() {
            size += self.calls.add(fragment)?;
        }
        Ok(size)
    }
}

impl Assembler for Events {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, Failure> {
        if data.starts_with("[DONE]") {
            return Ok(Progress::Closed);
        }
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        if let Some(error) = &chunk.error {
            return Err(Failure::Reported(Complaint::new(error)));
        }
        if let Some(counts) = chunk.usage {
            self.usage = counts.into();
        }
        let mut choices = chunk.choices.into_iter().flatten();
        let Some(choice) = choices.find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(Progress::Grew(0));
        };
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        self.extend(choice.delta.unwrap_or_default(), request).map(Progress::Grew)
    }

    fn finish(self) -> Result<Reply, Failure> {
        let reason = self.finish_reason.ok_or(Failure::Cut)?;
        let stop = match reason.as_str() {
            "error" | "abort" => return Err(Failure::Abandoned(reason)),
            _ if self.refused => StopReason::Refused,
            "content_filter" => StopReason::Refused,
            "length" => StopReason::TokenLimit,
            _ => StopReason::Finished,
        };
        let mut parts = Vec::new();
        if !self.reasoning.is_empty() {
            parts.push(Part::Native(json!({ "reasoning_content": self.reasoning })));
        }
        if !self.text.is_empty() {
            parts.push(Part::Text(self.text));
        }
        parts.extend(self.calls.finish().map(Part::Call));
        Ok(Reply::new(parts, stop, self.usage))
    }
}
