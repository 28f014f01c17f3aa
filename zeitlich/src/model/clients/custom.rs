//! The transport of the built-in clients, for any other service.

use std::borrow::Cow;
use std::{fmt, mem};

use serde::Serialize;
use serde_json::Value;

use crate::model::http::{
    Assembler, AttemptError, Client, Framing, PART_SIZE, Progress, Service, ServiceError, Settings,
    shared_setters,
};
use crate::model::{Model, ModelError, Reply, Request, StopReason, Tariff};
use crate::tool::ToolSpec;
use crate::types::Usage;
use crate::types::message::{Message, Part, ToolCall};

static SERVICE: Service = Service {
    name: "",
    base_url: "https://example.com/chat",
    path: "",
    key_variable: "the argument `key`",
    url_variable: "the argument `url`",
    headers_variable: "the argument `key`",
    own_fields: &[],
    max_tokens: |_| None,
    framing: Framing::ServerSentEvents,
    schema_rules: |_| Ok(()),
};

/// The format of a service that takes JSON in a POST, and answers with server-sent events.
///
/// A value holds the client's settings. Each reply is read by a clone of it, which can also
/// remember things from event to event.
pub trait Protocol: Clone + Send + Sync + 'static {
    /// What stands before the colon in a model's [name](Model::name).
    const SERVICE: &'static str;

    /// The body of a request: a JSON object.
    ///
    /// A reply's [`Part::Native`] belongs in it only if the reply
    /// [is by](crate::message::AssistantMessage::is_by) the target's `name`.
    ///
    /// # Errors
    ///
    /// If the service cannot take the request.
    fn body(&self, target: Target<'_>, request: Request<'_>) -> Result<impl Serialize, ModelError>;

    /// Adds the data of the next event to the reply.
    ///
    /// # Errors
    ///
    /// If the data cannot be read, which voids the reply.
    fn read(&mut self, data: &str, reply: &mut PartialReply) -> serde_json::Result<()>;
}

/// The model that a [`Protocol`] writes a request for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Target<'a> {
    /// What the service calls it.
    pub model: &'a str,
    /// Its [name](Model::name) in a thread: `SERVICE:model`.
    pub name: &'a str,
}

/// What a [`Protocol`] has read of a reply.
#[derive(Debug, Default)]
pub struct PartialReply {
    parts: Vec<Part>,
    /// What the current event has added: text and thinking to stream, and bytes in all.
    text: String,
    thinking: String,
    size: usize,
    id: Option<String>,
    served_model: Option<String>,
    end: Option<Result<(StopReason, Usage), Value>>,
}

impl PartialReply {
    /// Adds text, and streams it.
    pub fn text(&mut self, text: &str) {
        self.text.push_str(text);
        self.size += text.len();
        match self.parts.last_mut() {
            Some(Part::Text(so_far)) => so_far.push_str(text),
            _ if text.is_empty() => {}
            _ => self.parts.push(Part::Text(text.to_owned())),
        }
    }

    /// Streams a piece of thinking, which is not stored. For that, use [`native`](Self::native).
    pub fn thinking(&mut self, text: &str) {
        self.thinking.push_str(text);
        self.size += text.len();
    }

    /// Notes the service's id for the response, and the model that it says has answered.
    pub fn identify(&mut self, id: impl Into<String>, served_model: impl Into<String>) {
        (self.id, self.served_model) = (Some(id.into()), Some(served_model.into()));
    }

    /// Adds a whole call.
    pub fn call(&mut self, call: ToolCall) {
        self.size += PART_SIZE + call.id.len() + call.name.len() + call.arguments().len();
        self.parts.push(Part::Call(call));
    }

    /// Adds something that the service needs back.
    pub fn native(&mut self, block: Value) {
        self.size += PART_SIZE + block.to_string().len();
        self.parts.push(Part::Native(block));
    }

    /// Ends the reply. A stream that ends before this counts as cut.
    pub fn stop(&mut self, reason: StopReason, usage: Usage) {
        self.end.get_or_insert(Ok((reason, usage)));
    }

    /// Voids the reply with the service's error: a text, or an object with a `message`, and perhaps
    /// a `code` or a `type`. It is classified like the body of a refusal.
    pub fn fail(&mut self, error: Value) {
        self.end = Some(Err(error));
    }
}

/// A model behind the protocol `P`. Clones share their connections.
///
/// It has the time-outs, limits, errors, repairs and care for keys of the built-in clients.
#[derive(Clone)]
pub struct HttpModel<P> {
    client: Client,
    protocol: P,
}

impl<P: Protocol> HttpModel<P> {
    /// A client that posts to `url`, with the key as a bearer token unless it is empty.
    pub fn new(
        protocol: P,
        model: impl Into<String>,
        url: impl Into<String>,
        key: impl AsRef<str>,
    ) -> Self {
        let client = Client::new(Settings::new(&SERVICE, model.into(), key.as_ref()));
        Self { client, protocol }.base_url(url).service_name(P::SERVICE)
    }

    shared_setters!(transport);
}

impl<P: Protocol> Model for HttpModel<P> {
    fn name(&self) -> &str {
        self.client.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.client.check(tools)
    }

    fn context_window(&self) -> Option<u64> {
        self.client.context_window()
    }

    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        vec![self.client.tariff()]
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let target = Target { model: &self.client.settings().model, name: self.name() };
        let write = |request: Request<'_>| {
            let messages = disowning_refused(request, target.name);
            let mut request = request;
            request.messages = &messages;
            self.client.serialize(self.protocol.body(target, request)?)
        };
        let events = || Events { protocol: self.protocol.clone(), reply: PartialReply::default() };
        self.client.reply(request, write, events).await
    }
}

/// The thread, in which the replies whose thinking `model` has refused are no longer by it.
fn disowning_refused<'a>(request: Request<'a>, model: &str) -> Cow<'a, [Message]> {
    let mut messages = Cow::Borrowed(request.messages);
    if request.repairs.series > 0 {
        for message in messages.to_mut() {
            if let Message::Assistant(reply) = message
                && !request.is_in_series(reply, model)
            {
                reply.model.clear();
            }
        }
    }
    messages
}

impl<P> fmt::Debug for HttpModel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpModel").field(&self.client).finish()
    }
}

struct Events<P> {
    protocol: P,
    reply: PartialReply,
}

impl<P: Protocol> Assembler for Events<P> {
    fn add(&mut self, data: &str, request: &Request<'_>) -> Result<Progress, AttemptError> {
        self.protocol.read(data, &mut self.reply)?;
        request.stream_thinking(&mem::take(&mut self.reply.thinking));
        request.stream_text(&mem::take(&mut self.reply.text));
        Ok(match self.reply.end {
            Some(_) => Progress::Closed,
            None => Progress::Grew(mem::take(&mut self.reply.size)),
        })
    }

    fn finish(mut self) -> Result<Reply, AttemptError> {
        match self.reply.end.take().ok_or(AttemptError::Cut)? {
            Ok((stop, usage)) => {
                let PartialReply { parts, id, served_model, .. } = self.reply;
                Ok(Reply { id, served_model, ..Reply::new(parts, stop, usage) })
            }
            Err(error) => Err(AttemptError::Reported(ServiceError::new(&error))),
        }
    }
}
