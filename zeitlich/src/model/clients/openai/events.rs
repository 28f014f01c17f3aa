//! A reply's chunks, and how they add up.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::calls::{Calls, Fragment};
use super::think_tags::ThinkTags;
use crate::model::http::openai::{Counts, citations};
use crate::model::http::{Assembler, AttemptError, Ending, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Message, Part};

/// Text has about four, and no tokenizer reaches this with prose or code.
const MOST_BYTES_PER_TOKEN: u64 = 8;

// Compatible servers send `null` for anything, hence all the options.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    model: Option<&'a RawValue>,
    #[serde(borrow)]
    system_fingerprint: Option<&'a RawValue>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Counts>,
    x_groq: Option<Groq>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Groq {
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
    /// Where Kimi has it.
    usage: Option<Counts>,
    /// Where OpenRouter may have it.
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    /// Text, or at Mistral a list of pieces of text and of thinking.
    content: Option<Value>,
    refusal: Option<String>,
    /// The thinking at DeepSeek, Kimi, Z.ai and llama.cpp.
    reasoning_content: Option<String>,
    /// The thinking at Groq, Ollama, OpenRouter and vLLM.
    reasoning: Option<Value>,
    /// OpenRouter's, with the signatures of the model behind it.
    reasoning_details: Option<Vec<Value>>,
    annotations: Option<Vec<Value>>,
    #[serde(borrow)]
    tool_calls: Option<Vec<Fragment<'a>>>,
}

#[derive(Default)]
pub(super) struct Events {
    /// The thinking, by the form in which it came and is to go back.
    thinking: BTreeMap<&'static str, String>,
    details: Vec<Value>,
    tags: ThinkTags,
    text: String,
    annotations: Vec<Value>,
    calls: Calls,
    refusal: String,
    finish_reason: Option<String>,
    id: Option<String>,
    model: Option<String>,
    usage: Usage,
    /// The bytes of text in the request, if the server is one that cuts it without a word.
    sent_bytes: Option<u64>,
}

impl Events {
    /// Returns the number of bytes that the delta adds.
    fn extend(&mut self, delta: Delta<'_>, request: &Request<'_>) -> Result<usize, AttemptError> {
        let mut size = match (delta.reasoning_content.filter(|it| !it.is_empty()), delta.reasoning)
        {
            (Some(text), _) => self.think("reasoning_content", &text, request),
            (None, Some(Value::String(text))) => self.think("reasoning", &text, request),
            (None, _) => 0,
        };
        match delta.content {
            Some(Value::String(content)) => {
                size += content.len();
                let (thinking, text) = self.tags.split(content);
                self.think("think", &thinking, request);
                self.say(&text, request);
            }
            Some(Value::Array(pieces)) => {
                for piece in &pieces {
                    let thoughts = piece["thinking"].as_array().into_iter().flatten();
                    for text in thoughts.filter_map(|it| it["text"].as_str()) {
                        size += self.think("thinking", text, request);
                    }
                    size += self.say(piece["text"].as_str().unwrap_or_default(), request);
                }
            }
            None => {}
            Some(_) => return Err(AttemptError::Garbled("`content` is no text".to_owned())),
        }
        if let Some(refusal) = delta.refusal {
            size += self.say(&refusal, request);
            self.refusal.push_str(&refusal);
        }
        for detail in delta.reasoning_details.into_iter().flatten() {
            size += self.add_detail(detail);
        }
        for annotation in delta.annotations.into_iter().flatten() {
            size += PART_SIZE + annotation.to_string().len();
            self.annotations.push(annotation);
        }
        for fragment in delta.tool_calls.into_iter().flatten() {
            size += self.calls.add(fragment)?;
        }
        Ok(size)
    }

    fn think(&mut self, form: &'static str, text: &str, request: &Request<'_>) -> usize {
        if !text.is_empty() {
            request.stream_thinking(text);
            self.thinking.entry(form).or_default().push_str(text);
        }
        text.len()
    }

