//! OpenAI's chat completions API.

mod body;
mod calls;
mod events;

use serde_json::json;

use self::body::Body;
use self::events::Events;
use super::wire::{Client, Service, Settings, missing_key, shared_setters, variable};
use super::{Model, ModelError, Reply, Request};

static SERVICE: Service = Service {
    name: "openai",
    base_url: "https://api.openai.com/v1",
    path: "/chat/completions",
    key_variable: "OPENAI_API_KEY",
    url_variable: "OPENAI_BASE_URL",
    headers_variable: "OPENAI_CUSTOM_HEADERS",
    own_fields: &["model", "messages", "tools", "stream"],
};

const HEADER_VARIABLES: [(&str, &str); 2] =
    [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];

/// A model behind OpenAI's chat completions API, which llama.cpp, Ollama and vLLM serve too.
/// Clones share their connections.
///
/// ```
/// use zeitlich::model::{Model, OpenAi};
///
/// let model = OpenAi::new("qwen3", "").base_url("http://127.0.0.1:8080/v1");
/// assert_eq!(model.name(), "openai:qwen3");
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi {
    client: Client,
}

impl OpenAi {
    /// A client that reads no variables. An empty key is not sent. An invalid setting shows as the
    /// first request's error.
    pub fn new(model: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::with(Settings::new(&SERVICE, model.into(), key.as_ref()))
    }

    /// A client set up from `OPENAI_API_KEY`, `OPENAI_BASE_URL`, `OPENAI_ORG_ID`,
    /// `OPENAI_PROJECT_ID` and `OPENAI_CUSTOM_HEADERS`.
    ///
    /// # Errors
    ///
    /// If a variable is invalid, or there is no key and the server is OpenAI's own.
    pub fn from_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let mut settings = Settings::from_env(&SERVICE, model.into())?;
        if !settings.has_credentials() && settings.url()?.as_str().starts_with(SERVICE.base_url) {
            return Err(missing_key(&SERVICE, "OPENAI_BASE_URL for a server that needs none"));
        }
        for (header, name) in HEADER_VARIABLES {
            if let Some(value) = variable(name)? {
                settings.headers.entry(header.to_owned()).or_insert(value);
            }
        }
        Ok(Self::with(settings))
    }

    fn with(settings: Settings) -> Self {
        let client = Client::new(settings);
        Self { client }.body_field("stream_options", json!({ "include_usage": true }))
    }

    shared_setters!();

    /// Limits the length of a reply, reasoning included. Unless set, the server decides.
    ///
    /// It is sent as `max_completion_tokens`. For a server that knows only the older `max_tokens`,
    /// use [`body_field`](Self::body_field).
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("max_completion_tokens", tokens)
    }
}

impl Model for OpenAi {
    fn name(&self) -> &str {
        self.client.name()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.client.reply::<Events>(Body::new(&self.client, request)?, request).await
    }
}
