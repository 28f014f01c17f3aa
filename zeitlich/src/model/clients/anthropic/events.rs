//! A reply's events, and how they add up.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::http::{Assembler, AttemptError, Ending, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Citation, Part, ToolCall};

/// The fields of every kind of event. A tagged enum would have serde buffer each one first.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: Kind,
    #[serde(default)]
    index: u64,
    message: Option<Opening>,
    #[serde(borrow)]
    content_block: Option<&'a RawValue>,
    #[serde(default)]
    delta: Delta,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    MessageDelta,
    MessageStop,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Opening {
    id: Option<String>,
    model: Option<String>,
    usage: Option<Counts>,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Option<String>,
    partial_json: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    citation: Option<Value>,
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
}

#[derive(Deserialize)]
struct StopDetails {
    category: Option<String>,
    explanation: Option<String>,
}

/// Running totals, of which an event may give any.
#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

impl Counts {
    fn update(self, usage: &mut Usage) {
        let set = |total: &mut u64, count: Option<u64>| *total = count.unwrap_or(*total);
        set(&mut usage.input_tokens, self.input_tokens);
        set(&mut usage.output_tokens, self.output_tokens);
        set(&mut usage.cache_write_tokens, self.cache_creation_input_tokens);
        set(&mut usage.cache_read_tokens, self.cache_read_input_tokens);
        set(
            &mut usage.reasoning_tokens,
            self.output_tokens_details.and_then(|it| it.thinking_tokens),
        );
    }
}

#[derive(Deserialize)]
struct BlockStart<'a> {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
}

enum Block {
    /// With its citations.
    Text(String, Vec<Value>),
    /// `input` is what the block opened with, which counts if no `json` follows.
    Call { id: String, name: String, input: String, json: String },
    /// Thinking, or anything else that only the service understands.
    Native { fields: Map<String, Value>, json: String },
}

impl Block {
    fn open(start: &RawValue, request: &Request<'_>) -> Result<Self, AttemptError> {
        let BlockStart { kind, text, id, name, input } = serde_json::from_str(start.get())?;
        Ok(match kind.as_str() {
            "text" => {
                let text = text.unwrap_or_default();
                request.stream_text(&text);
                Self::Text(text, Vec::new())
            }
            "tool_use" => Self::Call {
                id: id.unwrap_or_default(),
                name: name.unwrap_or_default(),
                input: input.map(RawValue::get).unwrap_or_default().to_owned(),
                json: String::new(),
            },
            _ => Self::Native { fields: serde_json::from_str(start.get())?, json: String::new() },
        })
    }

    /// Returns the number of bytes in the delta.
    fn extend(&mut self, delta: Delta, request: &Request<'_>) -> usize {
        let [more_text, more_json, thinking, signature] =
            [delta.text, delta.partial_json, delta.thinking, delta.signature]
                .map(Option::unwrap_or_default);
        let mut size = more_text.len() + more_json.len() + thinking.len() + signature.len();
        match self {
            Self::Text(text, citations) => {
                request.stream_text(&more_text);
                text.push_str(&more_text);
                size += delta.citation.as_ref().map_or(0, |it| PART_SIZE + it.to_string().len());
                citations.extend(delta.citation);
            }
            Self::Call { json, .. } => json.push_str(&more_json),
            Self::Native { fields, json } => {
                json.push_str(&more_json);
                request.stream_thinking(&thinking);
                if !thinking.is_empty() {
                    match fields.entry("thinking").or_insert(Value::Null) {
                        Value::String(so_far) => so_far.push_str(&thinking),
                        absent => *absent = thinking.into(),
                    }
                }
                if !signature.is_empty() {
                    fields.insert("signature".to_owned(), signature.into());
                }
            }
        }
        size
    }

