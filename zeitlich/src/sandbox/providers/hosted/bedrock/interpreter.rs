use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_bedrockagentcore::operation::get_code_interpreter_session::GetCodeInterpreterSessionOutput as SessionInfo;
use aws_sdk_bedrockagentcore::types::builders::ToolArgumentsBuilder;
use aws_sdk_bedrockagentcore::types::{
    CodeInterpreterResult, CodeInterpreterSessionStatus as Status, CodeInterpreterStreamOutput,
    InputContentBlock, ToolArguments, ToolName,
};
use tokio::sync::OnceCell;
use zeitlich_macros::sandbox_provider;

use super::{Aws, IF_DENIED, long_name};
use crate::sandbox::hosting::{Host, Hosting};
use crate::sandbox::providers::hosted::attempt::{
    Attempt, AttemptError, DEFAULT_RETRY, Service, retried, unless_gone,
};
use crate::sandbox::providers::hosted::remote::{Output, Remote, Transport, with_bash};
use crate::sandbox::providers::hosted::{cancels_sent, digest, seconds, was_found};
use crate::sandbox::providers::script::{Environment, check_environment};
use crate::sandbox::{OptionName, Sandbox, SandboxError, SandboxProvider, SandboxRequest};
use crate::types::{RetryPolicy, SandboxId};
use crate::util::sync::lock;
use crate::util::text::excerpt;

type Result<T> = std::result::Result<T, SandboxError>;

const INTERPRETER: Service = Service {
    name: "Bedrock Code Interpreter",
    if_denied: IF_DENIED,
    if_not_found: "check the interpreter's id and the region",
};

const LONGEST_LIFE: Duration = Duration::from_hours(8);
/// What a run has left to finish in, after a wait that lasted as long as it may.
const LAST_MINUTES: Duration = Duration::from_mins(30);

/// Sessions of the Code Interpreter of Amazon Bedrock AgentCore.
///
/// A session's lifetime is fixed when it starts, so by default it is the longest: eight hours.
/// Credentials and the region come from the AWS SDK's usual chain.
#[sandbox_provider(id = "bedrock", caps = [], features = [files, exec, persistent, jobs])]
#[derive(Clone)]
pub struct BedrockCodeInterpreter {
    aws: Aws,
    account: Arc<OnceCell<String>>,
    interpreter: String,
    retry: RetryPolicy,
}

impl BedrockCodeInterpreter {
    /// A provider for the interpreter that AWS manages, `aws.codeinterpreter.v1`.
    pub fn new() -> Self {
        Self {
            aws: Aws::default(),
            account: Arc::default(),
            interpreter: "aws.codeinterpreter.v1".to_owned(),
            retry: DEFAULT_RETRY,
        }
    }

    /// Starts sessions of your own interpreter, which decides their network and their role.
    #[must_use]
    pub fn interpreter(self, id: impl Into<String>) -> Self {
        Self { interpreter: id.into(), ..self }
    }

    /// Uses this configuration in place of the usual chain.
    #[must_use]
    pub fn aws_config(self, config: &SdkConfig) -> Self {
        Self { aws: Aws::with(config), account: Arc::default(), ..self }
    }

    /// Sets how one request is retried. By default there are 4 attempts.
    #[must_use]
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// An id names its interpreter, so that a change of this provider's cannot make it seem gone.
    fn id(&self, session: &str) -> SandboxId {
        format!("{}/{session}", self.interpreter).into()
    }

    fn session(&self, id: &SandboxId) -> Result<InterpreterSession> {
        let (interpreter, session) = id.as_str().rsplit_once('/').ok_or_else(|| {
            SandboxError::other(format_args!("`{id}` is not of the form INTERPRETER/SESSION"))
        })?;
        let interpreter = interpreter.to_owned();
        let session = session.to_owned();
        Ok(InterpreterSession { aws: self.aws.clone(), id: id.clone(), interpreter, session })
    }

    async fn start(&self, key: &str, life: Duration) -> Attempt<SandboxId> {
        let start = (self.aws.client().await?.start_code_interpreter_session())
            .code_interpreter_identifier(&self.interpreter)
            .name(long_name(key))
            .client_token(long_name(key))
            .session_timeout_seconds(seconds(life));
        Ok(self.id(&start.send().await.map_err(|error| INTERPRETER.failed_call(error))?.session_id))
    }

