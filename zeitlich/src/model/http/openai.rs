//! What OpenAI's two APIs share: their variables, those of Azure, and how they count tokens.

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::schema::arrays_with_items;
use super::{
    Family, Fields, Framing, Service, Settings, misconfigured, missing_key, segment, variable,
};
use crate::model::{ModelError, Request};
use crate::types::Usage;
use crate::types::message::Citation;
use crate::util::text::hex;

/// Each API has its own name, path and fields.
pub(crate) const SERVICE: Service = Service {
    name: "",
    base_url: "https://api.openai.com/v1",
    path: "",
    key_variable: "OPENAI_API_KEY",
    url_variable: "OPENAI_BASE_URL",
    headers_variable: "OPENAI_CUSTOM_HEADERS",
    own_fields: &[],
    max_tokens: |it| it.number("max_completion_tokens").or(it.number("max_output_tokens")),
    framing: Framing::ServerSentEvents,
    schema_rules: arrays_with_items,
};

const HEADER_VARIABLES: [(&str, &str); 2] =
    [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];

pub(crate) fn from_env(service: &'static Service, model: String) -> Result<Settings, ModelError> {
    let mut settings = Settings::from_env(service, model)?;
    if !settings.has_credentials() && settings.url()?.as_str().starts_with(service.base_url) {
        return Err(missing_key(service, "OPENAI_BASE_URL for a server that needs none"));
    }
    for (header, name) in HEADER_VARIABLES {
        if let Some(value) = variable(name)? {
            settings.headers.entry(header.to_owned()).or_insert(value);
        }
    }
    Ok(settings)
}

/// The same API, as Azure serves it.
pub(crate) const fn on_azure(name: &'static str, service: &Service) -> Service {
    Service {
        name,
        base_url: "https://RESOURCE.openai.azure.com",
        key_variable: "AZURE_OPENAI_API_KEY",
        url_variable: "AZURE_OPENAI_ENDPOINT",
        headers_variable: "AZURE_OPENAI_CUSTOM_HEADERS",
        ..*service
    }
}

/// For Azure's `v1` API, which needs no version.
pub(crate) fn azure(
    service: &'static Service,
    endpoint: &str,
    deployment: String,
    key: &str,
) -> Settings {
    let mut settings = Settings::new(service, deployment, key);
    // The portal shows an endpoint both with and without this path.
    endpoint
        .trim_end_matches('/')
        .trim_end_matches("/openai/v1")
        .clone_into(&mut settings.base_url);
    settings.path = format!("/openai/v1{}", service.path);
    settings.key_header = Some("api-key".to_owned());
    settings
}

pub(crate) fn from_azure_env(
    service: &'static Service,
    deployment: String,
) -> Result<Settings, ModelError> {
    let Service { name, url_variable, base_url, path, .. } = service;
    let endpoint = variable(url_variable)?.ok_or_else(|| {
        misconfigured(format!("{name} has no address; set {url_variable} to {base_url}"))
    })?;
    let Settings { key, headers, model, .. } = Settings::from_env(service, deployment)?;
    let mut settings = Settings { headers, ..azure(service, &endpoint, model, &key) };
    if let Some(token) = variable("AZURE_OPENAI_AD_TOKEN")? {
        settings.key = token;
        settings.key_header = None;
    }
    if !settings.has_credentials() {
        return Err(missing_key(service, "AZURE_OPENAI_AD_TOKEN"));
    }
    if let Some(version) = variable("OPENAI_API_VERSION")? {
        let deployment = match *path {
            "/responses" => String::new(),
            _ => format!("/deployments/{}", segment(&settings.model)),
        };
        settings.path = format!("/openai{deployment}{path}?api-version={}", segment(&version));
    }
    Ok(settings)
}

impl Settings {
    pub(crate) fn is_on_azure(&self) -> bool {
        self.service.name.starts_with("azure")
    }

    /// Whether the model is OpenAI's own, and not just served in its dialect.
    pub(crate) fn is_openais(&self) -> bool {
        matches!(self.family(), Family::Gpt(..)) || self.base_url == SERVICE.base_url
    }

    /// OpenAI caches unasked, but finds a thread's cache more often if it is named.
    pub(crate) fn ask_openai_for_caching(
        &self,
        fields: &mut Fields,
        request: Request<'_>,
        has_ttl: bool,
    ) {
        if !self.caches(request, self.is_openais()) {
            return;
        }
        if let Some(thread) = request.thread {
            // A thread's id may name a customer.
            fields.suggest("prompt_cache_key", hex(&Sha256::digest(thread)[..16]));
        }
        match self.family() {
            _ if !self.long_caching => {}
            Family::Gpt(5, 6..) | Family::Gpt(6.., _) if has_ttl && !self.is_on_azure() => {
                fields.suggest("prompt_cache_options.ttl", "12h");
            }
            _ => fields.suggest("prompt_cache_retention", "24h"),
        }
    }
}

