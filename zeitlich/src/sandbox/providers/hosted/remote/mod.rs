//! A sandbox's commands and files, on top of the little that every service offers.
//!
//! Everything is a bash script whose reply is one line of base64, so no service's handling of
//! encodings, line ends or the two streams can change a byte. Services log those scripts, so they hold
//! paths at most: commands, variables and the contents of files travel as uploads.

mod background;
mod files;
mod io_errors;
mod listing;
mod once;
mod report;

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
pub(crate) use once::cancels_sent;

use super::attempt::{Attempt, Service, retried};
use super::misconfigured;
use crate::sandbox::providers::script::{Environment, quote};
use crate::sandbox::{Sandbox, SandboxError};
use crate::types::{RetryPolicy, SandboxId};
use crate::util::text::excerpt;

/// The largest file that is read or written.
const LARGEST_FILE: usize = 64 << 20;
/// The most that a script may print. A reply holds a file, and a little more.
const LARGEST_REPLY: usize = LARGEST_FILE + (1 << 20);
/// [`LARGEST_REPLY`] in base64.
#[cfg(any(feature = "bedrock-runtime", feature = "daytona", feature = "e2b"))]
pub(super) const LARGEST_DOWNLOAD: usize = LARGEST_REPLY.div_ceil(3) * 4;
/// The longest list of paths that travels within a script. One service takes 65,536 characters.
const INLINE_PATHS: usize = 24 << 10;
/// The most of a reply that travels as a script's output.
const INLINE_REPLY: usize = 256 << 10;

/// What a service offers. Each method makes one attempt, and may be called again.
pub(super) trait Transport: Send + Sync + 'static {
    const SERVICE: &'static Service;

    /// A directory outside the workspace that outlives a pause. Its parent exists.
    fn scratch(&self) -> &str {
        "/var/tmp/.zeitlich"
    }

    /// Runs a script with bash, and passes on its output as that arrives.
    fn run(&self, script: &str, output: &mut Output) -> impl Future<Output = Attempt<()>> + Send;

    /// Writes a file in the scratch directory, in a way that no log shows. It may leave other files
    /// whose paths start with `path`.
    fn upload(&self, path: &str, bytes: &[u8]) -> impl Future<Output = Attempt<()>> + Send;

    /// Reads a text file in the scratch directory, of at most [`LARGEST_DOWNLOAD`] bytes.
    fn download(&self, path: &str) -> impl Future<Output = Attempt<Vec<u8>>> + Send;
}

/// What a script has printed.
pub(super) struct Output {
    pub(super) stdout: Vec<u8>,
    stderr: Vec<u8>,
    limit: usize,
}

impl Output {
    pub(super) fn new(limit: usize) -> Self {
        Self { stdout: Vec::new(), stderr: Vec::new(), limit }
    }

    pub(super) fn push(&mut self, stdout: &[u8], stderr: &[u8]) -> Attempt<()> {
        if self.stdout.len() + self.stderr.len() + stdout.len() + stderr.len() > self.limit {
            let message = "the sandbox printed far more than it was asked for; check its profile";
            return Err(SandboxError::other(message).into());
        }
        self.stdout.extend_from_slice(stdout);
        self.stderr.extend_from_slice(stderr);
        Ok(())
    }
}

/// `script` as a command line, for a service that does not say which shell reads it.
#[cfg_attr(
    not(any(
        feature = "bedrock-code-interpreter",
        feature = "bedrock-runtime",
        feature = "daytona"
    )),
    allow(dead_code)
)]
pub(super) fn with_bash(script: &str) -> String {
    format!("/bin/bash -c {}", quote(script))
}

/// The way to one sandbox.
pub(super) struct Remote<M> {
    transport: Arc<M>,
    id: SandboxId,
    retry: RetryPolicy,
    /// Empty until it is [opened](Self::open).
    workspace: Arc<str>,
}

