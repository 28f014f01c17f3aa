//! OpenAI's chat completions API.

mod body;
mod calls;
mod events;
mod think_tags;
mod to_responses;

use self::body::Body;
use self::events::Events;
use crate::model::clients::responses;
use crate::model::error::Complaint;
use crate::model::http::{Client, Service, Settings, openai, shared_setters};
use crate::model::{Effort, Model, ModelError, Reply, Request, Tariff};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "openai",
    path: "/chat/completions",
    own_fields: &["model", "messages", "tools", "stream"],
    ..openai::SERVICE
};
static AZURE: Service = openai::on_azure("azure", &SERVICE);

/// A model behind OpenAI's chat completions API, which Azure, llama.cpp, Ollama, vLLM and
/// OpenRouter serve too. Clones share their connections.
///
/// GPT-5.6 and later take tools only in the Responses API. When a server says so, the client asks
/// there under the same name, and keeps to it. With `web_search` it asks there from the start.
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

    fn with(settings: Settings) -> Self {
        Self { client: Client::new(settings) }
    }

    openai::constructors!();
    shared_setters!();

    /// Limits the length of a reply, reasoning included. Unless set, the server decides.
    ///
    /// OpenAI's models get it as `max_completion_tokens`. Any other gets `max_tokens` too, since
    /// many compatible servers read only that.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("max_completion_tokens", tokens)
    }

    /// Sets how much work the model puts into a reply. Unless set, that depends on the model.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        self.body_field("reasoning_effort", effort.as_str())
    }
}

impl Model for OpenAi {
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
        let client = &self.client;
        let successor = || Client::new(to_responses::settings(client.settings()));
        if client.settings().web_search || client.successor.get().is_some() {
            return Box::pin(responses::reply(client.successor.get_or_init(successor), request))
                .await;
        }
        let write = |request: Request<'_>| client.serialize(Body::new(client, request)?);
        match client.reply(request, write, Events::default).await {
            Err(error)
                if error.attempt.complaint.as_ref().is_some_and(Complaint::asks_for_responses) =>
            {
                tracing::debug!(%error, "asking again in the Responses API");
                let successor = successor();
                let reply = Box::pin(responses::reply(&successor, request)).await?;
                client.successor.get_or_init(|| successor);
                Ok(reply)
            }
            reply => reply,
        }
    }
}
