//! Commands that run in the background.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{Command, SandboxError};
use crate::types::RunId;
use crate::util::text::excerpt;

/// Runs jobs in a sandbox. A provider implements this; tools use [`Jobs`].
///
/// A job is a command that goes on after the call that starts it. It has no time-out, and ends with
/// its sandbox at the latest. The sandbox's other commands can reach a port that it listens on.
pub trait Background: Send + Sync + 'static {
    /// Starts a job, unless one was already started under the request's id.
    fn start(&self, request: &JobRequest) -> impl Future<Output = Result<(), SandboxError>> + Send;

    /// A job's state, and its output from the byte `from` on. It does not wait.
    ///
    /// The state is looked at first, so the report on a job that has ended lacks none of its last
    /// output. A job that the sandbox does not know is [gone](JobState::Gone).
    fn read(
        &self,
        id: &str,
        from: u64,
    ) -> impl Future<Output = Result<JobReport, SandboxError>> + Send;

    /// Ends a job's whole process tree, and waits for that. Stopping one that has ended succeeds.
    fn stop(&self, id: &str) -> impl Future<Output = Result<(), SandboxError>> + Send;
}

#[async_trait::async_trait]
pub(super) trait AnyBackground: Send + Sync {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError>;
    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError>;
    async fn stop(&self, id: &str) -> Result<(), SandboxError>;
}

#[async_trait::async_trait]
impl<B: Background> AnyBackground for B {
    async fn start(&self, request: &JobRequest) -> Result<(), SandboxError> {
        Background::start(self, request).await
    }

    async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        Background::read(self, id, from).await
    }

    async fn stop(&self, id: &str) -> Result<(), SandboxError> {
        Background::stop(self, id).await
    }
}

/// A sandbox's background commands. A tool gets them by taking `&Jobs`.
///
/// The caller names each job, with 1 to 64 characters of `a-z`, `0-9` and `-`.
pub struct Jobs {
    pub(super) background: Arc<dyn AnyBackground>,
    pub(super) owner: Option<JobOwner>,
}

impl Jobs {
    /// Starts a job, as [`Background::start`] describes. The command's time-out and its
    /// [`on_output`](Command::on_output) do not apply.
    ///
    /// # Errors
    ///
    /// If the id is not valid, or the job could not be started.
    pub async fn start(&self, id: &str, command: impl Into<Command>) -> Result<(), SandboxError> {
        let id = checked(id)?.to_owned();
        let owner = self.owner.clone();
        self.background.start(&JobRequest { id, command: command.into(), owner }).await
    }

    /// Reports on a job, as [`Background::read`] describes.
    ///
    /// # Errors
    ///
    /// If the id is not valid, or the sandbox cannot be reached.
    pub async fn read(&self, id: &str, from: u64) -> Result<JobReport, SandboxError> {
        self.background.read(checked(id)?, from).await
    }

    /// Ends a job, as [`Background::stop`] describes.
    ///
    /// # Errors
    ///
    /// If the id is not valid, or the sandbox cannot be reached.
    pub async fn stop(&self, id: &str) -> Result<(), SandboxError> {
        self.background.stop(checked(id)?).await
    }
}

impl fmt::Debug for Jobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").finish_non_exhaustive()
    }
}

fn checked(id: &str) -> Result<&str, SandboxError> {
    crate::types::id::is_plain(id).then_some(id).ok_or_else(|| {
        SandboxError::other(format_args!(
            "`{}` cannot name a job; use 1 to 64 characters of `a-z`, `0-9` and `-`",
            excerpt(id, 80)
        ))
    })
}

/// Asks a provider for a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobRequest {
    /// It has 1 to 64 characters of `a-z`, `0-9` and `-`, so it can serve as a file's name.
    pub id: String,
    /// What to run. Its time-out and its watcher do not apply.
    pub command: Command,
    /// The run that starts the job, if a run does.
    pub owner: Option<JobOwner>,
}

/// A run, as the one that answers for jobs. Only a provider that lends one sandbox to several
/// runs needs it, in [`release`](super::SandboxProvider::release).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobOwner {
    pub(crate) run: RunId,
    pub(crate) root: RunId,
    pub(crate) depth: u32,
    /// Is cancelled once another process has taken the run from this one.
    #[serde(skip)]
    #[cfg_attr(not(feature = "local"), allow(dead_code))]
    pub(crate) taken_over: CancellationToken,
}

impl PartialEq for JobOwner {
    fn eq(&self, other: &Self) -> bool {
        (&self.run, &self.root, self.depth) == (&other.run, &other.root, other.depth)
    }
}

impl Eq for JobOwner {}

impl JobOwner {
    /// Whether a job that `starter` started ends with this run: it is this run's or a subagent's.
    pub fn answers_for(&self, starter: &Self) -> bool {
        self.run == starter.run || self.root == starter.root && self.depth < starter.depth
    }
}

/// How far a job is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobState {
    /// It has not ended.
    Running,
    /// It ended by itself, with this exit status.
    Exited(i32),
    /// [`Jobs::stop`] ended it.
    Stopped,
    /// A crash or a pause ended it, or the sandbox does not know it.
    Gone,
}

/// A job's state, and a part of its output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobReport {
    /// How far it is.
    pub state: JobState,
    /// Where `output` starts in all that the job has printed. That is later than was asked for if
    /// the provider has dropped old output. It keeps the newest mebibyte at least.
    pub start: u64,
    /// Standard output and standard error together. It may start or end within a character.
    pub output: Vec<u8>,
}

impl JobReport {
    /// A report whose output starts at the byte `start`.
    pub fn new(state: JobState, start: u64, output: Vec<u8>) -> Self {
        Self { state, start, output }
    }

    /// The byte from which to read next.
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.output.len() as u64)
    }
}
