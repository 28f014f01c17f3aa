use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::schema::{self, Rules, SchemaStyle};
use super::token::TokenSource;
use super::{Family, Fields, misconfigured};
use crate::model::{ModelError, Request};
use crate::tool::ToolSpec;
use crate::types::message::repairs::Repair;
use crate::util::secrets::REDACTED;

/// A time-out is added to the clock, and that panics if it overflows.
const LONGEST_TIMEOUT: Duration = Duration::from_hours(365 * 24);

/// An account that knows where its service is, and signs the requests that have no key.
#[async_trait::async_trait]
pub(crate) trait CloudAccount: Send + Sync {
    async fn base_url(&self) -> Result<String, ModelError>;
    async fn sign(&self, url: &Url, body: &[u8]) -> Result<HeaderMap, ModelError>;
}

/// How a service's events are told apart.
#[derive(Clone, Copy)]
pub(crate) enum Framing {
    ServerSentEvents,
    #[cfg(feature = "bedrock")]
    Aws,
}

/// The fixed facts of a model service.
pub(crate) struct Service {
    /// What stands before the colon in a model's name.
    pub(crate) name: &'static str,
    pub(crate) base_url: &'static str,
    /// What follows the base URL, unless that depends on the model.
    pub(crate) path: &'static str,
    pub(crate) key_variable: &'static str,
    pub(crate) url_variable: &'static str,
    pub(crate) headers_variable: &'static str,
    /// The fields of the body that only the client may write.
    pub(crate) own_fields: &'static [&'static str],
    pub(crate) max_tokens: fn(&Settings) -> Option<u64>,
    pub(crate) framing: Framing,
    pub(crate) schema_rules: Rules,
}

/// What the user has set. It is checked when it is first used, so that setters cannot fail.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) service: &'static Service,
    pub(crate) service_name: String,
    pub(crate) model: String,
    pub(crate) base_url: String,
    /// What follows the base URL, perhaps with a query. It is percent-encoded.
    pub(crate) path: String,
    pub(crate) cloud: Option<Arc<dyn CloudAccount>>,
    /// Empty for none.
    pub(crate) key: String,
    pub(crate) token: Option<TokenSource>,
    /// The header for the bare key, if it is not a bearer token.
    pub(crate) key_header: Option<String>,
    /// The user's headers by their lower-case names. Any of them may hold a secret.
    pub(crate) headers: BTreeMap<String, String>,
    /// The client's own headers, which hold none.
    pub(crate) protocol_headers: BTreeMap<&'static str, String>,
    pub(crate) fields: Fields,
    pub(crate) context_window: Option<u64>,
    pub(crate) web_search: bool,
    /// None leaves it to the client.
    pub(crate) caching: Option<bool>,
    pub(crate) long_caching: bool,
    pub(crate) schema_style: SchemaStyle,
    pub(crate) idle_timeout: Duration,
}

impl Settings {
    pub(crate) fn new(service: &'static Service, model: String, key: &str) -> Self {
        let protocol_headers = [
            ("accept", "text/event-stream"),
            ("content-type", "application/json"),
            ("user-agent", concat!("zeitlich/", env!("CARGO_PKG_VERSION"))),
        ];
        Self {
            service,
            service_name: service.name.to_owned(),
            model,
            base_url: service.base_url.to_owned(),
            path: service.path.to_owned(),
            cloud: None,
            key: key.trim().to_owned(),
            key_header: None,
            headers: BTreeMap::new(),
            protocol_headers: protocol_headers.map(|(name, value)| (name, value.into())).into(),
            token: None,
            fields: Fields::default(),
            context_window: None,
            web_search: false,
            caching: None,
            long_caching: false,
            schema_style: SchemaStyle::default(),
            // A model may think for minutes before it sends a byte.
            idle_timeout: Duration::from_secs(600),
        }
    }

    pub(super) fn name(&self) -> String {
        format!("{}:{}", self.service_name, self.model)
    }

    pub(super) fn longest_silence(&self) -> Duration {
        self.idle_timeout.min(LONGEST_TIMEOUT)
    }

