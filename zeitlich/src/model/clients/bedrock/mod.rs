//! Amazon Bedrock's Converse API.

mod account;
mod blocks;
mod body;
mod events;
mod turns;

use std::sync::Arc;

use self::account::Account;
use self::body::Body;
use self::events::Events;
use crate::model::http::schema::plain_argument_names;
use crate::model::http::{
    Client, Framing, Service, Settings, misconfigured, segment, shared_setters, variable,
};
use crate::model::{Effort, Model, ModelError, Reply, Request, Tariff};
use crate::tool::ToolSpec;

static SERVICE: Service = Service {
    name: "bedrock",
    base_url: "https://bedrock-runtime.REGION.amazonaws.com",
    path: "",
    key_variable: "AWS_BEARER_TOKEN_BEDROCK",
    url_variable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    headers_variable: "BEDROCK_CUSTOM_HEADERS",
    own_fields: &["system", "messages", "toolConfig"],
    // AWS documents the model's own limit as the default, but gives Claude 4,096 tokens.
    max_tokens: |it| it.number("inferenceConfig.maxTokens").or(it.family().output_limit()),
    framing: Framing::Aws,
    schema_rules: plain_argument_names,
};

/// A model behind Amazon Bedrock's Converse API. Clones share their connections and credentials.
///
/// ```
/// use zeitlich::model::{Bedrock, Model};
///
/// let model = Bedrock::new("eu.amazon.nova-pro-v1:0", "eu-west-1", "an-api-key").max_tokens(4096);
/// assert_eq!(model.name(), "bedrock:eu.amazon.nova-pro-v1:0");
/// ```
#[derive(Clone, Debug)]
pub struct Bedrock {
    client: Client,
}

impl Bedrock {
    /// A client with a Bedrock API key, which reads no variables. `model` is an id or an ARN. An
    /// invalid setting shows as the first request's error.
    pub fn new(model: impl Into<String>, region: impl Into<String>, key: impl AsRef<str>) -> Self {
        let settings = Settings::new(&SERVICE, model.into(), key.as_ref());
        Self::with(settings, Account::fixed(region.into(), None))
    }

    /// A client that signs its requests with an access key, and reads no variables.
    pub fn with_access_key(
        model: impl Into<String>,
        region: impl Into<String>,
        id: &str,
        secret: &str,
        session_token: Option<&str>,
    ) -> Self {
        let account = Account::fixed(region.into(), Some((id, secret, session_token)));
        Self::with(Settings::new(&SERVICE, model.into(), ""), account)
    }

    /// A client with the key in `AWS_BEARER_TOKEN_BEDROCK`, or else with the credentials that AWS's
    /// SDKs find: in variables, a profile, or the role of a container or an instance.
    ///
    /// The region is found in the same way. `AWS_ENDPOINT_URL_BEDROCK_RUNTIME` or else
    /// `AWS_ENDPOINT_URL` replaces its address.
    ///
    /// # Errors
    ///
    /// If a variable is invalid. Missing credentials or a missing region show as the first
    /// request's error.
    pub fn from_env(model: impl Into<String>) -> Result<Self, ModelError> {
        let mut settings = Settings::from_env(&SERVICE, model.into())?;
        if let (None, Some(url)) = (variable(SERVICE.url_variable)?, variable("AWS_ENDPOINT_URL")?)
        {
            settings.base_url = url;
        }
        Ok(Self::with(settings, Account::Ambient(Box::default())))
    }

    fn with(mut settings: Settings, account: Account) -> Self {
        settings.path = format!("/model/{}/converse-stream", segment(&settings.model));
        settings.protocol_headers.insert("accept", "application/vnd.amazon.eventstream".into());
        settings.cloud = Some(Arc::new(account));
        Self { client: Client::new(settings) }
    }

    shared_setters!();

    /// Limits the length of a reply. Unless set, it is the model's own limit if the id names Claude
    /// 4.5 or later, and otherwise the service decides.
    #[must_use]
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.body_field("inferenceConfig.maxTokens", tokens)
    }

    /// Sets how much work the model puts into a reply. Unless set, that depends on the model.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        self.body_field("outputConfig.effort", effort.as_str())
    }
}

impl Model for Bedrock {
    fn name(&self) -> &str {
        self.client.name()
    }

    fn check(&self, tools: &[ToolSpec]) -> Result<(), ModelError> {
        let Settings { web_search, model, .. } = self.client.settings();
        if *web_search && model.contains('.') && !model.contains("amazon.nova") {
            return Err(misconfigured(format!(
                "bedrock has a web search only for Nova; turn it off for `{model}`"
            )));
        }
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
        let mut reply = self.client.reply(request, write, Events::default).await?;
        // A response has no id of its own.
        reply.id.clone_from(&reply.exchange.request_id);
        Ok(reply)
    }
}
