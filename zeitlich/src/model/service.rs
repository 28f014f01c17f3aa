//! Choosing among the built-in clients at run time.

use std::fmt;

use super::{AnyModel, Model, ModelError, ModelErrorKind, Reply, Request};

type Connect = fn(&str) -> Result<Box<dyn AnyModel>, ModelError>;

const SERVICES: &[(&str, Connect)] = &[
    #[cfg(feature = "anthropic")]
    ("anthropic", |name| Ok(Box::new(super::Anthropic::from_env(name)?))),
    #[cfg(feature = "openai")]
    ("openai", |name| Ok(Box::new(super::OpenAi::from_env(name)?))),
];

/// One of the built-in clients, chosen by a text such as `anthropic:claude-sonnet-4-5`.
pub struct AnyService(Box<dyn AnyModel>);

impl AnyService {
    /// The client for `SERVICE:NAME`, set up from that service's usual variables.
    ///
    /// # Errors
    ///
    /// If there is no such service in this build, or its key is missing.
    pub fn from_env(model: &str) -> Result<Self, ModelError> {
        let ((_, connect), name) = Self::parse(model).map_err(|fix| {
            ModelError::new(
                ModelErrorKind::Configuration,
                format!("`{model}` names no model; {fix}"),
            )
        })?;
        connect(name).map(Self)
    }

    /// The client for the `SERVICE:NAME` in a variable, unless that is unset or blank.
    pub fn from_variable(variable: &str) -> Result<Option<Self>, ModelError> {
        let model = std::env::var(variable).ok().filter(|model| !model.trim().is_empty());
        model.as_deref().map(Self::from_env).transpose()
    }

    /// The text in its usual spelling. The error says what to write.
    pub(crate) fn normalise(model: &str) -> Result<String, String> {
        Self::parse(model).map(|((service, _), name)| format!("{service}:{name}"))
    }

    fn parse(model: &str) -> Result<((&'static str, Connect), &str), String> {
        let (service, name) = model.trim().split_once(':').unwrap_or_default();
        let service = SERVICES.iter().find(|(known, _)| known.eq_ignore_ascii_case(service));
        let found = service.copied().zip(Some(name.trim()).filter(|name| !name.is_empty()));
        found.ok_or_else(|| format!("write {}", Self::forms()))
    }

    pub(crate) fn forms() -> String {
        Vec::from_iter(SERVICES.iter().map(|(service, _)| format!("{service}:NAME"))).join(" or ")
    }
}

impl Model for AnyService {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.0.reply(request).await
    }
}

impl fmt::Debug for AnyService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyService").field(&self.0.name()).finish()
    }
}
