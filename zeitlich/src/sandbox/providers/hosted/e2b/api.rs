//! E2B's control plane. Each method makes one attempt.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::settings;
use crate::sandbox::providers::hosted::attempt::{Attempt, Service};
use crate::sandbox::providers::hosted::http::Endpoint;
use crate::sandbox::providers::hosted::{DEFAULT_LIFETIME, KEY_LABEL, seconds};
use crate::sandbox::{SandboxError, SandboxErrorKind, SandboxOptions};
use crate::types::SandboxId;

pub(super) const E2B: Service = Service {
    name: "E2B",
    if_denied: "check E2B_API_KEY, or the key given to `E2b::new`",
    if_not_found: "check the template and the service's address",
};

#[derive(Clone)]
pub(super) struct Api {
    pub(super) endpoint: Endpoint,
    pub(super) domain: String,
    pub(super) sandbox_url: Option<String>,
}

/// What it takes to reach a sandbox.
#[derive(Clone, Deserialize)]
pub(super) struct SandboxAddress {
    #[serde(rename = "sandboxID")]
    pub(super) id: SandboxId,
    #[serde(rename = "envdAccessToken")]
    pub(super) token: Option<String>,
    pub(super) domain: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SandboxInfo {
    #[serde(flatten)]
    pub(super) address: SandboxAddress,
    state: String,
    /// In RFC 3339. A resume may set it anew.
    #[serde(default)]
    pub(super) started_at: String,
    #[serde(default)]
    pub(super) metadata: Value,
    pub(super) paused_retention_seconds: Option<u64>,
    envd_unresponsive_at_pause: Option<bool>,
}

#[derive(Deserialize)]
struct SnapshotInfo {
    #[serde(rename = "snapshotID")]
    id: String,
}

/// With a name, a snapshot can be found, and a repeat makes no second one once its key is forgotten.
fn snapshot_name(key: &str) -> String {
    format!("zeitlich-{key}")
}

/// A snapshot's id is `TEAM/NAME:TAG`.
fn name_in(id: &str) -> &str {
    let tagged = id.rsplit_once('/').map_or(id, |(_, tagged)| tagged);
    tagged.split_once(':').map_or(tagged, |(name, _)| name)
}

impl SandboxInfo {
    pub(super) fn is_paused(&self) -> bool {
        self.state != "running"
    }

    /// A sandbox that another program made has none.
    pub(super) fn settings(&self) -> Result<SandboxOptions, SandboxError> {
        let label = self.metadata[settings::LABEL].as_str();
        label.map_or_else(|| Ok(SandboxOptions::new()), |it| super::stored::read("label", it))
    }

    pub(super) fn lifetime(&self) -> Duration {
        let lifetime = self.settings().ok().and_then(|it| it.lifetime);
        lifetime.unwrap_or(DEFAULT_LIFETIME).max(Duration::from_secs(1))
    }
}

impl Api {
    pub(super) fn new(key: &str) -> Self {
        let endpoint = Endpoint::new(&E2B, "https://api.e2b.app", ("x-api-key", key.to_owned()));
        Self { endpoint, domain: "e2b.app".to_owned(), sandbox_url: None }
    }

    pub(super) async fn create(&self, key: &str, body: &Value) -> Attempt<SandboxAddress> {
        let request = self.endpoint.request(Method::POST, &["v2", "sandboxes"])?;
        self.endpoint.json(request.header("idempotency-key", key).json(body)).await
    }

    pub(super) async fn find(&self, key: &str) -> Attempt<Option<SandboxId>> {
        let request = self.endpoint.request(Method::GET, &["v2", "sandboxes"])?;
        let request = request.query(&[("metadata", format!("{KEY_LABEL}={key}"))]);
        let found: Vec<SandboxInfo> = self.endpoint.json(request).await?;
        Ok(found.into_iter().find(|it| it.metadata[KEY_LABEL] == key).map(|it| it.address.id))
    }

    /// The first hundred sandboxes with this key in their label that have started since `time`.
    pub(super) async fn started_after(&self, key: &str, time: &str) -> Attempt<Vec<SandboxInfo>> {
        let label = format!("{KEY_LABEL}={key}");
        let query = [("metadata", label.as_str()), ("startedAfter", time), ("order", "asc")];
        let request = self.endpoint.request(Method::GET, &["v2", "sandboxes"])?.query(&query);
        let mut found: Vec<SandboxInfo> = self.endpoint.json(request).await?;
        found.retain(|sandbox| sandbox.metadata[KEY_LABEL] == key);
        Ok(found)
    }

    pub(super) async fn info(&self, id: &SandboxId) -> Attempt<SandboxInfo> {
        let request = self.endpoint.request(Method::GET, &["sandboxes", id.as_str()])?;
        self.endpoint.json(request).await.map_err(|error| error.or_gone(id))
    }

    /// Gives the sandbox's state as it was, with what it takes to reach it now.
    pub(super) async fn wake(&self, id: &SandboxId) -> Attempt<SandboxInfo> {
        self.connect(self.info(id).await?).await
    }

