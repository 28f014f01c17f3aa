//! Google's Gemini API.

mod body;
mod events;

use std::borrow::Cow;

use serde_json::Value;

use self::body::Body;
use self::events::Events;
use crate::model::http::schema::{SchemaError, arrays_with_items, loosen_loops, mend, set_apart};
use crate::model::http::vertex::Place;
use crate::model::http::{
    Client, Framing, Service, Settings, missing_key, segment, shared_setters, variable, vertex,
};
use crate::model::{Effort, Model, ModelError, Reply, Request, Tariff, TokenSource};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "gemini",
    base_url: "https://generativelanguage.googleapis.com",
    path: "",
    key_variable: "GEMINI_API_KEY",
    url_variable: "GOOGLE_GEMINI_BASE_URL",
    headers_variable: "GEMINI_CUSTOM_HEADERS",
    own_fields: &["systemInstruction", "contents", "tools"],
    max_tokens: |it| it.number("generationConfig.maxOutputTokens"),
    framing: Framing::ServerSentEvents,
    schema_rules,
};
static VERTEX: Service = Service {
    name: vertex::NAME,
    base_url: "https://aiplatform.googleapis.com",
    url_variable: "GOOGLE_VERTEX_BASE_URL",
    ..SERVICE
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
    /// What stands between the version and the method in the path.
    resource: String,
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

    /// A client for Gemini on Vertex AI, at a location such as `global` or `europe-west4`.
    pub fn vertex(
        model: impl Into<String>,
        project: impl Into<String>,
        location: impl Into<String>,
        token: TokenSource,
    ) -> Self {
        Self::at(&Place { project: project.into(), location: location.into() }, model.into(), token)
    }

    /// The same with [Google's credentials](TokenSource::google). The project is in
    /// `GOOGLE_CLOUD_PROJECT`, and the location in `GOOGLE_CLOUD_LOCATION`, or is `global`.
    /// `GOOGLE_VERTEX_BASE_URL` replaces the address.
    ///
    /// # Errors
    ///
    /// If there is no project, or a variable is invalid.
    #[cfg(feature = "vertex")]
    pub fn from_vertex_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let place = Place::from_env(&["GOOGLE_CLOUD_PROJECT"], &["GOOGLE_CLOUD_LOCATION"])?;
        let client = Self::at(&place, model.into(), TokenSource::google());
        Ok(variable(VERTEX.url_variable)?.into_iter().fold(client, Self::base_url))
    }

    fn at(place: &Place, model: String, token: TokenSource) -> Self {
        let resource = place.path("google", &model);
        let client = Client::new(place.settings(&VERTEX, model, token));
        Self { client, resource }.api_version("v1beta1")
    }

    fn with(settings: Settings) -> Self {
        let (collection, model) = match settings.model.split_once('/') {
            Some((collection @ ("models" | "tunedModels"), model)) => (collection, model),
            _ => ("models", settings.model.as_str()),
        };
        let resource = format!("/{collection}/{}", segment(model));
        Self { client: Client::new(settings), resource }
            .key_header("x-goog-api-key")
            .api_version("v1")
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

    /// Sets the version in the path, such as `v1beta`. Unless set it is `v1`, and `v1beta1` on Vertex AI.
    #[must_use]
    pub fn api_version(mut self, version: impl AsRef<str>) -> Self {
        let (version, resource) = (segment(version.as_ref()), &self.resource);
        self.client.settings_mut().path =
            format!("/{version}{resource}:streamGenerateContent?alt=sse");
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
