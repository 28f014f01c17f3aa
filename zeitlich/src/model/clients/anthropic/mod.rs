//! Anthropic's messages API.

mod body;
mod events;

use serde_json::json;

use self::body::Body;
use self::events::Events;
use crate::model::http::schema::plain_argument_names;
use crate::model::http::vertex::Place;
use crate::model::http::{
    Client, Framing, Service, Settings, missing_key, shared_setters, variable, vertex,
};
use crate::model::{Effort, Model, ModelError, Reply, Request, Tariff, TokenSource};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "anthropic",
    base_url: "https://api.anthropic.com",
    path: "/v1/messages",
    key_variable: "ANTHROPIC_API_KEY",
    url_variable: "ANTHROPIC_BASE_URL",
    headers_variable: "ANTHROPIC_CUSTOM_HEADERS",
    own_fields: &["model", "system", "messages", "tools", "stream"],
    max_tokens: body::max_tokens,
    framing: Framing::ServerSentEvents,
    schema_rules: plain_argument_names,
};
static VERTEX: Service = Service {
    name: vertex::NAME,
    base_url: "https://aiplatform.googleapis.com/v1",
    url_variable: "ANTHROPIC_VERTEX_BASE_URL",
    ..SERVICE
};

const API_VERSION: &str = "2026-10-21";

/// A model behind Anthropic's messages API. Clones share their connections.
///
/// ```
/// use zeitlich::model::{Anthropic, Effort, Model};
///
/// let model = Anthropic::new("claude-sonnet-5-6", "a-key").effort(Effort::High);
/// assert_eq!(model.name(), "anthropic:claude-sonnet-5-6");
/// ```
#[derive(Clone, Debug)]
pub struct Anthropic {
    pub(in crate::model) client: Client,
}

/// How much an [`Anthropic`] model thinks before it answers. Not every model takes every form:
/// the newest take only `Adaptive`, and are steered with [`Anthropic::effort`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// As much as the model sees fit.
    Adaptive,
    /// Up to this many tokens: at least 1,024, and fewer than [`Anthropic::max_tokens`].
    Budget(u32),
    /// Not at all.
    Disabled,
}

impl Anthropic {
    /// A client that reads no variables. An invalid setting shows as the first request's error.
    pub fn new(model: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::with(Settings::new(&SERVICE, model.into(), key.as_ref()))
    }

    /// A client set up from `ANTHROPIC_API_KEY` or else `ANTHROPIC_AUTH_TOKEN`, and from
    /// `ANTHROPIC_BASE_URL` and `ANTHROPIC_CUSTOM_HEADERS`.
    ///
    /// # Errors
    ///
    /// If there is no key, or a variable is invalid.
    pub fn from_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let mut settings = Settings::from_env(&SERVICE, model.into())?;
        if settings.key.is_empty() {
            settings.key = variable("ANTHROPIC_AUTH_TOKEN")?.unwrap_or_default();
        }
        if !settings.has_credentials() {
            return Err(missing_key(&SERVICE, "ANTHROPIC_AUTH_TOKEN for a gateway"));
        }
        Ok(Self::with(settings))
    }

    /// A client for Claude on Vertex AI, at a location such as `global` or `us-east5`.
    pub fn vertex(
        model: impl Into<String>,
        project: impl Into<String>,
        location: impl Into<String>,
        token: TokenSource,
    ) -> Self {
        Self::at(&Place { project: project.into(), location: location.into() }, model.into(), token)
    }

    /// The same with [Google's credentials](TokenSource::google). The project is in
    /// `ANTHROPIC_VERTEX_PROJECT_ID` or else `GOOGLE_CLOUD_PROJECT`, and the location in
    /// `CLOUD_ML_REGION` or else `GOOGLE_CLOUD_LOCATION`, or is `global`.
    /// `ANTHROPIC_VERTEX_BASE_URL` replaces the address.
    ///
    /// # Errors
    ///
    /// If there is no project, or a variable is invalid.
    #[cfg(feature = "vertex")]
    pub fn from_vertex_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let place = Place::from_env(
            &["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"],
            &["CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"],
        )?;
        let client = Self::at(&place, model.into(), TokenSource::google());
        Ok(variable(VERTEX.url_variable)?.into_iter().fold(client, Self::base_url))
    }

    fn at(place: &Place, model: String, token: TokenSource) -> Self {
        let mut settings = place.settings(&VERTEX, model, token);
        settings.base_url += "/v1";
        settings.path = place.path("anthropic", &settings.model) + ":streamRawPredict";
        Self::with(settings)
    }

    fn with(settings: Settings) -> Self {
        Self { client: Client::new(settings) }.api_version(API_VERSION)
    }

    shared_setters!();

    /// Limits the length of a reply, thinking included. Unless set, it is the model's own limit
    /// from Claude 4.5 on, and otherwise 16,384 tokens on top of any thinking budget.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("max_tokens", tokens)
    }

    /// Sets how much work the model puts into a reply. Unless set, that depends on the model.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        self.body_field("output_config.effort", effort.as_str())
    }

    /// Sets how much the model thinks. Unless set, that depends on the model.
    #[must_use]
    pub fn thinking(self, thinking: Thinking) -> Self {
        let field = match thinking {
            Thinking::Adaptive => json!({ "type": "adaptive" }),
            Thinking::Budget(tokens) => json!({ "type": "enabled", "budget_tokens": tokens }),
            Thinking::Disabled => json!({ "type": "disabled" }),
        };
        self.body_field("thinking", field)
    }

    /// Sets the `anthropic-version` header. `2026-10-21` unless set.
    #[must_use]
    pub fn api_version(mut self, version: impl Into<String>) -> Self {
        self.client.settings_mut().protocol_headers.insert("anthropic-version", version.into());
        self
    }
}

impl Model for Anthropic {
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
        let write = |request: Request<'_>| self.client.serialize(Body::new(&self.client, request)?);
        self.client.reply(request, write, Events::default).await
    }
}