    pub(super) async fn connect(&self, info: SandboxInfo) -> Attempt<SandboxInfo> {
        if !info.is_paused() && info.address.token.is_some() {
            return Ok(info);
        }
        let id = &info.address.id;
        let path = ["v2", "sandboxes", id.as_str(), "connect"];
        let mut body = json!({"timeout": seconds(info.lifetime())});
        if info.envd_unresponsive_at_pause == Some(true) {
            // E2B refuses to restore such a sandbox's memory, so it boots from its disk.
            body["memory"] = false.into();
        }
        let request = self.endpoint.request(Method::POST, &path)?.json(&body);
        let address = self.endpoint.json(request).await.map_err(|error| match error.status {
            // It is being paused or snapshotted.
            Some(409) if error.code.is_empty() => error.into_transient(),
            _ => error.or_gone(id),
        })?;
        Ok(SandboxInfo { address, ..info })
    }

    pub(super) async fn renew(&self, id: &SandboxId) -> Attempt<Duration> {
        let info = self.info(id).await?;
        if !info.is_paused() {
            let request = self.post(id, "timeout", json!({"timeout": seconds(info.lifetime())}))?;
            self.endpoint.send(request).await?;
        }
        Ok(info.lifetime())
    }

    pub(super) async fn pause(&self, id: &SandboxId) -> Attempt<()> {
        match self.endpoint.send(self.post(id, "pause", json!({}))?).await {
            Err(failed) if failed.status != Some(409) => Err(failed.or_gone(id)),
            _ => Ok(()),
        }
    }

    /// Sets how long the sandbox is kept while it is paused. None is for ever.
    pub(super) async fn retain(&self, id: &SandboxId, seconds: Option<i32>) -> Attempt<()> {
        let path = ["sandboxes", id.as_str(), "paused-retention"];
        let request = self.endpoint.request(Method::PUT, &path)?;
        let request = request.json(&json!({"pausedRetentionSeconds": seconds}));
        self.endpoint.send(request).await.map(drop).map_err(|error| error.or_gone(id))
    }

    pub(super) async fn snapshot(&self, id: &SandboxId, key: &str) -> Attempt<String> {
        let request = self.post(id, "snapshots", json!({"name": snapshot_name(key)}))?;
        Ok(self.endpoint.json::<SnapshotInfo>(request.header("idempotency-key", key)).await?.id)
    }

    pub(super) async fn find_snapshot(&self, key: &str) -> Attempt<Option<String>> {
        self.snapshot_named(&snapshot_name(key)).await
    }

    pub(super) async fn has_snapshot(&self, id: &str) -> Attempt<bool> {
        Ok(self.snapshot_named(name_in(id)).await?.is_some())
    }

    async fn snapshot_named(&self, name: &str) -> Attempt<Option<String>> {
        let request = self.endpoint.request(Method::GET, &["snapshots"])?.query(&[("name", name)]);
        let found: Vec<SnapshotInfo> = self.endpoint.json(request).await?;
        Ok(found.into_iter().map(|it| it.id).find(|id| name_in(id) == name))
    }

    pub(super) async fn fork(
        &self,
        id: &SandboxId,
        key: &str,
        life: Duration,
    ) -> Attempt<SandboxAddress> {
        #[derive(Deserialize)]
        struct Forked {
            sandbox: Option<SandboxAddress>,
            #[serde(default)]
            error: Value,
        }
        let request = self.post(id, "fork", json!({"count": 1, "timeout": seconds(life)}))?;
        let request = request.header("idempotency-key", key);
        let [Forked { sandbox, error }] = self.endpoint.json(request).await?;
        sandbox.ok_or_else(|| {
            let status = error["code"].as_u64().and_then(|it| it.try_into().ok());
            let message = self.endpoint.redact(error["message"].as_str().unwrap_or_default());
            E2B.refused(status.unwrap_or(500), "", &message, None)
        })
    }

    pub(super) async fn delete(&self, collection: &str, id: &SandboxId) -> Attempt<()> {
        let request = self.endpoint.request(Method::DELETE, &[collection, id.as_str()])?;
        self.endpoint.send(request).await.map(drop).map_err(|error| error.or_gone(id))
    }

    pub(super) async fn delete_snapshot(&self, id: &SandboxId) -> Attempt<()> {
        self.delete("templates", id).await.map_err(|failed| match failed.status {
            Some(400) if failed.error.to_string().contains("sandboxes using it") => {
                let message = format!(
                    "E2B answered 400: the snapshot `{id}` is in use; \
                     first destroy the sandboxes that were restored from it"
                );
                SandboxError::new(SandboxErrorKind::InUse, message).into()
            }
            _ => failed,
        })
    }

    fn post(&self, id: &SandboxId, action: &str, body: Value) -> Attempt<RequestBuilder> {
        Ok(self.endpoint.request(Method::POST, &["sandboxes", id.as_str(), action])?.json(&body))
    }
}
