use std::fmt;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_bedrockagentcore::types::{
    CommandExecutionStatus, InvokeAgentRuntimeCommandRequestBody as Body,
    InvokeAgentRuntimeCommandStreamOutput as Event,
};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, TryStreamExt, stream};
use zeitlich_macros::sandbox_provider;

use super::{Aws, IF_DENIED, long_name};
use crate::sandbox::hosting::{Host, Hosting};
use crate::sandbox::providers::hosted::attempt::{
    Attempt, AttemptError, DEFAULT_RETRY, LONGEST_ATTEMPT, Service, retried, unless_gone,
};
use crate::sandbox::providers::hosted::remote::{
    LARGEST_DOWNLOAD, Output, Remote, Transport, with_bash,
};
use crate::sandbox::providers::hosted::{cancels_sent, digest, misconfigured, seconds, was_found};
use crate::sandbox::providers::script::{Environment, check_environment, quote};
use crate::sandbox::{
    OptionName, Pause, Resume, Sandbox, SandboxError, SandboxProvider, SandboxRequest,
};
use crate::types::{RetryPolicy, SandboxId};

type Result<T> = std::result::Result<T, SandboxError>;

const RUNTIME: Service = Service {
    name: "Bedrock AgentCore Runtime",
    if_denied: IF_DENIED,
    if_not_found: "check the runtime's ARN, its qualifier and the region",
};

/// How much of a file one command carries, in base64 and within 65,536 characters.
const PIECE: usize = 45 << 10;
const PIECES_AT_ONCE: usize = 4;

/// How the id of a session starts that has a directory of its own, since a mount may be shared.
/// Earlier sessions have their files in the mount itself.
const OWN_DIRECTORY: &str = "v2-";
/// Succeeds if the current directory is a mount point.
const IS_MOUNT: &str = r#"grep -qxF -- "$(pwd -P)" <(cut -d' ' -f5 /proc/self/mountinfo)"#;
/// AWS clears the storage of a session that has been idle for 14 days.
const LONGEST_WAIT: Duration = Duration::from_hours(13 * 24);

/// Sessions of an agent runtime that you have deployed to Amazon Bedrock AgentCore.
///
/// The runtime needs session storage, which holds the workspace. Pausing stops the session: the
/// workspace stays, while processes and all other files go. Credentials and the region come from
/// the AWS SDK's usual chain.
#[sandbox_provider(caps = [pause, resume], features = [files, exec, persistent, jobs])]
#[derive(Clone)]
pub struct BedrockRuntime {
    aws: Aws,
    arn: String,
    qualifier: Option<String>,
    mount: String,
    idle_timeout: Duration,
    retry: RetryPolicy,
}

impl BedrockRuntime {
    /// A provider for the runtime with this ARN, whose session storage is at `/mnt/workspace`.
    pub fn new(arn: impl Into<String>) -> Self {
        Self {
            aws: Aws::default(),
            arn: arn.into(),
            qualifier: None,
            mount: "/mnt/workspace".to_owned(),
            idle_timeout: Duration::from_secs(900),
            retry: DEFAULT_RETRY,
        }
    }

    /// Says where the runtime mounts its session storage.
    #[must_use]
    pub fn mount(self, path: impl Into<String>) -> Self {
        Self { mount: path.into(), ..self }
    }

    /// Uses this endpoint of the runtime in place of `DEFAULT`.
    #[must_use]
    pub fn qualifier(self, name: impl Into<String>) -> Self {
        Self { qualifier: Some(name.into()), ..self }
    }

    /// Says after how long the runtime stops an idle session, if not after 15 minutes.
    #[must_use]
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// Uses this configuration in place of the usual chain.
    #[must_use]
    pub fn aws_config(self, config: &SdkConfig) -> Self {
        Self { aws: Aws::with(config), ..self }
    }

    /// Sets how one request is retried. By default there are 4 attempts.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// Where a session keeps all that it has.
    fn directory(&self, id: &SandboxId) -> String {
        match id.as_str() {
            id if id.starts_with(OWN_DIRECTORY) && !id.contains('/') => {
                format!("{}/{id}", self.mount)
            }
            _ => self.mount.clone(),
        }
    }

    fn session(&self, id: &SandboxId) -> RuntimeSession {
        let scratch = format!("{}/.zeitlich", self.directory(id));
        RuntimeSession { runtime: self.clone(), id: id.clone(), scratch }
    }

    fn remote(&self, id: &SandboxId) -> Remote<RuntimeSession> {
        Remote::new(self.session(id), id.clone(), self.retry)
    }

