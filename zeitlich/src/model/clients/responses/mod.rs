//! OpenAI's Responses API.

mod body;
mod events;

use serde_json::json;

use self::body::Body;
use self::events::Events;
use crate::model::http::{Client, Service, Settings, openai, shared_setters};
use crate::model::{Effort, Model, ModelError, Reply, Request, Tariff};
use crate::tool::ToolSpec;

pub(super) static SERVICE: Service = Service {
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
/// use zeitlich::model::{Effort, Model, OpenAiResponses};
///
/// let model = OpenAiResponses::new("gpt-6.2-sol", "a-key").effort(Effort::Low);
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

    fn with(mut settings: Settings) -> Self {
        set_defaults(&mut settings);
        Self { client: Client::new(settings) }
    }

    openai::constructors!();
    shared_setters!();

    /// Limits the length of a reply, reasoning included. Unless set, the service decides.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("max_output_tokens", tokens)
    }

    /// Sets how much work the model puts into a reply. Unless set, that depends on the model.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        self.body_field("reasoning.effort", effort.as_str())
    }
}

impl Model for OpenAiResponses {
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
        reply(&self.client, request).await
    }
}

pub(super) fn set_defaults(settings: &mut Settings) {
    settings.fields.set("store", false.into());
    let reasons = !["gpt-3", "gpt-4"].iter().any(|old| settings.model.starts_with(old));
    if reasons {
        // OpenAI includes it unasked, but not every server with its API does.
        settings.fields.set("include", json!(["reasoning.encrypted_content"]));
    }
}

pub(super) async fn reply(client: &Client, request: Request<'_>) -> Result<Reply, ModelError> {
    let write = |request: Request<'_>| client.serialize(Body::new(client, request)?);
    client.reply(request, write, Events::default).await
}
