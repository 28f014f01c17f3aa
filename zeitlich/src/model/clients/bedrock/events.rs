//! A reply's events, and how they add up.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::model::http::{Assembler, AttemptError, PART_SIZE, Progress};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Part, ToolCall};

/// At most one of the fields is there.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    message_start: Option<IgnoredAny>,
    #[serde(alias = "contentBlockStart")]
    content_block_delta: Option<Change>,
    message_stop: Option<Stop>,
    metadata: Option<Metadata>,
}

/// Only a call has a start. Any other block begins with its first delta.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    #[serde(default)]
    content_block_index: u64,
    #[serde(alias = "start", default)]
    delta: Delta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Delta {
    text: String,
    tool_use: Option<Call>,
    reasoning_content: Option<Reasoning>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Call {
    tool_use_id: String,
    name: String,
    input: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Reasoning {
    text: String,
    signature: String,
    redacted_content: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stop {
    stop_reason: String,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    usage: Counts,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Counts {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_write_input_tokens: u64,
}

#[derive(Default)]
struct Block {
    thinking: String,
    signature: String,
    redacted: Vec<u8>,
    text: String,
    call: Option<Call>,
}

impl Block {
    /// Returns the number of bytes in the delta.
    fn extend(&mut self, delta: Delta) -> Result<usize, AttemptError> {
        let Reasoning { text, signature, redacted_content } =
            delta.reasoning_content.unwrap_or_default();
        let mut size = delta.text.len() + text.len() + signature.len() + redacted_content.len();
        self.text.push_str(&delta.text);
        self.thinking.push_str(&text);
        self.signature.push_str(&signature);
        let decoded = STANDARD.decode_vec(redacted_content, &mut self.redacted);
        decoded.map_err(|why| AttemptError::Garbled(why.to_string()))?;
        if let Some(more) = delta.tool_use {
            size += more.tool_use_id.len() + more.name.len() + more.input.len();
            match &mut self.call {
                Some(call) => call.input.push_str(&more.input),
                None if more.name.is_empty() => {
                    return Err(AttemptError::Garbled("a call has no start".to_owned()));
                }
                unopened => *unopened = Some(more),
            }
        }
        Ok(size)
    }

    fn into_parts(self) -> impl Iterator<Item = Part> {
        let Self { thinking, signature, redacted, text, call } = self;
        let reasoning = if !redacted.is_empty() {
            Some(json!({ "redactedContent": STANDARD.encode(redacted) }))
        } else if !signature.is_empty() {
            Some(json!({ "reasoningText": { "text": thinking, "signature": signature } }))
        } else {
            (!thinking.is_empty()).then(|| json!({ "reasoningText": { "text": thinking } }))
        };
        let parts = [
            reasoning.map(|it| Part::Native(json!({ "reasoningContent": it }))),
            (!text.is_empty()).then_some(Part::Text(text)),
            call.map(|it| Part::Call(ToolCall::new(it.tool_use_id, it.name, &it.input))),
        ];
        parts.into_iter().flatten()
    }
}

#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<Block>,
    /// Where the newest block of each index is.
    positions: BTreeMap<u64, usize>,
    stop_reason: Option<String>,
    usage: Option<Counts>,
}

impl Events {
    fn change(
        &mut self,
        Change { content_block_index, delta }: Change,
    ) -> Result<usize, AttemptError> {
        let starts = delta.tool_use.as_ref().is_some_and(|call| !call.name.is_empty());
        let known = self.positions.get(&content_block_index).filter(|_| !starts);
        if let Some(block) = known.and_then(|&at| self.blocks.get_mut(at)) {
            return block.extend(delta);
        }
        let mut block = Block::default();
        let size = block.extend(delta)?;
        self.positions.insert(content_block_index, self.blocks.len());
        self.blocks.push(block);
        Ok(PART_SIZE + size)
    }
}

impl Assembler for Events {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        let event: Event = serde_json::from_str(data)?;
        if event.message_start.is_some() && !self.blocks.is_empty() {
            return Err(AttemptError::Cut);
        }
        if let Some(change) = event.content_block_delta {
            request.stream_text(&change.delta.text);
            return self.change(change).map(Progress::Grew);
        }
        self.stop_reason = event.message_stop.map(|it| it.stop_reason).or(self.stop_reason.take());
        self.usage = event.metadata.map(|it| it.usage).or(self.usage.take());
        let is_whole = self.stop_reason.is_some() && self.usage.is_some();
        Ok(if is_whole { Progress::Closed } else { Progress::Grew(0) })
    }

    fn finish(self) -> Result<Reply, AttemptError> {
        let (reason, counts) = self.stop_reason.zip(self.usage).ok_or(AttemptError::Cut)?;
        let only_thought =
            self.blocks.iter().all(|block| block.text.is_empty() && block.call.is_none());
        let stop = match reason.as_str() {
            "model_context_window_exceeded" if only_thought => {
                return Err(AttemptError::ContextFull);
            }
            "max_tokens" | "model_context_window_exceeded" => StopReason::TokenLimit,
            "guardrail_intervened" | "content_filtered" | "refusal" => StopReason::Refused,
            "malformed_model_output" | "malformed_tool_use" => {
                return Err(AttemptError::Abandoned(reason));
            }
            _ => StopReason::Finished,
        };
        let usage = Usage {
            cache_read_tokens: counts.cache_read_input_tokens,
            cache_write_tokens: counts.cache_write_input_tokens,
            ..Usage::new(counts.input_tokens, counts.output_tokens)
        };
        Ok(Reply::new(self.blocks.into_iter().flat_map(Block::into_parts).collect(), stop, usage))
    }
}