    async fn search(&self, key: &str) -> Attempt<Option<SandboxId>> {
        let name = Some(long_name(key));
        let mut page = None;
        loop {
            let list = (self.aws.client().await?.list_code_interpreter_sessions())
                .code_interpreter_identifier(&self.interpreter)
                .status(Status::Ready)
                .max_results(100)
                .set_next_token(page);
            let listed = list.send().await.map_err(|error| INTERPRETER.failed_call(error))?;
            let found = listed.items.iter().find(|item| item.name == name);
            page = listed.next_token;
            if found.is_some() || page.is_none() {
                return Ok(found.map(|it| self.id(&it.session_id)));
            }
        }
    }

    /// The scratch directory must be below the one in which commands start, so the workspace is too.
    async fn open(&self, id: &SandboxId, env: &Environment) -> Result<Sandbox> {
        Remote::new(self.session(id)?, id.clone(), self.retry).open("workspace", env).await
    }
}

#[diagnostic::do_not_recommend]
impl SandboxProvider for BedrockCodeInterpreter {
    async fn create(&self, request: &SandboxRequest) -> Result<Sandbox> {
        let SandboxRequest { key, options, .. } = request;
        check_environment(&options.env)?;
        let life = options.lifetime.unwrap_or(LONGEST_LIFE);
        if life > LONGEST_LIFE {
            let message = "a Code Interpreter session lives 8 hours at most; shorten `lifetime`";
            return Err(SandboxError::unsupported(message));
        }
        let id = retried(self.retry, || self.start(key, life)).await?;
        lock(&request.notes).made = Some(id.clone());
        self.open(&id, &options.env).await
    }

    async fn get(&self, id: &SandboxId) -> Result<Sandbox> {
        self.open(id, &Environment::new()).await
    }

    async fn destroy(&self, id: &SandboxId) -> Result<()> {
        let session = self.session(id)?;
        cancels_sent(Some(id)).await;
        unless_gone(retried(self.retry, || session.stop()).await)
    }

    fn applies_default_env(&self) -> bool {
        true
    }

    fn hosting(&self) -> Option<Hosting<'_>> {
        Some(Hosting(self))
    }

    fn supports(&self, option: OptionName<'_>) -> bool {
        matches!(option, OptionName::Env | OptionName::Lifetime)
    }

    async fn find(&self, key: &str) -> Result<Option<SandboxId>> {
        retried(self.retry, || self.search(key)).await
    }
}

#[async_trait::async_trait]
impl Host for BedrockCodeInterpreter {
    async fn account(&self) -> Option<String> {
        let find = || async {
            let config = self.aws.config().await;
            let credentials = config.credentials_provider()?.provide_credentials().await.ok()?;
            // Not every source of credentials names their account.
            let owner =
                credentials.account_id().map_or(credentials.access_key_id(), |it| it.as_str());
            Some(digest(&[config.region()?.as_ref(), owner]))
        };
        self.account.get_or_try_init(|| async { find().await.ok_or(()) }).await.ok().cloned()
    }

    async fn knows_sandbox(&self, id: &SandboxId) -> Result<bool> {
        let session = self.session(id)?;
        was_found(retried(self.retry, || session.info()).await)
    }

    async fn longest_wait(&self, id: &SandboxId) -> Result<Option<Duration>> {
        let session = self.session(id)?;
        let info = retried(self.retry, || session.info()).await?;
        let life =
            info.session_timeout_seconds.map(|it| Duration::from_secs(it.unsigned_abs().into()));
        let age = SystemTime::try_from(info.created_at).ok().and_then(|it| it.elapsed().ok());
        let left = life.map(|life| life.saturating_sub(age.unwrap_or_default()));
        Ok(left.map(|left| left.saturating_sub(LAST_MINUTES).max(left / 2)))
    }
}

impl Default for BedrockCodeInterpreter {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for BedrockCodeInterpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("BedrockCodeInterpreter");
        fields.field("interpreter", &self.interpreter).finish_non_exhaustive()
    }
}

struct InterpreterSession {
    aws: Aws,
    id: SandboxId,
    interpreter: String,
    session: String,
}

