//! A reply's chunks, and how they add up.

use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::{Calls, Fragment};
use crate::model::http::openai::Counts;
use crate::model::http::{Assembler, AttemptError, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::Part;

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
    /// OpenRouter's, with the signatures of the model behind it.
    reasoning_details: Option<Vec<Value>>,
    /// The text of the reasoning at OpenRouter, Ollama and vLLM, which need none of it back.
    reasoning: Option<Value>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Default)]
pub(super) struct Events {
    reasoning: String,
    details: Vec<Value>,
    text: String,
    calls: Calls,
    refused: bool,
    finish_reason: Option<String>,
    usage: Usage,
}

impl Events {
    /// Returns the number of bytes that the delta adds.
    fn extend(&mut self, delta: Delta<'_>, request: &Request<'_>) -> Result<usize, AttemptError> {
        let [reasoning, text, refusal] =
            [delta.reasoning_content, delta.content, delta.refusal].map(Option::unwrap_or_default);
        self.reasoning.push_str(&reasoning);
        self.refused |= !refusal.is_empty();
        for text in [&text, &refusal] {
            request.stream_text(text);
            self.text.push_str(text);
        }
        let mut size = reasoning.len() + text.len() + refusal.len();
        size += delta.reasoning.as_ref().and_then(Value::as_str).map_or(0, str::len);
        for detail in delta.reasoning_details.into_iter().flatten() {
            size += self.add_detail(detail);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            size += self.calls.add(fragment)?;
        }
        Ok(size)
    }

    /// Joins the fragments of a text or a summary, which a signature ends. Returns the added bytes.
    fn add_detail(&mut self, detail: Value) -> usize {
        let is_unsigned = |it: &Value| it["signature"].as_str().is_none_or(str::is_empty);
        let goes_on = |last: &&mut Value| {
            (detail["type"] == "reasoning.text" || detail["type"] == "reasoning.summary")
                && ["type", "index"].iter().all(|field| last[field] == detail[field])
                && is_unsigned(last)
        };
        let Some(last) = self.details.last_mut().filter(goes_on) else {
            let size = PART_SIZE + detail.to_string().len();
            self.details.push(detail);
            return size;
        };
        let mut size = 0;
        for field in ["text", "summary", "signature"] {
            let Some(more) = detail[field].as_str() else { continue };
            size += more.len();
            match &mut last[field] {
                Value::String(so_far) => so_far.push_str(more),
                absent => *absent = more.into(),
            }
        }
        size
    }
}

impl Assembler for Events {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        if data.starts_with("[DONE]") {
            return Ok(Progress::Closed);
        }
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        if let Some(error) = &chunk.error {
            return Err(AttemptError::Reported(ServiceError::new(error)));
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

    fn finish(self) -> Result<Reply, AttemptError> {
        let reason = self.finish_reason.ok_or(AttemptError::Cut)?;
        let stop = match reason.as_str() {
            "error" | "abort" => return Err(AttemptError::Abandoned(reason)),
            _ if self.refused => StopReason::Refused,
            "content_filter" => StopReason::Refused,
            "length" => StopReason::TokenLimit,
            _ => StopReason::Finished,
        };
        let mut parts = Vec::new();
        if !self.reasoning.is_empty() {
            parts.push(Part::Native(json!({ "reasoning_content": self.reasoning })));
        }
        if !self.details.is_empty() {
            parts.push(Part::Native(json!({ "reasoning_details": self.details })));
        }
        if !self.text.is_empty() {
            parts.push(Part::Text(self.text));
        }
        parts.extend(self.calls.finish().map(Part::Call));
        Ok(Reply::new(parts, stop, self.usage))
    }
}
