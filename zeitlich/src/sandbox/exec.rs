use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::SandboxError;
use crate::util::text::excerpt;

/// Runs commands in a sandbox. A provider implements this; tools use a [`Shell`].
pub trait Exec: Send + Sync + 'static {
    /// Runs a command in a new shell, with standard input closed.
    ///
    /// Output is bounded as it is read, and a background child cannot hold the call. Passing the
    /// time-out, or dropping the future, ends the whole process tree. Output is also passed to
    /// [`Command::emit`], as early as the provider can.
    ///
    /// # Errors
    ///
    /// Only if the command could not be run. Any exit status, and a time-out, is an output.
    fn exec(
        &self,
        command: &Command,
    ) -> impl Future<Output = Result<CommandOutput, SandboxError>> + Send;
}

#[async_trait::async_trait]
pub(super) trait AnyExec: Send + Sync {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError>;
}

#[async_trait::async_trait]
impl<E: Exec> AnyExec for E {
    async fn exec(&self, command: &Command) -> Result<CommandOutput, SandboxError> {
        Exec::exec(self, command).await
    }
}

/// A sandbox's shell. A tool gets it by taking `&Shell`.
pub struct Shell(pub(super) Arc<dyn AnyExec>);

impl Shell {
    /// Runs a command, as [`Exec::exec`] describes.
    ///
    /// # Errors
    ///
    /// Only if the command could not be run. Any exit status, and a time-out, is an output.
    pub async fn exec(&self, command: impl Into<Command>) -> Result<CommandOutput, SandboxError> {
        self.0.exec(&command.into()).await
    }
}

impl fmt::Debug for Shell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shell").finish_non_exhaustive()
    }
}

/// A shell script, and how to run it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Command {
    /// The script.
    pub script: String,
    /// The directory to start in, if not the workspace.
    pub cwd: Option<String>,
    /// Variables on top of the sandbox's own.
    pub env: BTreeMap<String, String>,
    /// For providers that [apply it](super::SandboxProvider::applies_default_env): the variables of
    /// the manager's defaults and hook. The sandbox's own override them.
    pub default_env: BTreeMap<String, String>,
    /// How long it may take. Two minutes unless set.
    pub timeout: Duration,
    watcher: Option<Watcher>,
}

type Watcher = Arc<dyn Fn(OutputStream, &[u8]) + Send + Sync>;

/// Where a command wrote a piece of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutputStream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl Command {
    /// A script that runs in the workspace.
    pub fn new(script: impl Into<String>) -> Self {
        let timeout = Duration::from_secs(120);
        let (env, default_env) = Default::default();
        Self { script: script.into(), cwd: None, env, default_env, timeout, watcher: None }
    }

    /// Starts in this directory.
    #[must_use]
    pub fn cwd(self, directory: impl Into<String>) -> Self {
        Self { cwd: Some(directory.into()), ..self }
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the time-out.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Calls `watch` with each piece of output while the command runs. It must not block.
    ///
    /// A piece may end within a line or a character. A stream's pieces come in order and add up to
    /// it, but may lack the middle of one that is too long for the [`CommandOutput`].
    #[must_use]
    pub fn on_output(self, watch: impl Fn(OutputStream, &[u8]) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Arc::new(watch)), ..self }
    }

    /// For providers: whether anybody gets what is [emitted](Self::emit).
    pub fn is_watched(&self) -> bool {
        self.watcher.is_some()
    }

    /// For providers: passes a piece of output to the function given to [`on_output`](Self::on_output).
    pub fn emit(&self, stream: OutputStream, piece: &[u8]) {
        if let Some(watch) = self.watcher.as_ref().filter(|_| !piece.is_empty()) {
            watch(stream, piece);
        }
    }
}

impl From<&str> for Command {
    fn from(script: &str) -> Self {
        Self::new(script)
    }
}

impl From<String> for Command {
    fn from(script: String) -> Self {
        Self::new(script)
    }
}

/// Shows the names of the variables, since their values may be secrets.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("script", &self.script)
            .field("cwd", &self.cwd)
            .field("env", &self.env.keys())
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}

/// What a [`Command`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutput {
    /// The exit status: 128 plus the signal's number after a signal, and 124 after a time-out.
    pub exit_code: i32,
    /// Standard output. If it was too long, its two ends with a note between them.
    pub stdout: String,
    /// Standard error, bounded in the same way.
    pub stderr: String,
    /// Whether the time-out ended it.
    pub timed_out: bool,
    /// What the sandbox withheld from the command, such as the network, and how a person grants it.
    /// It is a guess from the output.
    pub hint: Option<String>,
}

impl CommandOutput {
    /// The output of a command that ended by itself.
    pub fn exited(exit_code: i32, stdout: String, stderr: String) -> Self {
        Self { exit_code, stdout, stderr, timed_out: false, hint: None }
    }

    /// The output so far of a command that its time-out ended.
    pub fn timed_out(stdout: String, stderr: String) -> Self {
        Self { exit_code: 124, stdout, stderr, timed_out: true, hint: None }
    }
}

/// Checks that a shell can hold a variable of this name.
///
/// # Errors
///
/// Unless it has only ASCII letters, digits and `_`, and no digit first.
pub fn check_variable_name(name: &str) -> Result<(), SandboxError> {
    let starts_well = name.starts_with(|first: char| !first.is_ascii_digit());
    if !starts_well || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
        // What follows a `=` is probably a value, and so perhaps a secret.
        let name = excerpt(name.split_inclusive('=').next().unwrap_or_default(), 80);
        return Err(SandboxError::other(format_args!(
            "`{name}` cannot name a variable; use letters, digits and `_`, and no digit first"
        )));
    }
    Ok(())
}