    /// Runs `script` in the mount, with the session's directory in `$own`, and says whether it
    /// succeeded. This starts the session.
    async fn in_storage(&self, id: &SandboxId, script: &str) -> Result<bool> {
        let (mount, own) = (quote(&self.mount), quote(&self.directory(id)));
        let script =
            format!("own={own}; cd {mount} && if {script}; then echo =yes; else echo =no; fi");
        match self.remote(id).run(&script).await?.trim_end().rsplit('=').next() {
            Some("yes") => Ok(true),
            Some("no") => Ok(false),
            _ => {
                let _ = self.stop(id).await;
                Err(misconfigured(format_args!(
                    "the runtime has no session storage at {mount}; add it, or name its mount"
                )))
            }
        }
    }

    /// The service starts a session under any id, so only its storage shows whether it was made.
    async fn reach(&self, id: &SandboxId) -> Result<()> {
        if self.in_storage(id, r#"[ -e "$own/.zeitlich-sandbox" ]"#).await? {
            return Ok(());
        }
        self.stop(id).await.and(Err(SandboxError::gone(id)))
    }

    async fn stop(&self, id: &SandboxId) -> Result<()> {
        let stop = || async {
            let stop = (self.aws.client().await?.stop_runtime_session())
                .agent_runtime_arn(&self.arn)
                .set_qualifier(self.qualifier.clone())
                .runtime_session_id(id.as_str());
            // A session that has stopped is not found.
            stop.send().await.map(drop).map_err(|error| RUNTIME.failed_call(error).or_gone(id))
        };
        unless_gone(retried(self.retry, stop).await)
    }

    async fn open(&self, id: &SandboxId, env: &Environment) -> Result<Sandbox> {
        self.remote(id).open(&format!("{}/files", self.directory(id)), env).await
    }
}

fn id_for(key: &str) -> SandboxId {
    format!("{OWN_DIRECTORY}{}", long_name(key)).into()
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for BedrockRuntime {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        check_environment(&request.options.env)?;
        let id = id_for(&request.key);
        // A plain directory of the image would be lost at the first pause.
        let make = format!(r#"{IS_MOUNT} || exit; mkdir -p "$own" && : >"$own/.zeitlich-sandbox""#);
        if !self.in_storage(&id, &make).await? {
            let message = "the runtime's session storage cannot be written; check its user";
            return Err(misconfigured(message));
        }
        self.open(&id, &request.options.env).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.reach(id).await?;
        self.open(id, &Environment::new()).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        cancels_sent(Some(id)).await;
        // What cannot be removed goes when the service clears the idle storage.
        let remove = match self.directory(id) == self.mount {
            true => "rm -rf .zeitlich-sandbox .zeitlich files",
            false => r#"rm -rf "$own""#,
        };
        self.in_storage(id, remove).await?;
        self.stop(id).await
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn hosting(&self) -> Option<Hosting<'_>> {
        Some(Hosting(self))
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        option == OptionName::Env
    }

    /// Any command counts as use. The service cannot be asked whether the session is stopped.
    async fn keep_alive(&self, id: &SandboxId) -> Result<Option<Duration>> {
        self.reach(id).await.map(|()| Some(self.idle_timeout.max(Duration::from_secs(1))))
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        let id = id_for(key);
        match self.reach(&id).await {
            Err(error) if error.is_gone() => Ok(None),
            reached => reached.map(|()| Some(id)),
        }
    }
}

impl Pause for BedrockRuntime {
    async fn pause(&self, id: &SandboxId, time_to_live: Option<Duration>) -> Result<()> {
        if time_to_live.is_some() {
            let message = "AWS decides how long a session's storage is kept; give no time to live";
            return Err(SandboxError::unsupported(message));
        }
        cancels_sent(Some(id)).await;
        self.reach(id).await?;
        self.stop(id).await
    }
}

impl Resume for BedrockRuntime {
    async fn resume(&self, id: &SandboxId) -> Result<()> {
        self.reach(id).await
    }
}

#[async_trait::async_trait]
impl Host for BedrockRuntime {
    /// The ARN names the region and the AWS account.
    async fn account(&self) -> Option<String> {
        Some(digest(&[&self.arn, self.qualifier.as_deref().unwrap_or("DEFAULT"), &self.mount]))
    }

    async fn knows_sandbox(&self, id: &SandboxId) -> Result<bool> {
        was_found(self.reach(id).await)
    }

    async fn longest_wait(&self, _: &SandboxId) -> Result<Option<Duration>> {
        Ok(Some(LONGEST_WAIT))
    }
}

impl fmt::Debug for BedrockRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BedrockRuntime").field("arn", &self.arn).finish_non_exhaustive()
    }
}

