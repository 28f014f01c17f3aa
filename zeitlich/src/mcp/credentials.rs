use std::fmt;

use crate::util::secrets::{DISTINCT_LENGTH, Secrets};

/// What the name of a flag, a variable or a header that takes a key has in it.
const KEY_WORDS: &[&str] = &["auth", "cookie", "credential", "key", "pass", "secret", "token"];

/// What one [`McpCaller`](super::McpCaller) shows to a server, beside the server's own settings.
#[derive(Clone, Default)]
#[must_use]
pub struct Credentials {
    pub(super) headers: Vec<(String, String)>,
    pub(super) env: Vec<(String, String)>,
}

impl Credentials {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the header `Authorization: Bearer TOKEN`, for a URL.
    pub fn bearer(self, token: impl fmt::Display) -> Self {
        self.header("Authorization", format!("Bearer {token}"))
    }

    /// Sets a header, for a URL.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a variable, for a program. The program is started again when its variables change.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The values that are keys for certain, and so are taken even out of a result.
    pub(super) fn keys(&self, common_headers: &[(String, String)]) -> Secrets {
        let all = self.headers.iter().chain(&self.env).chain(common_headers);
        let keys = all.filter(|(name, _)| names_a_key(name));
        let keys = keys.filter_map(|(_, value)| value.split_whitespace().last());
        Secrets::new(keys.filter(|it| it.len() >= DISTINCT_LENGTH).map(str::to_owned).collect())
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.headers.iter().chain(&self.env).map(|(name, _)| name)).finish()
    }
}

pub(super) fn names_a_key(name: &str) -> bool {
    KEY_WORDS.iter().any(|word| name.to_lowercase().contains(word))
}
