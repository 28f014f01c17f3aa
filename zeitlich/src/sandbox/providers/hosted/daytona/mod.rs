//! Sandboxes at Daytona, through version 2 of its API.

mod api;
mod toolbox;

use std::fmt;
use std::time::Duration;

use api::Api;
use serde_json::{Value, json};
use zeitlich_macros::sandbox_provider;

use super::attempt::{DEFAULT_RETRY, retried, unless_gone};
use super::http::variable;
use super::remote::Remote;
use super::{DEFAULT_LIFETIME, KEY_LABEL, add_custom, cancels_sent, is_address, seconds};
use crate::sandbox::hosting::{Host, Hosting};
use crate::sandbox::providers::script::{Environment, check_environment};
use crate::sandbox::{
    OnTimeout, OptionName, Sandbox, SandboxError, SandboxProvider, SandboxRequest,
};
use crate::types::{RetryPolicy, SandboxId};
use crate::util::sync::lock;

type Result<T> = std::result::Result<T, SandboxError>;

/// Each option of the provider's own, with its field.
const CUSTOM: [(&str, &str); 4] =
    [("image", "image"), ("cpu", "cpu"), ("memory_mib", "memory_mib"), ("disk_mib", "disk_mib")];

/// Sandboxes at [Daytona](https://www.daytona.io).
///
/// One lives for five minutes after a run last worked in it. Then Daytona pauses it, and the next
/// use wakes it. Its own options are `image`, `cpu`, `memory_mib` and `disk_mib`.
///
/// ```no_run
/// # fn main() -> Result<(), zeitlich::sandbox::SandboxError> {
/// let daytona = zeitlich::sandbox::Daytona::from_env()?.image("py313");
/// # Ok(()) }
/// ```
#[sandbox_provider(caps = [], features = [files, exec, persistent, jobs])]
#[derive(Clone)]
pub struct Daytona {
    api: Api,
    image: Option<String>,
    workspace: String,
    retry: RetryPolicy,
}

impl Daytona {
    /// A provider that uses this API key, and Daytona's default image.
    pub fn new(key: impl AsRef<str>) -> Self {
        let api = Api::new(key.as_ref().trim());
        Self { api, image: None, workspace: ".".to_owned(), retry: DEFAULT_RETRY }
    }

    /// A provider set up by `DAYTONA_API_KEY` and, if it is set, `DAYTONA_V2_API_URL`.
    ///
    /// # Errors
    ///
    /// If there is no key, or the address is no URL.
    pub fn from_env() -> Result<Self> {
        let provider = Self::from_env_unchecked();
        provider.api.0.check().map(|()| provider)
    }

    /// Like [`from_env`](Self::from_env), but a missing key or a wrong address shows only at the
    /// first request. Use it to register a provider that a run may never use.
    pub fn from_env_unchecked() -> Self {
        let mut provider = Self::new(variable("DAYTONA_API_KEY").unwrap_or_default());
        if let Some(url) = variable("DAYTONA_V2_API_URL") {
            provider = provider.api_url(url);
        }
        provider
    }

    /// Sets the image of new sandboxes, unless their option `image` names another. It is the name or
    /// the `img_` id of an image that you have pulled or built at Daytona.
    #[must_use]
    pub fn image(self, image: impl Into<String>) -> Self {
        Self { image: Some(image.into()), ..self }
    }

    /// Sets the directory to work in, which is made if need be. By default it is the user's home.
    #[must_use]
    pub fn workspace(self, directory: impl Into<String>) -> Self {
        Self { workspace: directory.into(), ..self }
    }

    /// Sets the address of the API.
    #[must_use]
    pub fn api_url(self, url: impl Into<String>) -> Self {
        Self { api: Api(self.api.0.moved_to(url.into())), ..self }
    }

    /// Sets how one request is retried. By default there are 4 attempts.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    fn creation(&self, SandboxRequest { key, options, .. }: &SandboxRequest) -> Value {
        let pauses = options.on_timeout != Some(OnTimeout::Kill);
        let mut labels = options.metadata.clone();
        labels.insert(KEY_LABEL.to_owned(), key.clone());
        let policy = json!({
            "timeout_seconds": seconds(options.lifetime.unwrap_or(DEFAULT_LIFETIME)),
            "on_timeout": if pauses { "pause" } else { "delete" },
            // A project's default would take a long wait for the model as idleness.
            "idle_expiry_seconds": -1,
        });
        let mut body = json!({"labels": labels, "persistent": pauses, "lifecycle_policy": policy});
        if let Some(image) = &self.image {
            body["image"] = image.as_str().into();
        }
        if let Some(internet) = options.internet {
            body["network_policy"] = json!({"block_all": !internet});
        }
        if let Some(hosts) = &options.allowed_hosts {
            let (ranges, names): (Vec<_>, Vec<_>) = hosts.iter().partition(|it| is_address(it));
            let names = (!names.is_empty()).then_some(names);
            body["network_policy"] =
                json!({"block_all": true, "allow_cidrs": ranges, "allow_domains": names});
        }
        add_custom(&mut body, options, &CUSTOM);
        body
    }

    async fn open(&self, id: &SandboxId, env: &Environment) -> Result<Sandbox> {
        let url = retried(self.retry, || self.api.wake(id)).await?;
        let toolbox = toolbox::Toolbox::new(self.api.clone(), id.clone(), url);
        Remote::new(toolbox, id.clone(), self.retry).open(&self.workspace, env).await
    }
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for Daytona {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        check_environment(&request.options.env)?;
        let body = self.creation(request);
        let id = retried(self.retry, || self.api.create(&request.key, &body)).await?;
        // The search may not have it yet when the set-up fails.
        lock(&request.notes).made = Some(id.clone());
        self.open(&id, &request.options.env).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.open(id, &Environment::new()).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        cancels_sent(Some(id)).await;
        unless_gone(retried(self.retry, || self.api.delete(id)).await)
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn hosting(&self) -> Option<Hosting<'_>> {
        Some(Hosting(self))
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        use OptionName::{AllowedHosts, Custom, Env, Internet, Lifetime, Metadata, OnTimeout};
        match option {
            Custom(name) => CUSTOM.iter().any(|(known, _)| *known == name),
            _ => matches!(option, Env | Metadata | Lifetime | OnTimeout | Internet | AllowedHosts),
        }
    }

    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        retried(self.retry, || self.api.renew(id)).await
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        retried(self.retry, || self.api.find(key)).await
    }
}

#[async_trait::async_trait]
impl Host for Daytona {
    async fn account(&self) -> Option<String> {
        Some(self.api.0.account())
    }

    async fn knows_sandbox(&self, id: &SandboxId) -> Result<bool> {
        retried(self.retry, || self.api.knows(id)).await
    }
}

impl fmt::Debug for Daytona {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Daytona").field("image", &self.image).finish_non_exhaustive()
    }
}