    /// A tool's schema, in the form that the service is sent.
    pub(crate) fn schema<'a>(&self, tool: &'a ToolSpec) -> Result<Cow<'a, Value>, ModelError> {
        schema::adapt(tool.schema(), self.schema_style, self.service.schema_rules)
            .map_err(|error| error.explain(&self.service_name, tool.name()))
    }

    pub(crate) fn family(&self) -> Family {
        Family::of(&self.model)
    }

    pub(crate) fn searches(&self, request: Request<'_>) -> bool {
        self.web_search && request.may_search
    }

    /// Whether a request asks for caching, which it does `by_default` or not.
    pub(crate) fn caches(&self, request: Request<'_>, by_default: bool) -> bool {
        self.caching.unwrap_or(by_default || self.long_caching) && !request.has(Repair::NoCaching)
    }

    /// The schema that the service is to bind the answer to, if that is safe.
    pub(crate) fn output_schema(&self, request: Request<'_>) -> Option<Value> {
        let is_safe = request.tools.is_empty() || self.family().binds_output_beside_tools();
        // Claude cannot cite in JSON, and other models stop searching.
        let is_wanted = is_safe && !self.searches(request) && !request.has(Repair::NoOutputSchema);
        schema::for_output(request.output.filter(|_| is_wanted)?, self.service.schema_rules)
    }

    pub(crate) fn set_header(&mut self, name: &str, value: &str) {
        self.headers.insert(name.trim().to_ascii_lowercase(), value.trim().to_owned());
    }

    /// Whether a key will be sent, as such or in one of the user's headers.
    pub(crate) fn has_credentials(&self) -> bool {
        let key_headers = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];
        !self.key.is_empty()
            || self.token.is_some()
            || key_headers.iter().any(|name| self.headers.contains_key(*name))
    }

    /// Where requests go. The error does not quote the URL, which may hold a password.
    pub(crate) fn url(&self) -> Result<Url, ModelError> {
        let name = &self.service_name;
        let Service { base_url, url_variable, .. } = self.service;
        let url = Url::parse(&self.base_url).ok();
        let mut url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                misconfigured(format!(
                    "the base URL for {name} is not an http or https URL; \
                 set {url_variable} or `base_url` to one such as {base_url}"
                ))
            })?;
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        if !path.is_empty() {
            url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        }
        if !query.is_empty() {
            let both = url.query().map(|own| format!("{own}&{query}"));
            url.set_query(Some(both.as_deref().unwrap_or(query)));
        }
        Ok(url)
    }

    /// Every header of a request. The user's replace the client's.
    pub(super) fn header_map(&self) -> Result<HeaderMap, ModelError> {
        let Service { key_variable, headers_variable, .. } = self.service;
        let service = &self.service_name;
        let mut map = HeaderMap::new();
        let mut add = |name: &str, value: &str, secret: bool| {
            // Not quoted: a bad name is often a whole header, value and all.
            let name = HeaderName::try_from(name).map_err(|_| {
                misconfigured(format!(
                    "a header name for {service} is not valid in HTTP; \
                     check {headers_variable} and the calls of `header`"
                ))
            })?;
            let mut value = HeaderValue::try_from(value).map_err(|_| {
                misconfigured(format!(
                    "the `{name}` header for {service} holds a line break or a control character; \
                     remove it, from {key_variable} if this is the key"
                ))
            })?;
            value.set_sensitive(secret);
            let full = |_| misconfigured(format!("{service} has too many headers; set fewer"));
            map.try_insert(name, value).map(drop).map_err(full)
        };
        for (name, value) in &self.protocol_headers {
            add(name, value, false)?;
        }
        match &self.key_header {
            _ if self.key.is_empty() => {}
            Some(name) => add(name, &self.key, true)?,
            None => add("authorization", &format!("Bearer {}", self.key), true)?,
        }
        for (name, value) in &self.headers {
            add(name, value, true)?;
        }
        Ok(map)
    }

    pub(super) fn check_fields(&self) -> Result<(), ModelError> {
        let Service { name, own_fields, .. } = self.service;
        match own_fields.iter().find(|field| self.fields.values.contains_key(**field)) {
            None => Ok(()),
            Some(field) => Err(misconfigured(format!(
                "the {name} client writes `{field}` itself; remove that `body_field`"
            ))),
        }
    }

    /// The body's extra fields, less those that services refuse when no tool is on offer.
    pub(crate) fn extra_fields(&self, has_tools: bool) -> Fields {
        let needs_tools =
            |name: &str| matches!(name, "tool_choice" | "parallel_tool_calls" | "toolConfig");
        let mut fields = self.fields.clone();
        fields.values.retain(|name, _| has_tools || !needs_tools(name));
        fields
    }

    /// The longest reply that requests ask for.
    pub(crate) fn max_tokens(&self) -> Option<u64> {
        (self.service.max_tokens)(self)
    }

    pub(crate) fn number(&self, path: &str) -> Option<u64> {
        self.fields.get(path)?.as_u64()
    }
}

/// `text` as one segment of a path, or as a value in a query.
pub(crate) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The part of a URL that is safe to show: credentials, path and query may all hold a secret.
pub(super) fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let valid_names = self.headers.keys().filter(|name| HeaderName::try_from(*name).is_ok());
        f.debug_struct("Settings")
            .field("model", &self.model)
            .field("origin", &self.url().ok().as_ref().map(origin))
            .field("key", &(!self.key.is_empty()).then_some(REDACTED))
            .field("headers", &valid_names.collect::<Vec<_>>())
            .field("fields", &self.fields.values.keys().collect::<Vec<_>>())
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}
