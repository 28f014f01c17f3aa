use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::misconfigured;
use crate::model::ModelError;
use crate::secrets::REDACTED;

/// The fixed facts of a model service.
pub(crate) struct Service {
    /// What stands before the colon in a model's name.
    pub(crate) name: &'static str,
    pub(crate) base_url: &'static str,
    /// What follows the base URL.
    pub(crate) path: &'static str,
    pub(crate) key_variable: &'static str,
    pub(crate) url_variable: &'static str,
    pub(crate) headers_variable: &'static str,
    /// The fields of the body that only the client may write.
    pub(crate) own_fields: &'static [&'static str],
}

/// What the user has set. It is checked when it is first used, so that setters cannot fail.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) service: &'static Service,
    pub(crate) model: String,
    pub(crate) base_url: String,
    /// Empty for none.
    pub(crate) key: String,
    /// The header for the bare key, if it is not a bearer token.
    pub(crate) key_header: Option<String>,
    /// The user's headers by their lower-case names. Any of them may hold a secret.
    pub(crate) headers: BTreeMap<String, String>,
    /// The client's own headers, which hold none.
    pub(crate) protocol_headers: BTreeMap<&'static str, String>,
    pub(crate) fields: Map<String, Value>,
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
            model,
            base_url: service.base_url.to_owned(),
            key: key.trim().to_owned(),
            key_header: None,
            headers: BTreeMap::new(),
            protocol_headers: protocol_headers.map(|(name, value)| (name, value.into())).into(),
            fields: Map::new(),
            // A model may think for minutes before it sends a byte.
            idle_timeout: Duration::from_secs(600),
        }
    }

    pub(crate) fn set_header(&mut self, name: &str, value: &str) {
        self.headers.insert(name.trim().to_ascii_lowercase(), value.trim().to_owned());
    }

    /// Whether a key will be sent, as such or in one of the user's headers.
    pub(crate) fn has_credentials(&self) -> bool {
        !self.key.is_empty()
            || ["authorization", "x-api-key"].iter().any(|name| self.headers.contains_key(*name))
    }

    /// Where requests go. The error does not quote the URL, which may hold a password.
    pub(crate) fn url(&self) -> Result<Url, ModelError> {
        let Service { name, base_url, path, url_variable, .. } = self.service;
        let url = Url::parse(&self.base_url).ok();
        let mut url =
            url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                misconfigured(format!(
                    "the base URL for {name} is not an http or https URL; \
                 set {url_variable} or `base_url` to one such as {base_url}"
                ))
            })?;
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        Ok(url)
    }

    /// Every header of a request. The user's replace the client's.
    pub(super) fn header_map(&self) -> Result<HeaderMap, ModelError> {
        let Service { name: service, key_variable, headers_variable, .. } = self.service;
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
        match own_fields.iter().find(|field| self.fields.contains_key(**field)) {
            None => Ok(()),
            Some(field) => Err(misconfigured(format!(
                "the {name} client writes `{field}` itself; remove that `body_field`"
            ))),
        }
    }

    /// The body's extra fields, less those that services refuse when no tool is on offer.
    pub(crate) fn extra_fields(&self, has_tools: bool) -> BTreeMap<&str, &Value> {
        let needs_tools = |name| matches!(name, "tool_choice" | "parallel_tool_calls");
        let fields = self.fields.iter().map(|(name, value)| (name.as_str(), value));
        fields
            .filter(|(name, value)| !value.is_null() && (has_tools || !needs_tools(name)))
            .collect()
    }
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
            .field("fields", &self.fields.keys().collect::<Vec<_>>())
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}
