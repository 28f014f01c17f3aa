//! A reply's events, and how they add up.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::model::http::{Assembler, AttemptError, Ending, PART_SIZE, Progress};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Citation, Part, ToolCall};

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
    citation: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Call {
    tool_use_id: String,
    name: String,
    input: String,
    /// `server_tool_use` for a call that the service has run.
    r#type: String,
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
    #[serde(default)]
    trace: Value,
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
    /// With spans within `text`.
    citations: Vec<Citation>,
}

impl Block {
    /// Returns the number of bytes in the delta.
    fn extend(&mut self, delta: Delta) -> Result<usize, AttemptError> {
        let Reasoning { text, signature, redacted_content } =
            delta.reasoning_content.unwrap_or_default();
        let mut size = delta.text.len() + text.len() + signature.len() + redacted_content.len();
        self.text.push_str(&delta.text);
        // A citation follows the text that it belongs to.
        if let Some(citation) = &delta.citation
            && let Some(url) = citation["location"]["web"]["url"].as_str()
        {
            let title = citation["title"].as_str().unwrap_or_default();
            let since = self.citations.last().map_or(0, |it| it.span.end);
            size += PART_SIZE + url.len() + title.len();
            self.citations.push(Citation::new(url, title, since..self.text.len()));
        }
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
        let Self { thinking, signature, redacted, text, call, .. } = self;
        let call = call.filter(|call| call.r#type != "server_tool_use");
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
    metadata: Option<Metadata>,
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
            if let Some(reasoning) = &change.delta.reasoning_content {
                request.stream_thinking(&reasoning.text);
            }
            return self.change(change).map(Progress::Grew);
        }
        self.stop_reason = event.message_stop.map(|it| it.stop_reason).or(self.stop_reason.take());
        self.metadata = event.metadata.or(self.metadata.take());
        let is_whole = self.stop_reason.is_some() && self.metadata.is_some();
        Ok(if is_whole { Progress::Closed } else { Progress::Grew(0) })
    }

    fn finish(self) -> Result<Reply, AttemptError> {
        let (reason, Metadata { usage: counts, trace }) =
            self.stop_reason.zip(self.metadata).ok_or(AttemptError::Cut)?;
        let ending = match reason.as_str() {
            "end_turn" | "tool_use" | "stop_sequence" => Ending::Finished,
            "max_tokens" => Ending::TokenLimit,
            "model_context_window_exceeded" => Ending::ContextFull,
            "guardrail_intervened" | "content_filtered" | "refusal" => Ending::Refused(reason),
            _ => Ending::Abandoned(reason),
        };
        let usage = Usage {
            cache_read_tokens: counts.cache_read_input_tokens,
            cache_write_tokens: counts.cache_write_input_tokens,
            ..Usage::new(counts.input_tokens, counts.output_tokens)
        };
        let mut reply = Reply::new(Vec::new(), StopReason::Finished, usage);
        reply.served_model = trace["promptRouter"]["invokedModelId"].as_str().map(str::to_owned);
        let mut length = 0;
        for mut block in self.blocks {
            for mut citation in block.citations.drain(..) {
                citation.span = length + citation.span.start..length + citation.span.end;
                reply.citations.push(citation);
            }
            length += block.text.len();
            reply.parts.extend(block.into_parts());
        }
        reply.exchange.reread = !reply.citations.is_empty();
        ending.of(reply)
    }
}
