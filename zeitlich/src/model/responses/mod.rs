//! OpenAI's Responses API.

mod body;
mod events;

use serde_json::json;

use self::body::Body;
use self::events::Events;
use super::wire::{Client, Service, Settings, openai, shared_setters};
use super::{Model, ModelError, Reply, Request};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "openai-responses",
    path: "/responses",
    own_fields: &["model", "instructions", "input", "tools", "stream", "previous_response_id"],
    ..openai::SERVICE
};
static AZURE: Service = openai::on_azure("azure-responses", &SERVICE);

/// A model behind OpenAI's Responses API. Clones share their connections.
///
/// The service is asked to store nothing. Its reasoning is kept in the thread, encrypted.
///
/// ```
/// use zeitlich::model::{Model, OpenAiResponses};
///
/// let model = OpenAiResponses::new("gpt-6.2-sol", "a-key").body_field("reasoning.effort", "low");
/// assert_eq!(model.name(), "openai-responses:gpt-6.2-sol");
/// ```
#[derive(Clone, Debug)]
pub struct OpenAiResponses {
    client: Client,
}

impl OpenAiResponses {
    /// A client that reads no variables. An empty key is not sent. An invalid setting shows as the
    /// first request's error.
    pub fn new(model: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::with(Settings::new(&SERVICE, model.into(), key.as_ref()))
    }

    fn with(settings: Settings) -> Self {
        let reasons = !["gpt-3", "gpt-4"].iter().any(|old| settings.model.starts_with(old));
        // OpenAI includes it unasked, but not every server with its API does.
        let include = reasons.then(|| json!(["reasoning.encrypted_content"]));
        let client = Client::new(settings);
        Self { client }.body_field("store", false).body_field("include", include)
    }

    openai::constructors!();
    shared_setters!();

    /// Limits the length of a reply, reasoning included. Unless set, the service decides.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("max_output_tokens", tokens)
    }
}

impl Model for OpenAiResponses {
    fn name(&self) -> &str {
        self.client.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.client.check(tools)
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.client.reply::<Events>(Body::new(&self.client, request)?, request).await
    }
}
