//! A reply's events, and how they add up.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::model::http::openai::{Counts, citations};
use crate::model::http::{Assembler, AttemptError, Ending, PART_SIZE, Progress, ServiceError};
use crate::model::{Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::{Citation, Part, ToolCall};

/// The fields of every kind of event. What only some kinds need is left unread.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow)]
    response: Option<&'a RawValue>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Response<'a> {
    id: Option<String>,
    model: Option<String>,
    #[serde(borrow)]
    output: Option<Vec<&'a RawValue>>,
    incomplete_details: Option<Incomplete>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Default)]
pub(super) struct Events {
    parts: Vec<Part>,
    items: usize,
    /// The bytes of the deltas since the last whole item, which holds them again.
    counted: usize,
    is_thinking: bool,
    has_thought: bool,
    has_searched: bool,
    /// The bytes of text in `parts`.
    length: usize,
    citations: Vec<Citation>,
    ending: Option<Ending>,
    id: Option<String>,
    model: Option<String>,
    usage: Usage,
}

impl Events {
    /// Takes a whole item. Only then is its encrypted reasoning complete.
    fn add_item(&mut self, raw: &RawValue) -> Result<(), AttemptError> {
        let mut item: Map<String, Value> = serde_json::from_str(raw.get())?;
        self.items += 1;
        match item.get("type").and_then(Value::as_str) {
            Some("message") => {
                let mut text = String::new();
                let content = item.remove("content").unwrap_or_default();
                for block in content.as_array().into_iter().flatten() {
                    let refusal = block["refusal"].as_str();
                    self.ending =
                        refusal.map(|it| Ending::Refused(it.into())).or(self.ending.take());
                    let piece = refusal.or(block["text"].as_str()).unwrap_or_default();
                    let annotations =
                        block["annotations"].as_array().map_or(&[][..], Vec::as_slice);
                    self.citations.extend(citations(annotations, piece, self.length));
                    self.length += piece.len();
                    text.push_str(piece);
                }
                item.retain(|field, value| field != "type" && field != "role" && !value.is_null());
                self.parts.extend([Part::Text(text), Part::Native(json!({ "message": item }))]);
            }
            Some("function_call") => {
                let [_, id, name, arguments] =
                    ["type", "call_id", "name", "arguments"].map(|field| {
                        match item.remove(field) {
                            Some(Value::String(text)) => text,
                            None | Some(Value::Null) => String::new(),
                            Some(other) => other.to_string(),
                        }
                    });
                let mut call = ToolCall::new(id, name, &arguments);
                item.retain(|_, value| !value.is_null());
                call.native = Some(item.into());
                self.parts.push(Part::Call(call));
            }
            kind => {
                self.has_searched |= kind == Some("web_search_call");
                self.parts.push(Part::Native(item.into()));
            }
        }
        Ok(())
    }

    fn close(&mut self, kind: &str, response: Response<'_>) -> Result<(), AttemptError> {
        if kind == "response.failed" {
            let error = response.error.unwrap_or_else(|| kind.into());
            return Err(AttemptError::Reported(ServiceError::new(&error)));
        }
        // An item that the token limit cut short may have had no event of its own.
        for item in response.output.into_iter().flatten().skip(self.items) {
            self.add_item(item)?;
        }
        self.usage = response.usage.map(Usage::from).unwrap_or_default();
        (self.id, self.model) = (response.id, response.model);
        let ending = match response.incomplete_details.and_then(|it| it.reason).as_deref() {
            None if kind == "response.completed" => Ending::Finished,
            None | Some("max_output_tokens" | "max_tokens" | "reasoning_deadline_exceeded") => {
                Ending::TokenLimit
            }
            Some(reason @ "content_filter") => Ending::Refused(reason.to_owned()),
            Some(reason) => Ending::Abandoned(reason.to_owned()),
        };
        self.ending.get_or_insert(ending);
        Ok(())
    }
}

impl Assembler for Events {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        let Event { kind, delta, item, response, error } = serde_json::from_str(data)?;
        if let Some(error) = &error {
            return Err(AttemptError::Reported(ServiceError::new(error)));
        }
        let lacking = || AttemptError::Garbled(format!("`{kind}` is empty"));
        Ok(match (&*kind, delta) {
            ("error", _) => {
                return Err(AttemptError::Reported(ServiceError::new(&serde_json::from_str(
                    data,
                )?)));
            }
            // A gateway that starts afresh would otherwise have its two attempts joined.
            ("response.created", _) if self.items + self.counted > 0 => {
                return Err(AttemptError::Cut);
            }
            ("response.output_item.added", _) => {
                let item = item.and_then(|it| serde_json::from_str::<Value>(it.get()).ok());
                self.is_thinking = item.is_some_and(|item| item["type"] == "reasoning");
                Progress::Grew(0)
            }
            ("response.output_item.done", _) => {
                self.is_thinking = false;
                let item = item.ok_or_else(lacking)?;
                self.add_item(item)?;
                let counted = std::mem::take(&mut self.counted);
                Progress::Grew(PART_SIZE + item.get().len().saturating_sub(counted))
            }
            ("response.completed" | "response.incomplete" | "response.failed", _) => {
                self.close(&kind, serde_json::from_str(response.ok_or_else(lacking)?.get())?)?;
                Progress::Closed
            }
            ("response.reasoning_summary_part.added", _) if self.has_thought => {
                request.stream_thinking("\n\n");
                Progress::Grew(0)
            }
            (_, Some(delta)) if delta.get() != r#""""# => {
                let text = || serde_json::from_str::<String>(delta.get());
                match &*kind {
                    "response.output_text.delta" | "response.refusal.delta" => {
                        request.stream_text(&text()?)
                    }
                    "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                        self.has_thought = true;
                        request.stream_thinking(&text()?);
                    }
                    _ => {}
                }
                self.counted += delta.get().len();
                Progress::Grew(delta.get().len())
            }
            _ => Progress::Grew(0),
        })
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking
    }

    fn finish(self) -> Result<Reply, AttemptError> {
        let mut reply = Reply::new(self.parts, StopReason::Finished, self.usage);
        (reply.id, reply.served_model, reply.citations) = (self.id, self.model, self.citations);
        reply.exchange.reread = self.has_searched;
        self.ending.ok_or(AttemptError::Cut)?.of(reply)
    }
}