    fn say(&mut self, text: &str, request: &Request<'_>) -> usize {
        request.stream_text(text);
        self.text.push_str(text);
        text.len()
    }

    /// Ollama drops the start of a thread that does not fit, and counts only what is left.
    fn was_truncated(&self) -> bool {
        let read = self.usage.total_tokens().saturating_sub(self.usage.output_tokens);
        read >= 1024 && self.sent_bytes.is_some_and(|bytes| bytes / MOST_BYTES_PER_TOKEN > read)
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
            let rest = self.tags.finish();
            self.say(&rest, request);
            return Ok(Progress::Closed);
        }
        let chunk: Chunk<'_> = serde_json::from_str(data)?;
        let mut choices = chunk.choices.into_iter().flatten();
        let mut choice = choices.find(|choice| choice.index.unwrap_or(0) == 0);
        let (groq_usage, groq_error) =
            chunk.x_groq.map(|it| (it.usage, it.error)).unwrap_or_default();
        if let Some(error) = chunk.error.or(groq_error).or_else(|| choice.as_mut()?.error.take()) {
            return Err(AttemptError::Reported(ServiceError::new(&error)));
        }
        if let Some(counts) = chunk.usage.or(groq_usage).or_else(|| choice.as_mut()?.usage.take()) {
            self.usage = counts.into();
        }
        // Azure's first chunk has them empty.
        for (known, sent) in [(&mut self.id, chunk.id), (&mut self.model, chunk.model)] {
            if known.is_none() {
                let text = sent.and_then(|it| serde_json::from_str::<String>(it.get()).ok());
                *known = text.filter(|text| !text.is_empty());
            }
        }
        if chunk.system_fingerprint.is_some_and(|it| it.get() == r#""fp_ollama""#) {
            let texts = request.messages.iter().map(Message::text).map(|text| text.len() as u64);
            self.sent_bytes.get_or_insert_with(|| texts.sum::<u64>() + request.system.len() as u64);
        }
        let Some(choice) = choice else { return Ok(Progress::Grew(0)) };
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason);
        }
        self.extend(choice.delta.unwrap_or_default(), request).map(Progress::Grew)
    }

    fn finish(mut self) -> Result<Reply, AttemptError> {
        if self.was_truncated() {
            return Err(AttemptError::Truncated(self.usage));
        }
        let ending = match ending(self.finish_reason.ok_or(AttemptError::Cut)?) {
            Ending::Finished | Ending::TokenLimit if !self.refusal.is_empty() => {
                Ending::Refused(self.refusal)
            }
            ending => ending,
        };
        let mut reply = Reply::new(Vec::new(), StopReason::Finished, self.usage);
        (reply.id, reply.served_model) = (self.id, self.model);
        reply.citations = citations(&self.annotations, &self.text, 0);
        if !self.details.is_empty() {
            // The details hold the same text.
            self.thinking.remove("reasoning");
        }
        let thinking = self.thinking.into_iter().map(|(form, text)| json!({ form: text }));
        reply.parts.extend(thinking.map(Part::Native));
        if !self.details.is_empty() {
            reply.parts.push(Part::Native(json!({ "reasoning_details": self.details })));
        }
        if !self.text.is_empty() {
            reply.parts.push(Part::Text(self.text));
        }
        reply.parts.extend(self.calls.finish().map(Part::Call));
        ending.of(reply)
    }
}

/// Gateways pass on the words of the service behind them.
fn ending(reason: String) -> Ending {
    match reason.to_ascii_lowercase().as_str() {
        "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn" | "tool_use"
        | "stop_sequence" | "complete" => Ending::Finished,
        "length" | "max_tokens" => Ending::TokenLimit,
        "model_length" | "model_context_window_exceeded" => Ending::ContextFull,
        "content_filter" | "sensitive" | "refusal" | "safety" => Ending::Refused(reason),
        _ => Ending::Abandoned(reason),
    }
}
