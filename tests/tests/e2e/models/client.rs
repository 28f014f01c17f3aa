//! Either client behind one type, and what tests ask of it.

use zeitlich::message::{AssistantMessage, Message, Part, ToolCall};
use zeitlich::model::{Anthropic, Model, ModelError, ModelErrorKind, OpenAi, Reply, Request};
use zeitlich::tool::{Schema, ToolSpec};
use zeitlich_tests::Dialect;

use super::fake::{Fake, Seen, events};
use super::wire;

pub const KEY: &str = "sk-0123456789abcdef";

#[derive(Clone, Debug)]
pub enum Client {
    Anthropic(Anthropic),
    OpenAi(OpenAi),
}

/// Calls setters that both clients have.
macro_rules! set {
    ($client:expr, $($setters:tt)+) => {
        match $client {
            Client::Anthropic(model) => Client::Anthropic(model.$($setters)+),
            Client::OpenAi(model) => Client::OpenAi(model.$($setters)+),
        }
    };
}
pub(super) use set;

impl Client {
    pub fn new(dialect: Dialect, origin: &str) -> Self {
        Self::with_key(dialect, origin, KEY)
    }

    pub fn with_key(dialect: Dialect, origin: &str, key: &str) -> Self {
        match dialect {
            Dialect::Anthropic => Self::Anthropic(Anthropic::new("m", key).base_url(origin)),
            Dialect::OpenAi => Self::OpenAi(OpenAi::new("m", key).base_url(format!("{origin}/v1"))),
        }
    }

    pub async fn ask(&self) -> Result<Reply, ModelError> {
        self.reply(Request::new("", &[Message::user("Hi")], &[])).await
    }
}

impl Model for Client {
    fn name(&self) -> &str {
        match self {
            Self::Anthropic(model) => model.name(),
            Self::OpenAi(model) => model.name(),
        }
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        match self {
            Self::Anthropic(model) => model.reply(request).await,
            Self::OpenAi(model) => model.reply(request).await,
        }
    }
}

/// What a client makes of this stream.
pub async fn read(dialect: Dialect, stream: String) -> Result<Reply, ModelError> {
    let fake = Fake::start().await;
    fake.answer(events(stream));
    Client::new(dialect, &fake.url).ask().await
}

/// What `model` sends to `fake` for this request.
pub async fn sent(fake: &Fake, model: &impl Model, request: Request<'_>) -> Seen {
    let is_anthropic = model.name().starts_with("anthropic:");
    fake.answer(events(wire::hello(if is_anthropic {
        Dialect::Anthropic
    } else {
        Dialect::OpenAi
    })));
    model.reply(request).await.unwrap();
    fake.last()
}

pub fn tool(name: &str) -> ToolSpec {
    ToolSpec::new(name, "Does it.", Schema::new())
}

pub fn call(id: &str, name: &str, arguments: &str) -> Part {
    Part::Call(ToolCall::new(id, name, arguments))
}

pub fn text(text: &str) -> Part {
    Part::Text(text.to_owned())
}

pub fn said(model: &str, parts: impl Into<Vec<Part>>) -> Message {
    Message::Assistant(AssistantMessage::new(model, parts.into()))
}

#[track_caller]
pub fn assert_error(error: &ModelError, kind: ModelErrorKind, words: &[&str]) {
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "`{word}` is not in: {error}");
    }
}
