use std::fmt;

use serde_json::Value;

use super::{Memo, ModelError, Reply, WorkClock};
use crate::tool::ToolSpec;
use crate::types::message::repairs::{Repair, Repairs};
use crate::types::message::{AssistantMessage, Message};

static NO_REPAIRS: Repairs = Repairs::none();

/// What a [`Model`](super::Model) is asked.
///
/// The library only sends threads that end with a prompt or a result, in which every reply has text
/// or a call, and every call has one result. User messages may follow each other, or a result.
#[derive(Clone, Copy)]
#[non_exhaustive]
#[cfg_attr(not(feature = "http-model"), allow(dead_code))]
pub struct Request<'a> {
    /// The system prompt, which may be empty.
    pub system: &'a str,
    /// The thread so far.
    pub messages: &'a [Message],
    /// The tools on offer.
    pub tools: &'a [ToolSpec],
    /// The JSON Schema that a reply without calls must fit. The system prompt has it too, so a
    /// model need not use it.
    pub output: Option<&'a Value>,
    /// Whether the model only has to put its last answer right, for which it needs no tool.
    pub(crate) is_correction: bool,
    /// False for a summary.
    pub(crate) may_search: bool,
    /// The same for the requests of one thread.
    pub(crate) thread: Option<&'a str>,
    on_text: &'a (dyn Fn(&str) + Send + Sync),
    on_thinking: &'a (dyn Fn(&str) + Send + Sync),
    on_start_over: &'a (dyn Fn(&ModelError) + Send + Sync),
    /// Tells the summary that stands for the thread's start, if one does.
    summary: Option<u32>,
    pub(super) repairs: &'a Repairs,
    /// The start of the reply, if the service has paused it.
    pub(super) so_far: Option<&'a Reply>,
    /// With the messages that it belongs to.
    memo: Option<(&'a Memo, &'a [Message])>,
    pub(super) clock: Option<&'a WorkClock>,
    /// Whether another model is asked if this one fails.
    pub(super) has_fallback: bool,
}

impl<'a> Request<'a> {
    /// A request whose streamed text goes nowhere.
    pub fn new(system: &'a str, messages: &'a [Message], tools: &'a [ToolSpec]) -> Self {
        Self {
            system,
            messages,
            tools,
            output: None,
            is_correction: false,
            may_search: true,
            thread: None,
            on_text: &|_| {},
            on_thinking: &|_| {},
            on_start_over: &|_| {},
            summary: None,
            repairs: &NO_REPAIRS,
            so_far: None,
            memo: None,
            clock: None,
            has_fallback: false,
        }
    }

    /// Sends the streamed text to `listener`.
    #[must_use]
    pub fn on_text(self, listener: &'a (dyn Fn(&str) + Send + Sync)) -> Self {
        Self { on_text: listener, ..self }
    }

    /// Passes the next piece of the reply's text to whoever is watching.
    pub fn stream_text(&self, text: &str) {
        if !text.is_empty() {
            (self.on_text)(text);
        }
    }

    /// Sends the streamed thinking to `listener`.
    #[must_use]
    pub fn on_thinking(self, listener: &'a (dyn Fn(&str) + Send + Sync)) -> Self {
        Self { on_thinking: listener, ..self }
    }

    /// Passes the next piece of the model's thinking to whoever is watching.
    pub fn stream_thinking(&self, text: &str) {
        if !text.is_empty() {
            (self.on_thinking)(text);
        }
    }

    /// Sends the causes given to [`start_over`](Self::start_over) to `listener`.
    #[must_use]
    pub fn on_start_over(self, listener: &'a (dyn Fn(&ModelError) + Send + Sync)) -> Self {
        Self { on_start_over: listener, ..self }
    }

    /// Tells whoever is watching that the text so far is void, and that another try follows.
    pub fn start_over(&self, cause: &ModelError) {
        (self.on_start_over)(cause);
    }

    pub(crate) fn after_summary(self, summary: Option<u32>) -> Self {
        Self { summary, ..self }
    }

    pub(crate) fn with_memo(self, memo: &'a Memo, thread: &'a [Message]) -> Self {
        Self { memo: Some((memo, thread)), ..self }
    }

    /// None if a summary, a hook or a model that wraps another has changed the messages.
    #[cfg_attr(not(feature = "http-model"), expect(dead_code))]
    pub(super) fn memo(&self) -> Option<&'a Memo> {
        self.memo.filter(|(_, thread)| std::ptr::eq(*thread, self.messages)).map(|(memo, _)| memo)
    }

    pub(crate) fn timed_by(self, clock: &'a WorkClock) -> Self {
        Self { clock: Some(clock), ..self }
    }

    #[cfg_attr(not(feature = "http-model"), allow(dead_code))]
    pub(super) fn has(&self, repair: Repair) -> bool {
        self.repairs.applied.contains(&repair)
    }

    /// Whether `model` wrote the reply, and has not refused its thinking since.
    #[cfg_attr(not(feature = "http-model"), allow(dead_code))]
    pub(super) fn is_in_series(&self, reply: &AssistantMessage, model: &str) -> bool {
        let series = reply.receipt.as_ref().map_or(0, |receipt| receipt.repairs.series);
        series == self.repairs.series && reply.is_by(model)
    }

    /// Whether `model` gets back thinking that it ties to all that came before, as Claude does.
    #[cfg_attr(not(any(feature = "anthropic", feature = "bedrock")), allow(dead_code))]
    pub(crate) fn takes_thinking(&self, reply: &AssistantMessage, model: &str) -> bool {
        self.is_in_series(reply, model) && reply.summary == self.summary
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("system", &self.system)
            .field("messages", &self.messages)
            .field("tools", &self.tools)
            .finish_non_exhaustive()
    }
}