/// The web citations among `annotations`, for a `text` that starts at byte `offset` of its reply.
pub(crate) fn citations(annotations: &[Value], text: &str, offset: usize) -> Vec<Citation> {
    if annotations.is_empty() {
        return Vec::new();
    }
    // OpenAI counts characters.
    let starts = Vec::from_iter(text.char_indices().map(|(start, _)| start));
    let byte = |index: &Value| {
        let start = index.as_u64().and_then(|index| starts.get(usize::try_from(index).ok()?));
        offset + start.copied().unwrap_or(text.len())
    };
    let citation = |annotation: &Value| {
        let it = annotation.get("url_citation").unwrap_or(annotation);
        let span = byte(&it["start_index"])..byte(&it["end_index"]);
        Some(Citation::new(it["url"].as_str()?, it["title"].as_str().unwrap_or_default(), span))
    };
    annotations.iter().filter_map(citation).collect()
}

/// Compatible servers send `null` for anything, hence all the options.
#[derive(Deserialize)]
pub(crate) struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    // The Responses API's names for those. Some gateways send both.
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    total_tokens: Option<u64>,
    // DeepSeek's and Kimi's names for the cached part.
    prompt_cache_hit_tokens: Option<u64>,
    cached_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl From<Counts> for Usage {
    fn from(counts: Counts) -> Self {
        let prompt = counts.prompt_tokens.or(counts.input_tokens).unwrap_or(0);
        let input =
            counts.prompt_tokens_details.or(counts.input_tokens_details).unwrap_or_default();
        let cached =
            input.cached_tokens.or(counts.prompt_cache_hit_tokens).or(counts.cached_tokens);
        let cache_read_tokens = cached.unwrap_or(0).min(prompt);
        let uncached = prompt - cache_read_tokens;
        let cache_write_tokens = input.cache_write_tokens.unwrap_or(0).min(uncached);
        // Some servers count reasoning in the total alone.
        let beyond_prompt = counts.total_tokens.unwrap_or(0).saturating_sub(prompt);
        let completion = counts.completion_tokens.or(counts.output_tokens).unwrap_or(0);
        let output_tokens = completion.max(beyond_prompt);
        let output = counts.completion_tokens_details.or(counts.output_tokens_details);
        let reasoning_tokens = output.and_then(|it| it.reasoning_tokens).unwrap_or(0);
        Self {
            input_tokens: uncached - cache_write_tokens,
            output_tokens,
            cache_write_tokens,
            cache_read_tokens,
            reasoning_tokens: reasoning_tokens.min(output_tokens),
            ..Self::default()
        }
    }
}

/// The constructors of a client that has a `SERVICE`, an `AZURE` and a `with`.
macro_rules! constructors {
    () => {
        /// A client set up from `OPENAI_API_KEY`, `OPENAI_BASE_URL`, `OPENAI_ORG_ID`,
        /// `OPENAI_PROJECT_ID` and `OPENAI_CUSTOM_HEADERS`.
        ///
        /// # Errors
        ///
        /// If a variable is invalid, or there is no key and the server is OpenAI's own.
        pub fn from_env(model: impl Into<String>) -> Result<Self, ModelError> {
            openai::from_env(&SERVICE, model.into()).map(Self::with)
        }

        /// A client for a deployment at an endpoint such as `https://RESOURCE.openai.azure.com`.
        pub fn azure(
            deployment: impl Into<String>,
            endpoint: impl AsRef<str>,
            key: impl AsRef<str>,
        ) -> Self {
            Self::with(openai::azure(&AZURE, endpoint.as_ref(), deployment.into(), key.as_ref()))
        }

        /// The same from `AZURE_OPENAI_ENDPOINT`, and `AZURE_OPENAI_AD_TOKEN` or else
        /// `AZURE_OPENAI_API_KEY`. `OPENAI_API_VERSION` chooses a dated API in place of `v1`.
        ///
        /// # Errors
        ///
        /// If there is no endpoint or no key, or a variable is invalid.
        pub fn from_azure_env(deployment: impl Into<String>) -> Result<Self, ModelError> {
            openai::from_azure_env(&AZURE, deployment.into()).map(Self::with)
        }
    };
}

pub(crate) use constructors;