impl InterpreterSession {
    async fn stop(&self) -> Attempt<()> {
        let stop = (self.aws.client().await?.stop_code_interpreter_session())
            .code_interpreter_identifier(&self.interpreter)
            .session_id(&self.session);
        self.explained(stop.send().await.map(drop).map_err(|error| INTERPRETER.failed_call(error)))
            .await
    }

    /// A session that has ended stays readable.
    async fn info(&self) -> Attempt<SessionInfo> {
        let get = (self.aws.client().await?.get_code_interpreter_session())
            .code_interpreter_identifier(&self.interpreter)
            .session_id(&self.session);
        get.send().await.map_err(|error| INTERPRETER.failed_call(error).or_gone(&self.id))
    }

    /// The service does not say which refusal means that a session has ended, so this asks.
    async fn explained<T>(&self, result: Attempt<T>) -> Attempt<T> {
        if !matches!(result, Err(AttemptError { status: Some(400 | 404 | 409), .. })) {
            return result;
        }
        if self.info().await?.status == Some(Status::Terminated) {
            return Err(SandboxError::gone(&self.id).into());
        }
        // It is busy with another call.
        result
            .map_err(|error| if error.status == Some(409) { error.into_transient() } else { error })
    }

    async fn invoke(
        &self,
        tool: ToolName,
        arguments: ToolArgumentsBuilder,
        mut take: impl FnMut(CodeInterpreterResult) -> Attempt<()>,
    ) -> Attempt<()> {
        let invoke = (self.aws.client().await?.invoke_code_interpreter())
            .code_interpreter_identifier(&self.interpreter)
            .session_id(&self.session)
            .name(tool)
            .arguments(arguments.build());
        let results = async {
            let mut stream =
                invoke.send().await.map_err(|error| INTERPRETER.failed_call(error))?.stream;
            let mut outcome = Err(INTERPRETER.unusable_answer("it has no result"));
            while let Some(event) =
                stream.recv().await.map_err(|error| INTERPRETER.failed(error, None))?
            {
                if let CodeInterpreterStreamOutput::Result(result) = event {
                    outcome = Ok(take(result)?);
                }
            }
            outcome
        };
        self.explained(results.await).await
    }
}

/// A tool's failure comes as a result.
fn succeeded(result: &CodeInterpreterResult) -> Attempt<()> {
    if result.is_error != Some(true) {
        return Ok(());
    }
    let said: String = result.content.iter().filter_map(|it| it.text.as_deref()).collect();
    let (name, said) = (INTERPRETER.name, excerpt(&said, 500));
    Err(SandboxError::other(format!("{name} reported: {said}; check the session's disk")).into())
}

impl Transport for InterpreterSession {
    const SERVICE: &'static Service = &INTERPRETER;

    /// The file tools take only relative paths.
    fn scratch(&self) -> &str {
        ".zeitlich"
    }

    async fn run(&self, script: &str, output: &mut Output) -> Attempt<()> {
        let take = |result: CodeInterpreterResult| match &result.structured_content {
            Some(it) if it.exit_code.is_some() || it.stdout.is_some() => {
                let [stdout, stderr] = [it.stdout(), it.stderr()].map(Option::unwrap_or_default);
                output.push(stdout.as_bytes(), stderr.as_bytes())
            }
            _ => succeeded(&result),
        };
        let arguments = ToolArguments::builder().command(with_bash(script));
        self.invoke(ToolName::ExecuteCommand, arguments, take).await
    }

    async fn upload(&self, path: &str, bytes: &[u8]) -> Attempt<()> {
        let file = InputContentBlock::builder().path(path).blob(bytes.to_vec().into()).build();
        let arguments = ToolArguments::builder().content(file.map_err(SandboxError::other)?);
        self.invoke(ToolName::WriteFiles, arguments, |result| succeeded(&result)).await
    }

    async fn download(&self, path: &str) -> Attempt<Vec<u8>> {
        let mut bytes = Vec::new();
        let take = |result: CodeInterpreterResult| {
            succeeded(&result)?;
            for file in result.content.into_iter().filter_map(|it| it.resource) {
                let blob = file.blob.map(|blob| blob.into_inner());
                bytes.extend(blob.or(file.text.map(String::into_bytes)).unwrap_or_default());
            }
            Ok(())
        };
        self.invoke(ToolName::ReadFiles, ToolArguments::builder().paths(path), take).await?;
        Ok(bytes)
    }
}
