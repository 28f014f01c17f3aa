//! Sandboxes at E2B.

mod api;
mod envd;
mod fork;
mod settings;
mod stored;

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use api::{Api, SandboxAddress, SandboxInfo};
use serde::{Deserialize, Serialize};
use zeitlich_macros::sandbox_provider;

use super::attempt::{Attempt, DEFAULT_RETRY, retried, unless_gone};
use super::http::variable;
use super::remote::Remote;
use super::{cancels_sent, seconds, was_found};
use crate::sandbox::hosting::{Host, Hosting};
use crate::sandbox::{
    OptionName, Pause, ProviderOrSlot, Restore, Resume, Sandbox, SandboxError, SandboxOptions,
    SandboxProvider, SandboxRequest, Snapshot,
};
use crate::types::{RetryPolicy, SandboxId, SandboxSnapshot};
use crate::util::sync::lock;

type Result<T> = std::result::Result<T, SandboxError>;

/// Sandboxes at [E2B](https://e2b.dev).
///
/// One lives for five minutes after a run last worked in it, and is then paused. Its ports are
/// private unless `public_traffic` opens them. Its own options are
/// `template`, `cpu_count` and `memory_mb`.
///
/// ```no_run
/// use zeitlich::sandbox::{E2b, SandboxManager, SandboxOptions};
///
/// # fn main() -> Result<(), zeitlich::sandbox::SandboxError> {
/// let e2b = SandboxManager::new(E2b::from_env()?.template("python-tools"))
///     .defaults(SandboxOptions::new().allow_host("pypi.org"));
/// # Ok(()) }
/// ```
#[sandbox_provider(
    id = "e2b",
    caps = [pause, resume, snapshot, restore, fork],
    features = [files, exec, persistent, jobs]
)]
#[derive(Clone)]
pub struct E2b {
    api: Api,
    template: String,
    workspace: String,
    retry: RetryPolicy,
}

/// The `data` of a snapshot. E2B keeps no settings with one.
#[derive(Serialize, Deserialize)]
struct SnapshotData {
    id: String,
    settings: SandboxOptions,
}

impl E2b {
    /// A provider that uses this API key, and the template `base`.
    pub fn new(key: impl AsRef<str>) -> Self {
        let template = "base".to_owned();
        let workspace = ".".to_owned();
        let api = Api::new(key.as_ref().trim());
        Self { api, template, workspace, retry: DEFAULT_RETRY }
    }

    /// A provider set up by `E2B_API_KEY` and, if they are set, `E2B_DOMAIN`, `E2B_API_URL` and
    /// `E2B_SANDBOX_URL`.
    ///
    /// # Errors
    ///
    /// If there is no key, or the address is no URL.
    pub fn from_env() -> Result<Self> {
        let provider = Self::from_env_unchecked();
        provider.api.endpoint.check().map(|()| provider)
    }

    /// Like [`from_env`](Self::from_env), but a missing key or a wrong address shows only at the
    /// first request. Use it to register a provider that a run may never use.
    pub fn from_env_unchecked() -> Self {
        let mut provider = Self::new(variable("E2B_API_KEY").unwrap_or_default());
        if let Some(domain) = variable("E2B_DOMAIN") {
            provider = provider.domain(domain);
        }
        if let Some(url) = variable("E2B_API_URL") {
            provider = provider.api_url(url);
        }
        if let Some(url) = variable("E2B_SANDBOX_URL") {
            provider = provider.sandbox_url(url);
        }
        provider
    }

    /// Sets the template of new sandboxes, unless their option `template` names another.
    #[must_use]
    pub fn template(self, template: impl Into<String>) -> Self {
        Self { template: template.into(), ..self }
    }

    /// Sets the directory to work in, which is made if need be. By default it is the one in which
    /// the template starts commands.
    #[must_use]
    pub fn workspace(self, directory: impl Into<String>) -> Self {
        Self { workspace: directory.into(), ..self }
    }

    /// Uses the installation of E2B at this domain, in place of `e2b.app`.
    #[must_use]
    pub fn domain(mut self, domain: impl Into<String>) -> Self {
        self.api.domain = domain.into();
        let url = format!("https://api.{}", self.api.domain);
        self.api_url(url)
    }

    /// Sets the address of the API.
    #[must_use]
    pub fn api_url(mut self, url: impl Into<String>) -> Self {
        self.api.endpoint = self.api.endpoint.moved_to(url.into());
        self
    }

    /// Sets the address through which every sandbox is reached.
    #[must_use]
    pub fn sandbox_url(mut self, url: impl Into<String>) -> Self {
        self.api.sandbox_url = Some(url.into());
        self
    }