struct RuntimeSession {
    runtime: BedrockRuntime,
    id: SandboxId,
    /// In the storage, so that a job is not begun again on the machine that replaces its own.
    scratch: String,
}

impl RuntimeSession {
    /// Gives the exit status.
    async fn command(&self, script: &str, output: &mut Output) -> Attempt<i32> {
        let BedrockRuntime { aws, arn, qualifier, .. } = &self.runtime;
        let body = Body::builder().command(with_bash(script)).timeout(seconds(LONGEST_ATTEMPT));
        let invoke = (aws.client().await?.invoke_agent_runtime_command())
            .agent_runtime_arn(arn)
            .set_qualifier(qualifier.clone())
            .runtime_session_id(self.id.as_str())
            .content_type("application/json")
            .accept("application/vnd.amazon.eventstream")
            .body(body.build().map_err(SandboxError::other)?);
        let mut events = invoke.send().await.map_err(|error| RUNTIME.failed_call(error))?.stream;
        let mut status = None;
        while let Some(event) = events.recv().await.map_err(|error| RUNTIME.failed(error, None))? {
            let Event::Chunk(chunk) = event else { continue };
            if let Some(it) = &chunk.content_delta {
                let [stdout, stderr] = [it.stdout(), it.stderr()].map(Option::unwrap_or_default);
                output.push(stdout.as_bytes(), stderr.as_bytes())?;
            }
            let stop =
                chunk.content_stop.filter(|it| it.status == CommandExecutionStatus::Completed);
            status = status.or(stop.map(|it| it.exit_code));
        }
        // -1 is a fault of the platform.
        status
            .filter(|it| *it >= 0)
            .ok_or_else(|| RUNTIME.unusable_answer("a command did not complete"))
    }

    async fn transfer(&self, script: &str) -> Attempt<Vec<u8>> {
        let mut output = Output::new(LARGEST_DOWNLOAD);
        if self.command(script, &mut output).await? == 0 {
            return Ok(output.stdout);
        }
        let (name, id) = (RUNTIME.name, &self.id);
        Err(misconfigured(format!("cannot move a file in `{id}` at {name}; free some space"))
            .into())
    }
}

/// There is no file API, so files travel in commands, which AWS logs. The session therefore sends a
/// one-time pad in its output, and a command holds only what that has masked.
impl Transport for RuntimeSession {
    const SERVICE: &'static Service = &RUNTIME;

    fn scratch(&self) -> &str {
        &self.scratch
    }

    async fn run(&self, script: &str, output: &mut Output) -> Attempt<()> {
        self.command(script, output).await.map(drop)
    }

    async fn upload(&self, path: &str, bytes: &[u8]) -> Attempt<()> {
        let (path, length) = (&quote(path), bytes.len());
        // Every attempt gets the same pad, since a piece of an earlier one may still arrive.
        let make = format!(
            "{{ [ -e {path}.pad ] || {{ head -c {length} /dev/urandom >{path}.$$ && mv -n {path}.$$ {path}.pad; }}; }} &&
            base64 -w0 {path}.pad"
        );
        let pad = STANDARD.decode(self.transfer(&make).await?).ok().filter(|it| it.len() == length);
        let pad = pad.ok_or_else(|| RUNTIME.unusable_answer("a pad broke off"))?;
        let masked = &Vec::from_iter(pad.iter().zip(bytes).map(|(pad, byte)| pad ^ byte));
        let send = |number: usize| async move {
            let piece = masked.chunks(PIECE).nth(number).unwrap_or_default();
            let script = format!(
                "path={path} start={} length={} masked={}\n{}",
                number * PIECE,
                piece.len(),
                STANDARD.encode(piece),
                include_str!("unmask.sh")
            );
            retried(self.runtime.retry, || self.transfer(&script)).await.map(drop)
        };
        let pieces = stream::iter(0..bytes.len().div_ceil(PIECE)).map(send);
        let sent = pieces.buffer_unordered(PIECES_AT_ONCE).try_collect::<()>().await;
        sent.map_err(AttemptError::after_retries)
    }

    async fn download(&self, path: &str) -> Attempt<Vec<u8>> {
        self.transfer(&format!("cat {}", quote(path))).await
    }
}