    /// `length` is that of the reply's text so far.
    fn add_to(self, reply: &mut Reply, length: &mut usize, is_whole: bool) {
        match self {
            Self::Text(text, _) if text.is_empty() => {}
            Self::Text(text, citations) => {
                let span = *length..*length + text.len();
                *length = span.end;
                reply.citations.extend(citations.iter().filter_map(|it| {
                    let title = it["title"].as_str().unwrap_or_default();
                    Some(Citation::new(it["url"].as_str()?, title, span.clone()))
                }));
                reply.parts.push(Part::Text(text));
                if !citations.is_empty() {
                    reply.parts.push(Part::Native(json!({ "citations": citations })));
                }
            }
            Self::Call { id, name, input, json } => {
                let arguments = if json.is_empty() { input } else { json };
                reply.parts.push(Part::Call(ToolCall::new(id, name, &arguments)));
            }
            Self::Native { fields, json } => {
                let mut block = Value::Object(fields);
                if !json.is_empty() {
                    let Ok(input) = serde_json::from_str(&json) else { return };
                    block["input"] = input;
                }
                // Thinking that was stopped short of its signature would be refused when sent back.
                // Compatible servers that never sign take theirs back as it is.
                let unsigned = block["signature"].as_str().is_none_or(str::is_empty);
                if is_whole || !(block["type"] == "thinking" && unsigned) {
                    reply.parts.push(Part::Native(block));
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    blocks: Vec<Block>,
    /// Where the newest block of each `index` is.
    positions: BTreeMap<u64, usize>,
    stop_reason: Option<String>,
    stop_details: Option<StopDetails>,
    id: Option<String>,
    model: Option<String>,
    usage: Usage,
}

impl Assembler for Events {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        let mut event: Event<'_> = serde_json::from_str(data)?;
        if let Some(error) = &event.error {
            return Err(AttemptError::Reported(ServiceError::new(error)));
        }
        if let Some(Opening { id, model, usage }) = event.message {
            (self.id, self.model, event.usage) = (id, model, event.usage.or(usage));
        }
        if let Some(counts) = event.usage {
            counts.update(&mut self.usage);
        }
        let garbled = |why: &str| AttemptError::Garbled(why.to_owned());
        Ok(Progress::Grew(match event.kind {
            // A gateway that starts afresh would otherwise have its two attempts joined.
            Kind::MessageStart if !self.blocks.is_empty() => return Err(AttemptError::Cut),
            Kind::ContentBlockStart => {
                let start = event.content_block.ok_or_else(|| garbled("a block has no content"))?;
                self.positions.insert(event.index, self.blocks.len());
                self.blocks.push(Block::open(start, request)?);
                PART_SIZE + start.get().len()
            }
            Kind::ContentBlockDelta => {
                let block =
                    self.positions.get(&event.index).and_then(|&at| self.blocks.get_mut(at));
                block.ok_or_else(|| garbled("a delta has no block"))?.extend(event.delta, request)
            }
            Kind::MessageDelta => {
                self.stop_reason = event.delta.stop_reason.or(self.stop_reason.take());
                self.stop_details = event.delta.stop_details.or(self.stop_details.take());
                0
            }
            Kind::MessageStop => return Ok(Progress::Closed),
            Kind::MessageStart | Kind::Other => 0,
        }))
    }

    fn is_thinking(&self) -> bool {
        let Some(Block::Native { fields, .. }) = self.blocks.last() else { return false };
        let text = |field| fields.get(field).and_then(Value::as_str).unwrap_or_default();
        text("type") == "thinking" && text("signature").is_empty()
    }

    fn finish(self) -> Result<Reply, AttemptError> {
        let reason = self.stop_reason.ok_or(AttemptError::Cut)?;
        let ending = match reason.as_str() {
            "end_turn" | "tool_use" | "stop_sequence" => Ending::Finished,
            "max_tokens" => Ending::TokenLimit,
            "model_context_window_exceeded" => Ending::ContextFull,
            "pause_turn" => Ending::Paused(Value::Null),
            "refusal" => {
                let details =
                    self.stop_details.into_iter().flat_map(|it| [it.category, it.explanation]);
                let details = Vec::from_iter(details.flatten()).join(": ");
                Ending::Refused(if details.is_empty() { reason } else { details })
            }
            _ => Ending::Abandoned(reason),
        };
        let mut reply = Reply::new(Vec::new(), StopReason::Finished, self.usage);
        (reply.id, reply.served_model) = (self.id, self.model);
        let (mut length, is_whole) = (0, matches!(ending, Ending::Finished));
        for block in self.blocks {
            block.add_to(&mut reply, &mut length, is_whole);
        }
        let is_search =
            |part: &Part| matches!(part, Part::Native(it) if it["type"] == "server_tool_use");
        reply.exchange.reread = reply.parts.iter().any(is_search);
        ending.of(reply)
    }
}
