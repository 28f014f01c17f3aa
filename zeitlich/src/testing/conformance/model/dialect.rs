//! What a fake service is told to say, and how that is put on the wire.

use std::time::Duration;

use serde_json::Value;

use crate::model::StopReason;
use crate::types::Usage;

/// A model service's side of its wire format.
pub trait Dialect: Send + Sync + 'static {
    /// The body of the 200 that says what `script` says.
    ///
    /// # Errors
    ///
    /// Why the service would refuse this request. The stricter that is, the more the suite shows.
    fn stream(&self, request: &Received, script: &Script) -> Result<Vec<u8>, String>;

    /// The answer in place of a stream.
    fn refuse(&self, trouble: &Trouble) -> Refusal;

    /// The media type of a stream.
    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    /// What of a request's body the prompt cache goes by: all but the marks that ask for caching.
    fn cached(&self, body: Value) -> Value {
        body
    }
}

/// A request that a [`FakeService`](super::FakeService) has received.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Received {
    /// The path and the query.
    pub target: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: String,
}

impl Received {
    /// The value of the header with this lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

/// What a service says to one request: its reasoning, then its text, then its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Script {
    /// If the model reasons: letters and digits, which the signature that it needs back must hold.
    pub signature: Option<String>,
    /// The pieces of the text.
    pub text: Vec<String>,
    /// The calls.
    pub calls: Vec<ScriptedCall>,
    /// The tokens to report, as far as the service reports them.
    pub usage: Usage,
    /// Why the model stops. With none, an event that reports an overload ends the stream.
    pub stop: Option<StopReason>,
    pub(super) delivery: Delivery,
}

/// A call in a [`Script`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptedCall {
    /// Its id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The pieces of its arguments, which may be none, or not add up to JSON.
    pub arguments: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Delivery {
    Whole,
    /// In pieces of this many bytes.
    Split(usize),
    /// Without this many bytes at the end.
    Cut(usize),
    /// Half of it, and then nothing.
    Stalled,
    Refused(Trouble),
}

impl Script {
    /// A finished reply that says nothing, and costs 10 input and 5 output tokens.
    pub fn new() -> Self {
        Self {
            signature: None,
            text: Vec::new(),
            calls: Vec::new(),
            usage: Usage::new(10, 5),
            stop: Some(StopReason::Finished),
            delivery: Delivery::Whole,
        }
    }

    /// Sets the [`signature`](Self::signature).
    pub fn signed(self, signature: impl Into<String>) -> Self {
        Self { signature: Some(signature.into()), ..self }
    }

    /// Adds a piece of text.
    pub fn say(mut self, text: impl Into<String>) -> Self {
        self.text.push(text.into());
        self
    }

    /// Adds a call, with the pieces of its arguments.
    pub fn call(mut self, id: &str, name: &str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&piece| piece.to_owned()).collect();
        self.calls.push(ScriptedCall { id: id.to_owned(), name: name.to_owned(), arguments });
        self
    }

    /// Sets [`stop`](Self::stop).
    pub fn ending(self, stop: Option<StopReason>) -> Self {
        Self { stop, ..self }
    }

    /// Ends the body cleanly, but this many bytes early.
    pub fn cut(self, missing: usize) -> Self {
        Self { delivery: Delivery::Cut(missing), ..self }
    }

    /// Sends half of the body, and keeps the connection open.
    pub fn stalled(self) -> Self {
        Self { delivery: Delivery::Stalled, ..self }
    }
}

impl Default for Script {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Trouble> for Script {
    fn from(trouble: Trouble) -> Self {
        Self { delivery: Delivery::Refused(trouble), ..Self::new() }
    }
}

/// Why a service gives no stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trouble {
    /// A rate limit, with the wait to ask for in whole seconds.
    RateLimit(Duration),
    /// It is overloaded.
    Overload,
    /// The thread does not fit the model.
    ContextOverflow,
    /// The key is not valid.
    BadKey,
    /// The request is not valid, for the reason that [`Dialect::stream`] gave.
    Invalid(String),
}

/// An error's status, headers and body.
#[derive(Clone, Debug)]
#[must_use]
pub struct Refusal {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) body: Value,
}

impl Refusal {
    /// An answer with a body of JSON.
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: vec![("content-type", "application/json".to_owned())], body }
    }

    /// Adds a header.
    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}
