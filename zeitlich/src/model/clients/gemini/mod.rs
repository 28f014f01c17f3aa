//! Google's Gemini API.

mod body;
mod events;

use std::borrow::Cow;

use serde_json::Value;

use self::body::Body;
use self::events::Events;
use crate::model::http::schema::{SchemaError, arrays_with_items, loosen_loops, mend, set_apart};
use crate::model::http::{
    Client, Framing, Service, Settings, missing_key, segment, shared_setters, variable,
};
use crate::model::{Effort, Model, ModelError, Reply, Request};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "gemini",
    base_url: "https://generativelanguage.googleapis.com",
    path: "",
    key_variable: "GEMINI_API_KEY",
    url_variable: "GOOGLE_GEMINI_BASE_URL",
    headers_variable: "GEMINI_CUSTOM_HEADERS",
    own_fields: &["systemInstruction", "contents", "tools"],
    framing: Framing::ServerSentEvents,
    schema_rules,
};

/// A model behind Google's Gemini API. Clones share their connections.
///
/// ```
/// use zeitlich::model::{Effort, Gemini, Model};
///
/// let model = Gemini::new("gemini-3.8-flash", "a-key").effort(Effort::Low);
/// assert_eq!(model.name(), "gemini:gemini-3.8-flash");
/// ```
#[derive(Clone, Debug)]
pub struct Gemini {
    client: Client,
}

impl Gemini {
    /// A client that reads no variables. An invalid setting shows as the first request's error.
    pub fn new(model: impl Into<String>, key: impl AsRef<str>) -> Self {
        Self::with(Settings::new(&SERVICE, model.into(), key.as_ref()))
    }

    /// A client set up from `GOOGLE_API_KEY` or else `GEMINI_API_KEY`, and from
    /// `GOOGLE_GEMINI_BASE_URL`, `GOOGLE_GENAI_API_VERSION` and `GEMINI_CUSTOM_HEADERS`.
    ///
    /// # Errors
    ///
    /// If there is no key, or a variable is invalid.
    pub fn from_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let mut settings = Settings::from_env(&SERVICE, model.into())?;
        settings.key = variable("GOOGLE_API_KEY")?.unwrap_or(settings.key);
        if !settings.has_credentials() {
            return Err(missing_key(&SERVICE, "GOOGLE_API_KEY"));
        }
        let client = Self::with(settings);
        Ok(match variable("GOOGLE_GENAI_API_VERSION")?.as_deref() {
            Some("beta") => client.api_version("v1beta"),
            Some(version) => client.api_version(version),
            None => client,
        })
    }

    fn with(settings: Settings) -> Self {
        Self { client: Client::new(settings) }.key_header("x-goog-api-key").api_version("v1")
    }

    shared_setters!();

    /// Limits the length of a reply, thinking included. Unless set, the service decides.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("generationConfig.maxOutputTokens", tokens)
    }

    /// Sets how much work the model puts into a reply. Unless set, that depends on the model.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        self.body_field(
            "generationConfig.thinkingConfig.thinkingLevel",
            effort.as_str().to_uppercase(),
        )
    }

    /// Sets the version in the path, such as `v1beta`. `v1` unless set.
    #[must_use]
    pub fn api_version(mut self, version: impl AsRef<str>) -> Self {
        let settings = self.client.settings_mut();
        let (collection, model) = match settings.model.split_once('/') {
            Some((collection @ ("models" | "tunedModels"), model)) => (collection, model),
            _ => ("models", settings.model.as_str()),
        };
        let version = segment(version.as_ref());
        let model = segment(model);
        settings.path = format!("/{version}/{collection}/{model}:streamGenerateContent?alt=sse");
        self
    }
}

impl Model for Gemini {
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

/// Gemini knows no `const`, takes nothing beside a `$ref`, and no loop of required fields.
fn schema_rules(schema: &mut Cow<'_, Value>) -> Result<(), SchemaError> {
    mend(
        schema,
        |node| ["$ref", "$schema", "const"].iter().any(|keyword| node.contains_key(*keyword)),
        |node| {
            node.remove("$schema");
            if let Some(only) = node.remove("const") {
                node.insert("enum".to_owned(), vec![only].into());
            }
            set_apart(node)
        },
    )?;
    arrays_with_items(schema)?;
    loosen_loops(schema)
}
