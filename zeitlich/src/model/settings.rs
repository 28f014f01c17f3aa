//! The settings that every built-in client has.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ModelError, ModelErrorKind};
use crate::util::json::is_default;
use crate::util::text::excerpt;

/// How much work a model puts into a reply, thinking included.
///
/// Most models take `Low`, `Medium` and `High`. A service refuses a level that its model lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    /// No reasoning.
    None,
    /// As little reasoning as the model can do with.
    Minimal,
    /// For quick, cheap replies.
    Low,
    /// Between `Low` and `High`.
    Medium,
    /// For hard tasks.
    High,
    /// Between `High` and `Max`.
    XHigh,
    /// The most that the model can do.
    Max,
}

impl Effort {
    const ALL: [Self; 7] =
        [Self::None, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Effort {
    type Err = ModelError;

    fn from_str(text: &str) -> Result<Self, ModelError> {
        let level = Self::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
        level.ok_or_else(|| {
            let text = excerpt(text, 50);
            let levels = Self::ALL.map(Self::as_str).join(", ");
            let message = format!("`{text}` is no level of effort; write one of {levels}");
            ModelError::new(ModelErrorKind::Configuration, message)
        })
    }
}

/// Settings for a client that [`AnyService`](super::AnyService) chooses. Each has the effect of the
/// client's own setter.
///
/// ```no_run
/// use zeitlich::model::{AnyService, Effort, ModelSettings};
///
/// let settings = ModelSettings::new().effort(Effort::Low).max_tokens(8_000);
/// let model = AnyService::from_env_with("openai:gpt-6.2-sol", &settings)?;
/// # Ok::<(), zeitlich::model::ModelError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct ModelSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) effort: Option<Effort>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) body_fields: Vec<(String, Value)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) context_window: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) web_search: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) long_caching: bool,
}

impl ModelSettings {
    /// Settings that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the length of a reply, thinking included.
    pub fn max_tokens(self, tokens: u32) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Sets how much work the model puts into a reply.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Says how many tokens of input the model takes.
    pub fn context_window(self, tokens: u64) -> Self {
        Self { context_window: Some(tokens), ..self }
    }

    /// Sets whether the model may use its service's web search.
    pub fn web_search(self, on: bool) -> Self {
        Self { web_search: on, ..self }
    }

    /// Sets whether requests ask for the prompt cache's longer lifetime.
    pub fn long_caching(self, on: bool) -> Self {
        Self { long_caching: on, ..self }
    }

    /// Sets a field of every request's body, after the other settings. `null` removes it. Dots lead
    /// into objects.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.body_fields.push((name.into(), value.into()));
        self
    }
}
