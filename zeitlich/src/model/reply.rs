use std::time::Duration;

use serde_json::Value;

use super::price::Paid;
use crate::types::Usage;
use crate::types::message::repairs::Repairs;
use crate::types::message::{AssistantMessage, Citation, Part, Receipt};
use crate::util::text::excerpt;

/// A model's whole answer to one [`Request`](super::Request).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// What it wrote, in order.
    pub parts: Vec<Part>,
    /// Why it stopped.
    pub stop: StopReason,
    /// What it cost.
    pub usage: Usage,
    /// The [name](super::Model::name) of the model that wrote it, if the one that was asked passed
    /// the request on, as a [`Fallback`](super::Fallback) does.
    pub model: Option<String>,
    /// The model that the service says has answered.
    pub served_model: Option<String>,
    /// The service's id for the response.
    pub id: Option<String>,
    /// The service's reason, if it is [refused](StopReason::Refused).
    pub refusal: Option<String>,
    /// The web pages that its text rests on.
    pub citations: Vec<Citation>,
    pub(crate) exchange: Box<Exchange>,
}

/// What a built-in client knows of how a reply came about.
#[derive(Clone, Debug, Default)]
pub(crate) struct Exchange {
    pub(crate) repairs: Repairs,
    /// See [`Receipt::reread`].
    pub(crate) reread: bool,
    /// What was paid for other replies, which are void.
    pub(crate) wasted: Vec<Paid>,
    /// The usage of each request, if the reply took several.
    pub(super) pieces: Vec<Usage>,
    /// There if the service has paused the reply, with what it needs to go on.
    #[cfg_attr(not(feature = "http-model"), allow(dead_code))]
    pub(super) pause: Option<Value>,
    pub(crate) request_id: Option<String>,
    pub(crate) server: Option<(String, u16)>,
    pub(crate) max_tokens: Option<u64>,
    pub(crate) first_event: Option<Duration>,
}

/// Replies that say the same are equal, however they came.
impl PartialEq for Exchange {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Reply {
    /// Puts a reply together.
    pub fn new(parts: Vec<Part>, stop: StopReason, usage: Usage) -> Self {
        Self {
            parts,
            stop,
            usage,
            model: None,
            served_model: None,
            id: None,
            refusal: None,
            citations: Vec::new(),
            exchange: Box::default(),
        }
    }

    /// One for each request that it took.
    pub(crate) fn paid(&self) -> Vec<Paid> {
        let pieces = match &self.exchange.pieces[..] {
            [] => &[self.usage],
            pieces => pieces,
        };
        let (model, served_model) = (&self.model, &self.served_model);
        let paid =
            |&usage| Paid { model: model.clone(), served_model: served_model.clone(), usage };
        pieces.iter().map(paid).collect()
    }

    pub(crate) fn why_refused(&self) -> String {
        let reason =
            self.refusal.as_deref().map(|it| excerpt(it, 1000).replace(char::is_control, " "));
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("the model refused to answer{reason}")
    }

    /// As a thread keeps it, if it was asked of the model with this name.
    pub(crate) fn into_message(self, asked: &str) -> AssistantMessage {
        let short = |text: String| excerpt(&text, 256).into_owned();
        let Exchange { repairs, reread, .. } = *self.exchange;
        let (model, id) = (self.served_model.map(short), self.id.map(short));
        let mut message = AssistantMessage::new(self.model.as_deref().unwrap_or(asked), self.parts);
        message.receipt = Some(Box::new(Receipt { model, id, usage: self.usage, reread, repairs }));
        message.citations = self.citations;
        if !message.citations.is_empty() {
            // So that users can slice the text, whatever the service has counted.
            let text = message.text();
            for Citation { span, .. } in &mut message.citations {
                let end = text.ceil_char_boundary(span.end);
                *span = text.floor_char_boundary(span.start.min(end))..end;
            }
        }
        message
    }
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// It was done, with or without calls.
    Finished,
    /// It ran out of tokens. None of its calls is run, and the model is asked to go on.
    TokenLimit,
    /// It refused, or a filter stopped it. None of its calls is run.
    Refused,
}