impl<M> Clone for Remote<M> {
    fn clone(&self) -> Self {
        let transport = Arc::clone(&self.transport);
        let workspace = Arc::clone(&self.workspace);
        Self { transport, workspace, id: self.id.clone(), retry: self.retry }
    }
}

/// What a script printed, or what it said when it failed.
pub(super) type Reply = Result<Vec<u8>, String>;

impl<M: Transport> Remote<M> {
    pub(super) fn new(transport: M, id: SandboxId, retry: RetryPolicy) -> Self {
        Self { transport: Arc::new(transport), id, retry, workspace: "".into() }
    }

    /// A handle whose workspace is `directory`. From now on, every command has the variables `env`.
    pub(super) async fn open(
        self,
        directory: &str,
        env: &Environment,
    ) -> Result<Sandbox, SandboxError> {
        cancels_sent(Some(&self.id)).await;
        let directory =
            if directory.starts_with('/') { directory } else { &format!("./{directory}") };
        let enter = format!(
            r#"ask() {{ : >>"$scratch/env" && mkdir -p {0} && cd -P {0} && printf %s "$PWD"; }}"#,
            quote(directory)
        );
        let failed = |why| {
            let (name, id) = (M::SERVICE.name, &self.id);
            misconfigured(format!(
                "cannot set up `{id}` at {name}: {why}; check its workspace and disk"
            ))
        };
        let workspace = self.ask(&enter).await?.map_err(failed)?;
        if !env.is_empty() {
            let (id, exports) = (crate::util::random::random(), once::exports(env));
            let add = r#"ask() { cat -- "$scratch/$id.input" >>"$scratch/env"; }"#;
            self.ask_with_upload(&id, add, exports.as_bytes()).await?.map_err(failed)?;
        }
        let remote = Self { workspace: String::from_utf8_lossy(&workspace).into(), ..self };
        let sandbox = Sandbox::new(remote.id.clone()).with_files(remote.clone());
        Ok(sandbox.with_exec(remote.clone()).with_jobs(remote))
    }

    /// Calls the shell function `ask` that `code` defines. It may be called more than once.
    pub(super) async fn ask(&self, code: &str) -> Result<Reply, SandboxError> {
        self.ask_as(&crate::util::random::random(), code).await
    }

    /// [`ask`](Self::ask), with a list of paths on its standard input.
    async fn ask_about(&self, id: &str, code: &str, paths: &[u8]) -> Result<Reply, SandboxError> {
        if paths.len() > INLINE_PATHS {
            let code = format!("input() {{ cat -- \"$scratch/$id.input\"; }}\n{code}");
            return self.ask_with_upload(id, &code, paths).await;
        }
        let paths = STANDARD.encode(paths);
        self.ask_as(id, &format!("input() {{ base64 -d <<<'{paths}'; }}\n{code}")).await
    }

    /// [`ask`](Self::ask), with `input` in the file `$scratch/$id.input` meanwhile.
    async fn ask_with_upload(
        &self,
        id: &str,
        code: &str,
        input: &[u8],
    ) -> Result<Reply, SandboxError> {
        let reply = self.upload_and_ask(id, code, input).await;
        self.remove_scratch(&format!("{id}.input")).await;
        reply
    }

    /// [`ask`](Self::ask), for a function that calls `take_input PATH` or `drop_input`, and so saves
    /// the request that would remove `input`.
    async fn ask_to_take(&self, id: &str, code: &str, input: &[u8]) -> Result<Reply, SandboxError> {
        let take = match input {
            [] => r#": >"$1""#,
            _ => r#"mv -f -- "$scratch/$id.input" "$1" && drop_input"#,
        };
        let code = format!(
            "drop_input() {{ rm -f -- \"$scratch/$id\".input*; }}\ntake_input() {{ {take}; }}\n{code}"
        );
        let reply = self.upload_and_ask(id, &code, input).await;
        // In an outage this would fail too. A later job then removes it.
        if matches!(reply, Ok(Err(_))) {
            self.remove_scratch(&format!("{id}.input")).await;
        }
        reply
    }

