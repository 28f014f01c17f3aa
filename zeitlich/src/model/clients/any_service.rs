//! Choosing among the built-in clients at run time.

use std::fmt;
use std::sync::Arc;

use crate::model::{
    AnyModel, Fallback, Model, ModelError, ModelErrorKind, ModelSettings, Reply, Request, Tariff,
};
use crate::tool::ToolSpec;
use crate::util::text::excerpt;

struct Service {
    name: &'static str,
    connect: fn(&str, &ModelSettings) -> Result<AnyService, ModelError>,
}

macro_rules! services {
    ($($name:literal needs $feature:literal: $connect:expr,)*) => {
        &[$(Service {
            name: $name,
            #[cfg(feature = $feature)]
            connect: $connect,
            #[cfg(not(feature = $feature))]
            connect: |_, _| Err(ModelError::new(
                ModelErrorKind::Configuration,
                concat!(
                    "this build has no client for ", $name,
                    "; build it with zeitlich's feature `", $feature, "`",
                ),
            )),
        }),*]
    };
}

#[cfg_attr(
    not(any(
        feature = "anthropic",
        feature = "bedrock",
        feature = "gemini",
        feature = "openai-responses"
    )),
    allow(unused_macros)
)]
macro_rules! client {
    ($client:ident::$constructor:ident) => {
        |model: &str, settings: &ModelSettings| {
            Ok(AnyService(Arc::new(crate::model::$client::$constructor(model)?.apply(settings))))
        }
    };
}

const SERVICES: &[Service] = services![
    "anthropic" needs "anthropic": client!(Anthropic::from_env),
    "openai" needs "openai": client!(OpenAi::from_env),
    "openai-responses" needs "openai-responses": client!(OpenAiResponses::from_env),
    "gemini" needs "gemini": client!(Gemini::from_env),
    "bedrock" needs "bedrock": client!(Bedrock::from_env),
    "azure" needs "openai": client!(OpenAi::from_azure_env),
    "azure-responses" needs "openai-responses": client!(OpenAiResponses::from_azure_env),
    "vertex" needs "vertex": |model, settings| match model.starts_with("claude") {
        true => client!(Anthropic::from_vertex_env)(model, settings),
        false => client!(Gemini::from_vertex_env)(model, settings),
    },
];

/// A built-in client, chosen by a text such as `anthropic:claude-sonnet-5-6`.
///
/// The services are `anthropic`, `openai`, `openai-responses`, `gemini`, `bedrock`, `azure`,
/// `azure-responses` and `vertex`. Several models with commas between them make a [`Fallback`].
#[derive(Clone)]
pub struct AnyService(Arc<dyn AnyModel>);

impl AnyService {
    /// The client for `SERVICE:NAME`, set up from that service's usual variables.
    ///
    /// # Errors
    ///
    /// If there is no such service, its feature is off, or its key is missing.
    pub fn from_env(models: &str) -> Result<Self, ModelError> {
        Self::from_env_with(models, &ModelSettings::new())
    }

    /// The same, with settings that apply to every model of a list.
    ///
    /// # Errors
    ///
    /// As for [`from_env`](Self::from_env).
    pub fn from_env_with(models: &str, settings: &ModelSettings) -> Result<Self, ModelError> {
        Self::list(models, |model| {
            let (service, name) = Self::parse(model).map_err(|fix| {
                let message = format!("`{}` names no model; {fix}", excerpt(model, 200));
                ModelError::new(ModelErrorKind::Configuration, message)
            })?;
            (service.connect)(name, settings)
        })
    }

    /// The client for the `SERVICE:NAME` in a variable, unless that is unset or blank.
    pub fn from_variable(variable: &str) -> Result<Option<Self>, ModelError> {
        let model = std::env::var(variable).ok().filter(|model| !model.trim().is_empty());
        model.as_deref().map(Self::from_env).transpose()
    }

    /// Has `connect` make each model of a list with commas. Several make a [`Fallback`].
    ///
    /// # Errors
    ///
    /// The first that `connect` gives.
    pub fn list<M: Model>(
        models: &str,
        connect: impl Fn(&str) -> Result<M, ModelError>,
    ) -> Result<Self, ModelError> {
        let Some((first, others)) = models.split_once(',') else {
            return Ok(Self(Arc::new(connect(models)?)));
        };
        let mut list = Fallback::new(connect(first)?);
        for model in others.split(',') {
            list = list.or(connect(model)?);
        }
        Ok(Self(Arc::new(list)))
    }

    /// A list of `SERVICE:NAME` in its usual spelling. It reads no variable and needs no key.
    ///
    /// # Errors
    ///
    /// With what to write, if an entry has another form or an unknown service.
    pub fn normalise(models: &str) -> Result<String, String> {
        let usual = |model| Self::parse(model).map(|(it, name)| format!("{}:{name}", it.name));
        Ok(models.split(',').map(usual).collect::<Result<Vec<_>, _>>()?.join(","))
    }

    fn parse(model: &str) -> Result<(&'static Service, &str), String> {
        let (service, name) = model.trim().split_once(':').unwrap_or_default();
        let service = SERVICES.iter().find(|known| known.name.eq_ignore_ascii_case(service));
        let found = service.zip(Some(name.trim()).filter(|name| !name.is_empty()));
        found.ok_or_else(|| format!("write {}", Self::forms()))
    }

    /// The ways to name a model, for a help text: `anthropic:NAME or openai:NAME or …`.
    pub fn forms() -> String {
        Vec::from_iter(SERVICES.iter().map(|service| format!("{}:NAME", service.name))).join(" or ")
    }
}

impl Model for AnyService {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        self.0.check(tools)
    }

    fn context_window(&self) -> Option<u64> {
        self.0.context_window()
    }

    fn __tariffs(&self) -> Vec<Tariff<'_>> {
        self.0.tariffs()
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