    /// Sets how one request is retried. By default there are 4 attempts.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    async fn open(&self, address: SandboxAddress, options: &SandboxOptions) -> Result<Sandbox> {
        let id = address.id.clone();
        let remote = Remote::new(envd::Envd::new(&self.api, address), id, self.retry);
        remote.open(&self.workspace, &options.env).await
    }

    /// Asks by label first, since an idempotency key is forgotten in time, and refuses other options.
    async fn make(
        &self,
        SandboxRequest { key, notes, .. }: &SandboxRequest,
        body: &serde_json::Value,
    ) -> Attempt<SandboxAddress> {
        let made = match self.api.find(key).await? {
            Some(id) => self.api.wake(&id).await?.address,
            None => self.api.create(key, body).await?,
        };
        lock(notes).made = Some(made.id.clone());
        Ok(made)
    }

    /// Only a running sandbox can be copied or asked, so a paused one is woken for as long as that takes.
    async fn while_running<T, F: Future<Output = Attempt<T>>>(
        &self,
        id: &SandboxId,
        work: impl Fn(SandboxInfo) -> F,
    ) -> Result<T> {
        cancels_sent(Some(id)).await;
        let was_paused = AtomicBool::new(false);
        let attempt = || async {
            let info = self.api.info(id).await?;
            was_paused.fetch_or(info.is_paused(), Ordering::Relaxed);
            // Another copy may have paused it again.
            work(self.api.connect(info).await?).await.map_err(|error| match error.status {
                Some(404 | 409) => error.into_transient(),
                _ => error,
            })
        };
        let done = retried(self.retry, attempt).await;
        if was_paused.into_inner() {
            let paused = retried(self.retry, || self.api.pause(id)).await;
            // An error here would lose the copy.
            if let Err(error) = unless_gone(paused) {
                tracing::warn!(sandbox = %id, %error, "a sandbox runs on after it was woken for a copy");
            }
        }
        done
    }
}

fn saved(snapshot: &SandboxSnapshot) -> Result<SnapshotData> {
    stored::read("snapshot", &snapshot.data)
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for E2b {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        let SandboxRequest { key, options, .. } = request;
        let mut body = settings::creation(&self.template, key, options)?;
        super::add_custom(&mut body, options, &settings::CUSTOM);
        self.open(retried(self.retry, || self.make(request, &body)).await?, options).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        let info = retried(self.retry, || self.api.wake(id)).await?;
        self.open(info.address, &SandboxOptions::new()).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        cancels_sent(Some(id)).await;
        unless_gone(retried(self.retry, || self.api.delete("sandboxes", id)).await)
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn hosting(&self) -> Option<Hosting<'_>> {
        Some(Hosting(self))
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        match option {
            OptionName::Custom(name) => settings::CUSTOM.iter().any(|(known, _)| *known == name),
            _ => true,
        }
    }

    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        retried(self.retry, || self.api.renew(id)).await.map(Some)
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        retried(self.retry, || self.api.find(key)).await
    }
}

impl Pause for E2b {
    async fn pause(&self, id: &SandboxId, time_to_live: Option<Duration>) -> Result<()> {
        if time_to_live.is_some_and(|time_to_live| time_to_live < Duration::from_hours(1)) {
            let message = "E2B keeps a paused sandbox for at least an hour; give a longer time";
            return Err(SandboxError::unsupported(message));
        }
        cancels_sent(Some(id)).await;
        if time_to_live.is_some() {
            retried(self.retry, || self.api.retain(id, time_to_live.map(seconds))).await?;
        }
        retried(self.retry, || self.api.pause(id)).await
    }
}

impl Resume for E2b {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        // The time to live was for one pause, and E2B would apply it to every later one.
        if retried(self.retry, || self.api.wake(id)).await?.paused_retention_seconds.is_some() {
            retried(self.retry, || self.api.retain(id, None)).await?;
        }
        Ok(())
    }
}

impl Snapshot for E2b {
    async fn snapshot(&self, id: &SandboxId, request: &SandboxRequest) -> Result<SandboxSnapshot> {
        let (key, settings) = (&request.key, OnceLock::new());
        let take = |source: SandboxInfo| {
            let settings = &settings;
            async move {
                let read = source.settings()?;
                settings.get_or_init(|| read);
                self.api.snapshot(id, key).await
            }
        };
        let taken = match self.while_running(id, take).await {
            // It was asked for, so it may have been taken all the same.
            Err(error) if settings.get().is_some() => {
                let found = retried(self.retry, || self.api.find_snapshot(key)).await;
                found.ok().flatten().ok_or(error)
            }
            // Its source's network rules are unknown now, so it must not be restored.
            Err(error) if error.is_gone() && lock(&request.notes).is_for_removal => {
                retried(self.retry, || self.api.find_snapshot(key)).await?.ok_or(error)
            }
            settled => settled,
        };
        let saved =
            SnapshotData { id: taken?, settings: settings.into_inner().unwrap_or_default() };
        Ok(SandboxSnapshot::new(Self::ID, id, stored::write(serde_json::json!(saved))))
    }

    async fn delete_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<()> {
        let id = saved(snapshot)?.id.as_str().into();
        unless_gone(retried(self.retry, || self.api.delete_snapshot(&id)).await)
    }
}

impl Restore for E2b {
    async fn restore(&self, from: &SandboxSnapshot, request: &SandboxRequest) -> Result<Sandbox> {
        let SnapshotData { id, settings } = saved(from)?;
        let key = &request.key;
        let options = request.options.clone().or(settings);
        let body = settings::creation(&id, key, &options)?;
        let id = id.as_str().into();
        let make = || async { self.make(request, &body).await.map_err(|error| error.or_gone(&id)) };
        self.open(retried(self.retry, make).await?, &options).await
    }
}

#[async_trait::async_trait]
impl Host for E2b {
    async fn account(&self) -> Option<String> {
        Some(self.api.endpoint.account())
    }

    async fn knows_sandbox(&self, id: &SandboxId) -> Result<bool> {
        was_found(retried(self.retry, || self.api.info(id)).await)
    }

    async fn knows_snapshot(&self, snapshot: &SandboxSnapshot) -> Result<bool> {
        let SnapshotData { id, .. } = saved(snapshot)?;
        retried(self.retry, || self.api.has_snapshot(&id)).await
    }
}

impl fmt::Debug for E2b {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("E2b").field("template", &self.template).finish_non_exhaustive()
    }
}