    async fn upload_and_ask(
        &self,
        id: &str,
        code: &str,
        input: &[u8],
    ) -> Result<Reply, SandboxError> {
        if !input.is_empty() {
            let path = format!("{}/{id}.input", self.transport.scratch());
            retried(self.retry, || self.transport.upload(&path, input)).await?;
        }
        self.ask_as(id, code).await
    }

    async fn ask_as(&self, id: &str, code: &str) -> Result<Reply, SandboxError> {
        let scratch = self.transport.scratch();
        let script = format!(
            "scratch={} id={id} inline={INLINE_REPLY} most={LARGEST_REPLY}\n\
             input() {{ :; }}\n{code}\n{}",
            quote(scratch),
            include_str!("ask.sh")
        );
        let (mut text, process) = retried(self.retry, || self.reply_to(&script)).await?;
        if let Some(process) = process {
            let path = format!("{scratch}/{id}.{process}");
            let rest = retried(self.retry, || self.transport.download(&path)).await;
            self.remove_scratch(&format!("{id}.")).await;
            text.extend(rest?);
        }
        Self::decode(&text)
    }

    /// Removes the scratch files whose names start like this. A failure changes no result.
    async fn remove_scratch(&self, start: &str) {
        let start = quote(&format!("{}/{start}", self.transport.scratch()));
        let _ = self.run(&format!("rm -f -- {start}*")).await;
    }

    /// Runs a script that is safe to repeat, and gives what it prints.
    pub(super) async fn run(&self, script: &str) -> Result<String, SandboxError> {
        let output = retried(self.retry, || self.output_of(script)).await?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    async fn output_of(&self, script: &str) -> Attempt<Output> {
        let mut output = Output::new(4 * INLINE_REPLY);
        self.transport.run(script, &mut output).await?;
        Ok(output)
    }

    /// The start of the reply, and the number of the process that has put the rest in a file.
    async fn reply_to(&self, script: &str) -> Attempt<(Vec<u8>, Option<u32>)> {
        let Output { stdout, stderr, .. } = self.output_of(script).await?;
        let stdout = String::from_utf8_lossy(&stdout);
        let line = stdout.rsplit_once("zeitlich-reply ").map_or("", |(_, line)| line);
        match Vec::from_iter(line.split_ascii_whitespace().take(3))[..] {
            [text, "end", ..] => return Ok((text.into(), None)),
            [text, process, "end"] if process.parse::<u32>().is_ok() => {
                return Ok((text.into(), process.parse().ok()));
            }
            _ => {}
        }
        let stderr = String::from_utf8_lossy(&stderr);
        if stderr.trim().is_empty() {
            return Err(M::SERVICE.unusable_answer("a script's reply broke off"));
        }
        Err(misconfigured(format_args!(
            "a script failed in `{}` at {}: {}; it needs bash, GNU coreutils, findutils and free space",
            self.id,
            M::SERVICE.name,
            excerpt(stderr.trim(), 500)
        ))
        .into())
    }

    fn decode(text: &[u8]) -> Result<Reply, SandboxError> {
        let mut bytes = STANDARD.decode(text).map_err(|error| M::SERVICE.unusable_answer(error))?;
        if bytes.len() >= LARGEST_REPLY {
            return Ok(Err("File too large".to_owned()));
        }
        let mut last_field = || {
            let field = bytes.split_off(bytes.iter().rposition(|byte| *byte == 0)?);
            Some(String::from_utf8_lossy(&field[1..]).into_owned())
        };
        match (last_field(), last_field()) {
            (Some(status), Some(_)) if status == "0" => Ok(Ok(bytes)),
            (Some(_), Some(error)) => Ok(Err(error)),
            _ => Err(M::SERVICE.unusable_answer("a script's reply has no status").into()),
        }
    }
}
