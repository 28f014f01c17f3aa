//! A reply's chunks, and how they add up.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::http::{Assembler, AttemptError, Ending, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Citation, Part, ToolCall};
use crate::util::text::excerpt;

/// A source is copied into each of its citations, so both need a limit.
const LONGEST_URL: usize = 4096;
const MAX_CITATIONS: usize = 2000;

const REFUSALS: [&str; 8] = [
    "BLOCKLIST",
    "ESCALATION",
    "LANGUAGE",
    "MODEL_ARMOR",
    "PROHIBITED_CONTENT",
    "RECITATION",
    "SAFETY",
    "SPII",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow, default)]
    candidates: Vec<Candidate<'a>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Counts>,
    response_id: Option<String>,
    model_version: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(default)]
    index: u64,
    #[serde(borrow, default)]
    content: Content<'a>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
    continuation_token: Option<String>,
    #[serde(borrow)]
    grounding_metadata: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Grounding {
    grounding_chunks: Vec<Source>,
    grounding_supports: Vec<Support>,
}

#[derive(Deserialize)]
struct Source {
    web: Option<Page>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    uri: String,
    title: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Support {
    segment: Segment,
    grounding_chunk_indices: Vec<usize>,
}

/// In bytes.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Segment {
    start_index: usize,
    end_index: usize,
}

