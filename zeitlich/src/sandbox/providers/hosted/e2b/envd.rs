//! envd, E2B's agent in each sandbox. Its calls are Connect RPCs in JSON.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use super::api::{Api, E2B, SandboxAddress};
use crate::sandbox::providers::hosted::attempt::{Attempt, LONGEST_ATTEMPT, Service};
use crate::sandbox::providers::hosted::http::Endpoint;
use crate::sandbox::providers::hosted::remote::{LARGEST_DOWNLOAD, Output, Transport};
use crate::types::SandboxId;

const PORT: &str = "49983";
/// The domains on which one host serves every sandbox.
const SHARED_DOMAINS: [&str; 3] = ["e2b.app", "e2b.dev", "e2b.pro"];
/// The flag of a stream's last frame.
const END: u8 = 2;
const LARGEST_FRAME: usize = 4 << 20;

pub(super) struct Envd {
    endpoint: Endpoint,
    api: Api,
    id: SandboxId,
}

impl Envd {
    pub(super) fn new(api: &Api, SandboxAddress { id, token, domain }: SandboxAddress) -> Self {
        let domain = domain.filter(|it| !it.is_empty()).unwrap_or_else(|| api.domain.clone());
        let url = match &api.sandbox_url {
            Some(url) => url.clone(),
            None if SHARED_DOMAINS.contains(&domain.as_str()) => {
                format!("https://sandbox.{domain}")
            }
            None => format!("https://{PORT}-{id}.{domain}"),
        };
        let route = [("e2b-sandbox-id", id.to_string()), ("e2b-sandbox-port", PORT.to_owned())];
        let headers = token.map(|token| ("x-access-token", token)).into_iter().chain(route);
        Self { endpoint: api.endpoint.beside(url, headers.collect()), api: api.clone(), id }
    }

    /// The proxy answers 502 for a sandbox that is gone, and for one that E2B has paused.
    async fn send(&self, request: RequestBuilder) -> Attempt<Response> {
        let sent = self.endpoint.send(request).await;
        if sent.as_ref().is_err_and(|error| error.status == Some(502)) {
            self.api.wake(&self.id).await?;
        }
        sent
    }

    /// Passes on a frame's output, and says whether the process has ended.
    fn read(&self, flag: u8, frame: &[u8], output: &mut Output) -> Attempt<bool> {
        let frame: Value =
            serde_json::from_slice(frame).map_err(|error| E2B.unusable_answer(error))?;
        if flag & END != 0 {
            let code = frame["error"]["code"].as_str();
            let message = &frame["error"]["message"];
            let status = match code.ok_or_else(|| E2B.unusable_answer("a command has no end"))? {
                "unauthenticated" => 401,
                "permission_denied" => 403,
                "invalid_argument" | "not_found" | "failed_precondition" => 400,
                _ => 503,
            };
            let message = self.endpoint.redact(message.as_str().unwrap_or_default());
            return Err(E2B.refused(status, code.unwrap_or_default(), &message, None));
        }
        let bytes = |stream: &str| {
            let text = frame["event"]["data"][stream].as_str().unwrap_or_default();
            STANDARD.decode(text).map_err(|error| E2B.unusable_answer(error))
        };
        output.push(&bytes("stdout")?, &bytes("stderr")?)?;
        Ok(frame["event"]["end"].is_object())
    }
}

impl Transport for Envd {
    const SERVICE: &'static Service = &E2B;

    async fn run(&self, script: &str, output: &mut Output) -> Attempt<()> {
        let process = json!({"cmd": "/bin/bash", "args": ["-l", "-c", script]});
        let message = json!({"process": process, "stdin": false}).to_string();
        let length = u32::try_from(message.len()).unwrap_or(u32::MAX).to_be_bytes();
        let request = self
            .endpoint
            .request(Method::POST, &["process.Process", "Start"])?
            .header("content-type", "application/connect+json")
            .header("connect-protocol-version", "1")
            .header("connect-timeout-ms", LONGEST_ATTEMPT.as_millis().to_string())
            .header("keepalive-ping-interval", "50")
            .body([&[0][..], &length, message.as_bytes()].concat());
        let mut response = self.send(request).await?;
        let mut pending = Vec::new();
        let mut has_ended = false;
        // Read to its end, so that the connection can be used again.
        while let Some(chunk) = response.chunk().await.map_err(|error| self.endpoint.lost(error))? {
            pending.extend_from_slice(&chunk);
            while let Some((&[flag, length @ ..], rest)) = pending.split_first_chunk::<5>() {
                let length = u32::from_be_bytes(length) as usize;
                if length > LARGEST_FRAME {
                    return Err(E2B.unusable_answer(format_args!("a frame has {length} bytes")));
                }
                let Some(frame) = rest.get(..length) else { break };
                has_ended = has_ended || self.read(flag, frame, output)?;
                pending.drain(..5 + length);
            }
        }
        if has_ended { Ok(()) } else { Err(E2B.unusable_answer("a command's output broke off")) }
    }

    async fn upload(&self, path: &str, bytes: &[u8]) -> Attempt<()> {
        let form = Form::new().part("file", Part::bytes(bytes.to_vec()).file_name("input"));
        let request = self.endpoint.request(Method::POST, &["files"])?.query(&[("path", path)]);
        self.send(request.multipart(form)).await.map(drop)
    }

    async fn download(&self, path: &str) -> Attempt<Vec<u8>> {
        let request = self.endpoint.request(Method::GET, &["files"])?.query(&[("path", path)]);
        self.endpoint.body(self.send(request).await?, LARGEST_DOWNLOAD).await
    }
}
