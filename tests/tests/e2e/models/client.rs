//! Any client behind one type, and what tests ask of it.

use zeitlich::message::{AssistantMessage, Message, Part, ToolCall};
#[cfg(feature = "bedrock")]
use zeitlich::model::Bedrock;
use zeitlich::model::{
    Anthropic, Gemini, Model, ModelError, ModelErrorKind, OpenAi, OpenAiResponses, Reply, Request,
};
use zeitlich::testing::conformance::{FakeService, Received, Script};
use zeitlich::tool::{Schema, ToolSpec};
use zeitlich_tests::Dialect;

use super::fake::{Fake, Seen, events};
use super::services::Api;
use super::wire;

pub const KEY: &str = FakeService::KEY;

#[derive(Clone, Debug)]
pub enum Client {
    Anthropic(Anthropic),
    OpenAi(OpenAi),
    Responses(OpenAiResponses),
    Gemini(Gemini),
    #[cfg(feature = "bedrock")]
    Bedrock(Bedrock),
}

/// Calls setters that all clients have.
macro_rules! set {
    ($client:expr, $($setters:tt)+) => {
        match $client {
            Client::Anthropic(model) => Client::Anthropic(model.$($setters)+),
            Client::OpenAi(model) => Client::OpenAi(model.$($setters)+),
            Client::Responses(model) => Client::Responses(model.$($setters)+),
            Client::Gemini(model) => Client::Gemini(model.$($setters)+),
            #[cfg(feature = "bedrock")]
            Client::Bedrock(model) => Client::Bedrock(model.$($setters)+),
        }
    };
}
pub(super) use set;

macro_rules! inner {
    ($client:expr, $($call:tt)+) => {
        match $client {
            Client::Anthropic(model) => model.$($call)+,
            Client::OpenAi(model) => model.$($call)+,
            Client::Responses(model) => model.$($call)+,
            Client::Gemini(model) => model.$($call)+,
            #[cfg(feature = "bedrock")]
            Client::Bedrock(model) => model.$($call)+,
        }
    };
}

impl Api {
    pub fn client(self, origin: &str) -> Client {
        self.client_with_key(origin, KEY)
    }

    /// A client for one of the vendor's models of today.
    pub fn newest(self, origin: &str) -> Client {
        let v1 = format!("{origin}/v1");
        match self {
            Self::Anthropic => {
                Client::Anthropic(Anthropic::new("claude-opus-5-6", KEY).base_url(origin))
            }
            Self::Chat => Client::OpenAi(OpenAi::new("gpt-5.5", KEY).base_url(v1)),
            Self::Responses => {
                Client::Responses(OpenAiResponses::new("gpt-6.2-sol", KEY).base_url(v1))
            }
            Self::Gemini => Client::Gemini(Gemini::new("gemini-3.8-flash", KEY).base_url(origin)),
            #[cfg(feature = "bedrock")]
            Self::Bedrock => {
                let model = Bedrock::new("eu.anthropic.claude-opus-5-6", "eu-west-1", KEY);
                Client::Bedrock(model.base_url(origin))
            }
        }
    }

    /// One whose requests for a bare prompt have nothing that a repair could take out.
    pub fn plain_client(self, origin: &str) -> Client {
        set!(self.client(origin), prompt_caching(false))
    }

    fn client_with_key(self, origin: &str, key: &str) -> Client {
        let v1 = format!("{origin}/v1");
        match self {
            Self::Anthropic => Client::Anthropic(Anthropic::new("m", key).base_url(origin)),
            Self::Chat => Client::OpenAi(OpenAi::new("m", key).base_url(v1)),
            Self::Responses => Client::Responses(OpenAiResponses::new("m", key).base_url(v1)),
            Self::Gemini => Client::Gemini(Gemini::new("m", key).base_url(origin)),
            #[cfg(feature = "bedrock")]
            Self::Bedrock => {
                let model = Bedrock::new("eu.anthropic.claude-v1:0", "eu-west-1", key);
                Client::Bedrock(model.base_url(origin))
            }
        }
    }

    /// What the model that `connect` makes sends for this request, which the fake must accept.
    pub async fn accepted<M: Model>(
        self,
        connect: impl FnOnce(&str) -> M,
        request: Request<'_>,
    ) -> Received {
        let service = self.serve(|_| Script::new().say("Hello")).await;
        connect(service.url()).reply(request).await.unwrap();
        service.take_requests().remove(0)
    }

    /// What its client makes of this stream.
    pub async fn read(self, stream: impl Into<axum::body::Body>) -> Result<Reply, ModelError> {
        let fake = Fake::start().await;
        fake.answer(events(stream));
        self.plain_client(&fake.url).ask().await
    }
}

impl From<Dialect> for Api {
    fn from(dialect: Dialect) -> Self {
        if dialect == Dialect::Anthropic { Self::Anthropic } else { Self::Chat }
    }
}

impl Client {
    pub fn new(api: impl Into<Api>, origin: &str) -> Self {
        api.into().client(origin)
    }

    pub fn with_key(api: impl Into<Api>, origin: &str, key: &str) -> Self {
        api.into().client_with_key(origin, key)
    }

    pub async fn ask(&self) -> Result<Reply, ModelError> {
        self.reply(Request::new("", &[Message::user("Hi")], &[])).await
    }
}

impl Model for Client {
    fn name(&self) -> &str {
        inner!(self, name())
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        inner!(self, check(tools))
    }

    fn context_window(&self) -> Option<u64> {
        inner!(self, context_window())
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        inner!(self, reply(request).await)
    }
}

pub async fn read(dialect: Dialect, stream: String) -> Result<Reply, ModelError> {
    Api::from(dialect).read(stream).await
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
