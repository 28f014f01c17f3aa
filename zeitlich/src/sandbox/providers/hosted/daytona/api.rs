//! Daytona's control plane. Each method makes one attempt.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::sandbox::SandboxError;
use crate::sandbox::providers::hosted::KEY_LABEL;
use crate::sandbox::providers::hosted::attempt::{Attempt, Service};
use crate::sandbox::providers::hosted::http::Endpoint;
use crate::types::SandboxId;
use crate::util::text::excerpt;

pub(super) const DAYTONA: Service = Service {
    name: "Daytona",
    if_denied: "check DAYTONA_API_KEY, or the key given to `Daytona::new`",
    if_not_found: "check the address of version 2 of the API, and the image, which is the name or \
        the `img_` id of one that you have pulled into Daytona, not a registry's `NAME:TAG`",
};

/// How long the service is asked to hold a request that waits for something.
pub(super) const HOLD_MS: &str = "30000";
/// How often to look at a sandbox that is on its way, in case the service does not hold requests.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Api(pub(super) Endpoint);

#[derive(Deserialize)]
struct SandboxInfo {
    id: SandboxId,
    status: String,
    error: Option<String>,
    toolbox_proxy_url: Option<String>,
    #[serde(default)]
    labels: Value,
    #[serde(default)]
    lifecycle_policy: Value,
}

impl SandboxInfo {
    fn is_gone(&self) -> bool {
        matches!(self.status.as_str(), "deleting" | "deleted" | "lost")
    }
}

pub(super) fn bearer(token: &str) -> (&'static str, String) {
    ("authorization", format!("Bearer {token}"))
}

impl Api {
    pub(super) fn new(key: &str) -> Self {
        Self(Endpoint::new(&DAYTONA, "https://api.daytona.com", bearer(key)))
    }

    pub(super) async fn create(&self, key: &str, body: &Value) -> Attempt<SandboxId> {
        let request = self.0.request(Method::POST, &["sandboxes"])?;
        match self.0.json::<SandboxInfo>(request.header("idempotency-key", key).json(body)).await {
            // A hook has given other options than it did to the attempt that made the sandbox.
            Err(failed) if failed.code == "IDEMPOTENCY_KEY_REUSED" => {
                self.find(key).await?.ok_or_else(|| failed.into_transient())
            }
            made => Ok(made?.id),
        }
    }

    pub(super) async fn find(&self, key: &str) -> Attempt<Option<SandboxId>> {
        #[derive(Deserialize)]
        struct Page {
            sandboxes: Vec<SandboxInfo>,
        }
        let request = self.0.request(Method::GET, &["sandboxes", "search"])?;
        let request = request.query(&[("labels", json!({KEY_LABEL: key}).to_string())]);
        let mut found = self.0.json::<Page>(request).await?.sandboxes.into_iter();
        Ok(found.find(|it| it.labels[KEY_LABEL] == key && !it.is_gone()).map(|it| it.id))
    }

    /// Waits until the sandbox runs, and gives the address of the toolboxes.
    pub(super) async fn wake(&self, id: &SandboxId) -> Attempt<String> {
        let mut info = self.info(id, &[]).await?;
        loop {
            let action = match info.status.as_str() {
                "running" => {
                    let url = info.toolbox_proxy_url;
                    return url.ok_or_else(|| DAYTONA.unusable_answer("a sandbox has no toolbox"));
                }
                "failed" => {
                    let cause = self.0.redact(&info.error.unwrap_or_default());
                    let cause = excerpt(&cause, 500);
                    let message = format!("`{id}` failed at Daytona: {cause}; check its image");
                    return Err(SandboxError::other(message).into());
                }
                "paused" => Some("resume"),
                "stopped" => Some("start"),
                _ => None,
            };
            if let Some(action) = action {
                // Another call may have woken it first.
                self.0.send(self.request(Method::POST, id, action)?).await.map_err(|error| {
                    if error.status == Some(409) {
                        error.into_transient()
                    } else {
                        error.or_gone(id)
                    }
                })?;
            }
            let is_leaving = matches!(info.status.as_str(), "pausing" | "stopping");
            let hold = [("wait", "running"), ("timeout_ms", HOLD_MS)];
            info = self.info(id, if is_leaving { &[] } else { &hold }).await?;
            if info.status != "running" {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    pub(super) async fn renew(&self, id: &SandboxId) -> Attempt<Option<Duration>> {
        let info = self.info(id, &[]).await?;
        let seconds = info.lifecycle_policy["timeout_seconds"].as_u64().filter(|it| *it > 0);
        if seconds.is_some() && info.status == "running" {
            let request = self.request(Method::PATCH, id, "lifecycle-policy")?;
            self.0.send(request.json(&json!({"timeout_seconds": seconds}))).await?;
        }
        Ok(seconds.map(Duration::from_secs))
    }

    /// A token for the sandbox's toolbox and nothing else, which lasts an hour.
    pub(super) async fn token(&self, id: &SandboxId) -> Attempt<String> {
        #[derive(Deserialize)]
        struct Token {
            access_token: String,
        }
        let request = self.request(Method::POST, id, "access-token")?;
        let request = request.json(&json!({"operations": ["toolbox"], "ports": []}));
        Ok(self.0.json::<Token>(request).await.map_err(|error| error.or_gone(id))?.access_token)
    }

    pub(super) async fn delete(&self, id: &SandboxId) -> Attempt<()> {
        let request = self.0.request(Method::DELETE, &["sandboxes", id.as_str()])?;
        match self.0.send(request).await {
            // It may be on its way out already.
            Err(failed) if failed.status == Some(409) => self.info(id, &[]).await.and(Err(failed)),
            sent => sent.map(drop).map_err(|error| error.or_gone(id)),
        }
    }

    /// Whether the project has the sandbox, or has deleted it lately.
    pub(super) async fn knows(&self, id: &SandboxId) -> Attempt<bool> {
        match self.0.send(self.0.request(Method::GET, &["sandboxes", id.as_str()])?).await {
            Err(failed) if failed.status == Some(404) => Ok(false),
            sent => sent.map(|_| true),
        }
    }

    /// A deleted sandbox stays readable for a while.
    async fn info(&self, id: &SandboxId, query: &[(&str, &str)]) -> Attempt<SandboxInfo> {
        let request = self.0.request(Method::GET, &["sandboxes", id.as_str()])?.query(query);
        let info: SandboxInfo = self.0.json(request).await.map_err(|error| error.or_gone(id))?;
        if info.is_gone() { Err(SandboxError::gone(id).into()) } else { Ok(info) }
    }

    fn request(&self, method: Method, id: &SandboxId, action: &str) -> Attempt<RequestBuilder> {
        self.0.request(method, &["sandboxes", id.as_str(), action])
    }
}
