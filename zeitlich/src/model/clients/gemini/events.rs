//! A reply's chunks, and how they add up.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::model::http::{Assembler, AttemptError, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Part, ToolCall};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow, default)]
    candidates: Vec<Candidate<'a>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Counts>,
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
        }
    }
}

#[derive(Default)]
pub(super) struct Events {
    parts: Vec<Part>,
    finish_reason: Option<String>,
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
}

impl Assembler for Events {
    const HAS_CLOSING_EVENT: bool = false;

    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        if let Some(error) = &chunk.error {
            return Err(AttemptError::Reported(ServiceError::new(error)));
        }
        if chunk
            .prompt_feedback
            .is_some_and(|prompt_feedback| prompt_feedback.block_reason.is_some())
        {
            self.finish_reason = Some("BLOCKED".to_owned());
        }
        let mut size = 0;
        for candidate in chunk.candidates.into_iter().filter(|candidate| candidate.index == 0) {
            for part in candidate.content.parts {
                size += self.extend(part, request)?;
            }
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
        let reason = self.finish_reason.ok_or(AttemptError::Cut)?;
        let stop = match reason.as_str() {
            "STOP" => StopReason::Finished,
            "MAX_TOKENS" | "CONTINUATION" => StopReason::TokenLimit,
            "MALFORMED_FUNCTION_CALL"
            | "MALFORMED_RESPONSE"
            | "UNEXPECTED_TOOL_CALL"
            | "TOO_MANY_TOOL_CALLS" => return Err(AttemptError::Abandoned(reason)),
            "MISSING_THOUGHT_SIGNATURE" => {
                let error = json!({ "code": 400, "message": reason });
                return Err(AttemptError::Reported(ServiceError::new(&error)));
            }
            _ => StopReason::Refused,
        };
        Ok(Reply::new(self.parts, stop, self.usage))
    }
}
