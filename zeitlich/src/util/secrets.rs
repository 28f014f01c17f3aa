//! Keeping keys out of messages.

use std::cmp::Reverse;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use reqwest::header::HeaderMap;

pub(crate) const REDACTED: &str = "[redacted]";

/// Shorter secrets, such as a local server's dummy key, turn up inside ordinary words.
pub(crate) const DISTINCT_LENGTH: usize = 8;

/// Everything confidential that a request carries, in each form that a service may echo.
#[derive(Clone)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(url: &Url, headers: &HeaderMap) -> Self {
        let mut secrets = Vec::new();
        for value in headers.values().filter(|value| value.is_sensitive()) {
            let value = String::from_utf8_lossy(value.as_bytes());
            secrets.extend(value.split_once(' ').map(|(_scheme, token)| token.to_owned()));
            secrets.push(value.into_owned());
        }

        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = url.username();
        let password = url.password().unwrap_or_default();
        let query = url.query().unwrap_or_default().split('&');
        let values = query.filter_map(|pair| Some(pair.split_once('=')?.1));
        secrets.extend(values.chain([user, password]).flat_map(|it| [it.to_owned(), decode(it)]));
        if !(user.is_empty() && password.is_empty()) {
            secrets.push(STANDARD.encode(format!("{}:{}", decode(user), decode(password))));
        }
        Self::new(secrets)
    }

    pub(crate) fn new(mut secrets: Vec<String>) -> Self {
        secrets.retain(|secret| !secret.is_empty());
        // One secret may hold another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn and(self, more: impl Iterator<Item = String>) -> Self {
        Self::new(self.0.into_iter().chain(more).collect())
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            text = without(&text, secret);
        }
        text
    }
}

fn without(text: &str, secret: &str) -> String {
    let mut clean = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(secret) {
        let end = start + secret.len();
        let inside_a_word = text[..start].ends_with(char::is_alphanumeric)
            || text[end..].starts_with(char::is_alphanumeric);
        if secret.len() >= DISTINCT_LENGTH || !inside_a_word {
            clean.extend([&text[copied..start], REDACTED]);
            copied = end;
        }
    }
    clean + &text[copied..]
}