#[derive(Default, Deserialize)]
struct Content<'a> {
    #[serde(borrow, default)]
    parts: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Piece<'a> {
    text: Option<String>,
    #[serde(default)]
    thought: bool,
    thought_signature: Option<String>,
    #[serde(borrow)]
    function_call: Option<Call<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(default)]
    id: String,
    #[serde(default)]
    name: String,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Counts {
    prompt_token_count: u64,
    cached_content_token_count: u64,
    tool_use_prompt_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let cache_read_tokens = counts.cached_content_token_count.min(counts.prompt_token_count);
        let uncached = counts.prompt_token_count - cache_read_tokens;
        Self {
            input_tokens: uncached.saturating_add(counts.tool_use_prompt_token_count),
            output_tokens: counts
                .candidates_token_count
                .saturating_add(counts.thoughts_token_count),
            cache_write_tokens: 0,
            cache_read_tokens,
            reasoning_tokens: counts.thoughts_token_count,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    parts: Vec<Part>,
    /// Of all chunks, since a later one counts the sources of those before it.
    grounding: Grounding,
    finish_reason: Option<String>,
    finish_message: Option<String>,
    continuation_token: Option<String>,
    is_blocked: bool,
    id: Option<String>,
    model: Option<String>,
    usage: Usage,
}

impl Events {
    /// Returns the number of bytes that the part adds. A signed part is never joined to another.
    fn extend(&mut self, raw: &RawValue, request: &Request<'_>) -> Result<usize, AttemptError> {
        let Piece { text, thought, thought_signature, function_call } =
            serde_json::from_str(raw.get())?;
        let signature = thought_signature.map(|it| json!({ "thoughtSignature": it }));
        if function_call.is_none() && signature.is_none() && text.as_deref() == Some("") {
            return Ok(0);
        }
        if let Some(text) = text.as_deref().filter(|_| thought) {
            request.stream_thinking(text);
        }
        match (function_call, text.filter(|_| !thought), self.parts.last_mut()) {
            (Some(Call { id, name, args }), ..) => {
                let mut call = ToolCall::new(id, name, args.map_or("", RawValue::get));
                call.native = signature;
                self.parts.push(Part::Call(call));
            }
            (None, Some(text), Some(Part::Text(so_far))) if signature.is_none() => {
                request.stream_text(&text);
                so_far.push_str(&text);
                return Ok(text.len());
            }
            (None, Some(text), _) if !text.is_empty() => {
                request.stream_text(&text);
                self.parts.push(Part::Text(text));
                self.parts.extend(signature.map(Part::Native));
            }
            _ => {
                let native: Value = serde_json::from_str(raw.get())?;
                // A part without data would be refused when it is sent back.
                if native.as_object().is_none_or(|fields| fields.is_empty()) {
                    return Ok(0);
                }
                self.parts.push(Part::Native(native));
            }
        }
        Ok(PART_SIZE + raw.get().len())
    }

    fn citations(&self) -> impl Iterator<Item = Citation> {
        let Grounding { grounding_chunks: sources, grounding_supports: supports } = &self.grounding;
        supports.iter().flat_map(move |Support { segment, grounding_chunk_indices }| {
            let pages =
                grounding_chunk_indices.iter().filter_map(|at| sources.get(*at)?.web.as_ref());
            let span = segment.start_index..segment.end_index;
            pages.map(move |it| {
                Citation::new(excerpt(&it.uri, LONGEST_URL), excerpt(&it.title, 500), span.clone())
            })
        })
    }
}

impl Assembler for Events {
    const HAS_CLOSING_EVENT: bool = false;

    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        if let Some(error) = &chunk.error {
            return Err(AttemptError::Reported(ServiceError::new(error)));
        }
        if let Some(reason) = chunk.prompt_feedback.and_then(|it| it.block_reason) {
            (self.finish_reason, self.is_blocked) = (Some(reason), true);
        }
        self.id = chunk.response_id.or(self.id.take());
        self.model = chunk.model_version.or(self.model.take());
        let mut size = 0;
        for candidate in chunk.candidates.into_iter().filter(|candidate| candidate.index == 0) {
            for part in candidate.content.parts {
                size += self.extend(part, request)?;
            }
            if let Some(raw) = candidate.grounding_metadata {
                let more: Grounding = serde_json::from_str(raw.get())?;
                if !(more.grounding_chunks.is_empty() && more.grounding_supports.is_empty()) {
                    size += raw.get().len();
                }
                self.grounding.grounding_chunks.extend(more.grounding_chunks);
                self.grounding.grounding_supports.extend(more.grounding_supports);
            }
            self.finish_message = candidate.finish_message.or(self.finish_message.take());
            self.continuation_token =
                candidate.continuation_token.or(self.continuation_token.take());
            let reason =
                candidate.finish_reason.filter(|it| !it.is_empty() && !it.ends_with("UNSPECIFIED"));
            self.finish_reason = reason.or(self.finish_reason.take());
        }
        // The counts may follow the reason in a chunk of their own.
        let Some(counts) = chunk.usage_metadata else { return Ok(Progress::Grew(size)) };
        self.usage = counts.into();
        Ok(if self.finish_reason.is_some() { Progress::Closed } else { Progress::Grew(size) })
    }

    fn finish(self) -> Result<Reply, AttemptError> {
        let citations = self.citations().take(MAX_CITATIONS).collect();
        let reason = self.finish_reason.ok_or(AttemptError::Cut)?;
        let whole = self.finish_message.map_or(reason.clone(), |it| format!("{reason}: {it}"));
        let reported = |code: u16| {
            AttemptError::Reported(ServiceError::new(&json!({ "code": code, "message": whole })))
        };
        let ending = match (reason.as_str(), self.continuation_token) {
            _ if self.is_blocked => Ending::Refused(whole),
            ("STOP", _) => Ending::Finished,
            ("CONTINUATION", Some(token)) => Ending::Paused(token.into()),
            ("MAX_TOKENS" | "CONTINUATION", _) => Ending::TokenLimit,
            ("MISSING_THOUGHT_SIGNATURE", _) => return Err(reported(400)),
            ("PUP_LIMITED_DISABLED", _) => return Err(reported(403)),
            (reason, _) if REFUSALS.contains(&reason.trim_start_matches("IMAGE_")) => {
                Ending::Refused(whole)
            }
            _ => Ending::Abandoned(whole),
        };
        let mut reply = Reply::new(self.parts, StopReason::Finished, self.usage);
        (reply.id, reply.served_model, reply.citations) = (self.id, self.model, citations);
        reply.exchange.reread = !self.grounding.grounding_chunks.is_empty();
        ending.of(reply)
    }
}
