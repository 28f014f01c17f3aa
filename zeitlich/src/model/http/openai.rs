//! What OpenAI's two APIs share: their variables, those of Azure, and how they count tokens.

use serde::Deserialize;

use super::schema::arrays_with_items;
use super::{Framing, Service, Settings, misconfigured, missing_key, segment, variable};
use crate::model::ModelError;
use crate::types::Usage;

/// Each API has its own name, path and fields.
pub(crate) const SERVICE: Service = Service {
    name: "",
    base_url: "https://api.openai.com/v1",
    path: "",
    key_variable: "OPENAI_API_KEY",
    url_variable: "OPENAI_BASE_URL",
    headers_variable: "OPENAI_CUSTOM_HEADERS",
    own_fields: &[],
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
        let cache_read_tokens = input.cached_tokens.unwrap_or(0).min(prompt);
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
