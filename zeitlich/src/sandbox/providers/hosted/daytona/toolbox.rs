//! The toolbox, Daytona's agent in each sandbox.

use std::sync::Mutex;

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::json;

use super::api::{Api, DAYTONA, HOLD_MS, bearer};
use crate::sandbox::providers::hosted::attempt::{Attempt, LONGEST_ATTEMPT, Service};
use crate::sandbox::providers::hosted::http::Endpoint;
use crate::sandbox::providers::hosted::remote::{LARGEST_DOWNLOAD, Output, Transport, with_bash};
use crate::types::SandboxId;
use crate::util::sync::lock;

pub(super) struct Toolbox {
    api: Api,
    id: SandboxId,
    url: String,
    /// None until it is needed, and again when it has expired.
    token: Mutex<Option<String>>,
}

#[derive(Deserialize)]
struct Process {
    id: String,
    logs: Option<Page>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    frames: Vec<Frame>,
    next_cursor: String,
    eof: bool,
}

#[derive(Deserialize)]
struct Frame {
    channel: String,
    data: String,
}

impl Toolbox {
    pub(super) fn new(api: Api, id: SandboxId, url: String) -> Self {
        Self { api, id, url, token: Mutex::default() }
    }

    /// Makes requests, and mends for the next attempt what time has done to the token or the sandbox.
    async fn with<T, F: Future<Output = Attempt<T>>>(
        &self,
        requests: impl FnOnce(Endpoint) -> F,
    ) -> Attempt<T> {
        let known = lock(&self.token).clone();
        let token = match &known {
            Some(token) => token.clone(),
            None => self.api.token(&self.id).await?,
        };
        *lock(&self.token) = Some(token.clone());
        match requests(self.api.0.beside(self.url.clone(), vec![bearer(&token)])).await {
            Err(failed) if failed.status == Some(401) && known.is_some() => {
                *lock(&self.token) = None;
                Err(failed.into_transient())
            }
            Err(failed) if matches!(failed.status, Some(404 | 409)) => {
                self.api.wake(&self.id).await?;
                Err(failed.into_transient())
            }
            settled => settled,
        }
    }

    async fn follow(&self, toolbox: Endpoint, script: &str, output: &mut Output) -> Attempt<()> {
        let body = json!({
            "kind": "exec",
            "shellCommand": with_bash(script),
            "stdin": "closed",
            "keepLogs": "on_exit_ttl",
            "timeoutMs": LONGEST_ATTEMPT.as_secs() * 1000,
        });
        let start = toolbox.request(Method::POST, &[self.id.as_str(), "processes"])?;
        let start = start.query(&[("waitMs", HOLD_MS), ("logs", "text")]).json(&body);
        let Process { id, logs } = toolbox.json(start).await?;
        let get = |what| toolbox.request(Method::GET, &[self.id.as_str(), "processes", &id, what]);
        let mut page = logs.unwrap_or_default();
        loop {
            for Frame { channel, data } in &page.frames {
                match channel.as_str() {
                    "stdout" => output.push(data.as_bytes(), &[])?,
                    _ => output.push(&[], data.as_bytes())?,
                }
            }
            if page.eof {
                return Ok(());
            }
            if page.frames.is_empty() {
                toolbox.send(get("wait")?.query(&[("timeoutMs", HOLD_MS)])).await?;
            }
            page = toolbox.json(get("logs")?.query(&[("cursor", &page.next_cursor)])).await?;
        }
    }
}

impl Transport for Toolbox {
    const SERVICE: &'static Service = &DAYTONA;

    async fn run(&self, script: &str, output: &mut Output) -> Attempt<()> {
        self.with(|toolbox| self.follow(toolbox, script, output)).await
    }

    async fn upload(&self, path: &str, bytes: &[u8]) -> Attempt<()> {
        let form = Form::new().part("file", Part::bytes(bytes.to_vec()).file_name("input"));
        let upload = |toolbox: Endpoint| async move {
            let request = toolbox.request(Method::POST, &[self.id.as_str(), "files", "upload"])?;
            toolbox.send(request.query(&[("path", path)]).multipart(form)).await.map(drop)
        };
        self.with(upload).await
    }

    async fn download(&self, path: &str) -> Attempt<Vec<u8>> {
        let download = |toolbox: Endpoint| async move {
            let request = toolbox.request(Method::GET, &[self.id.as_str(), "files", "download"])?;
            let response = toolbox.send(request.query(&[("path", path)])).await?;
            toolbox.body(response, LARGEST_DOWNLOAD).await
        };
        self.with(download).await
    }
}
