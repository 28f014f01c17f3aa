//! Reading and listing runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::Runtime;
use crate::error::Error;
use crate::store::{DriverState, RunQuery, RunRecord};
use crate::types::inbox::InboxEntry;
use crate::types::message::text_of;
use crate::types::{
    Exit, ForkPoint, Kept, PendingItem, RunId, SandboxId, StoreError, ThreadId, Usage,
};
use crate::util::text::excerpt;

/// A run as it is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunInfo {
    /// Its id.
    pub run_id: RunId,
    /// Its thread.
    pub thread_id: ThreadId,
    /// The run that called it, if it is a subagent's.
    pub parent: Option<RunId>,
    /// The run at the top of its tree, which may be this one.
    pub root: RunId,
    /// Where it branched off, if it was started with [`fork_run`](crate::RunRequest::fork_run).
    pub forked_from: Option<ForkPoint>,
    /// The name of the agent that it was started with.
    pub agent: String,
    /// Whether that is a workflow.
    pub is_workflow: bool,
    /// The agent that has the conversation, if it was handed over in this run or before it.
    pub handed_to: Option<String>,
    /// The start of its prompt.
    pub title: String,
    /// Whether it is working.
    pub status: RunStatus,
    /// When it started.
    pub started_at: SystemTime,
    /// How long a step of it was at work. Neither a wait nor an outage counts.
    pub worked: Duration,
    /// How often its own model has replied.
    pub turns: u32,
    /// Its tokens, with those of the subagents that have ended.
    pub usage: Usage,
    /// The text of its last reply, once it has ended.
    pub text: String,
    /// Where its messages are in the thread, without those that a truncation has cut.
    pub messages: Range<u32>,
    /// The labels that it was started with.
    pub metadata: BTreeMap<String, String>,
    /// The [context](crate::RunRequest::context) that it was started with, or null.
    pub context: serde_json::Value,
    /// What it waits for, and its subagents do.
    pub pending: Vec<PendingItem>,
    /// The messages that wait for their turn, and those that have come since its calls began to wait.
    /// Show them to whoever decides.
    pub sent: Vec<SentMessage>,
    /// The names of the tools that its [request](crate::RunRequest::caller_tool) brought.
    pub caller_tools: Vec<String>,
    /// What outlived it, as in its [outcome](crate::Outcome::kept). [`Runtime::kept`] tells what still exists.
    pub kept: Vec<Kept>,
    /// The sandbox that it works in, or that it left behind.
    pub sandbox_id: Option<SandboxId>,
}

/// A message that was [sent](Runtime::send) to an open run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SentMessage {
    /// Its [id](crate::RunRequest::message_id), or a random one.
    pub id: String,
    /// The first 10,000 bytes of its text.
    pub text: String,
    /// Whether it is in the thread by now.
    pub is_in_thread: bool,
}

/// Whether a run is working.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum RunStatus {
    /// It waits for a process that has room for it, or for the machine that has its files.
    Queued,
    /// A process is working on it. On Temporal: its workflow is open.
    Running,
    /// The process that works on it waits for the store, and keeps its results meanwhile. It goes
    /// on by itself once the store works.
    WaitingForStore(StoreError),
    /// The process that worked on it is gone, or its workflow was terminated. It can be resumed.
    Interrupted,
    /// It has ended, has stalled, sleeps or waits for input.
    Stopped(Exit),
}

impl RunStatus {
    /// Whether the run is over. One that stalled or waits for input is not.
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Stopped(exit) if exit.has_ended())
    }

    /// `queued`, `running`, `waiting_for_store`, `interrupted`, or the exit's [reason](Exit::reason).
    pub fn name(&self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::WaitingForStore(_) => "waiting_for_store",
            Self::Interrupted => "interrupted",
            Self::Stopped(exit) => exit.reason(),
        }
    }
}

/// Which runs to list. By default: the newest 100 that are no subagent's.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunFilter(RunQuery);

impl RunFilter {
    /// The default filter.
    pub fn new() -> Self {
        Self(RunQuery { parent: None, thread: None, only_open: false, before: None, limit: 100 })
    }

    /// Only those that have not ended.
    pub fn open(self) -> Self {
        Self(RunQuery { only_open: true, ..self.0 })
    }

    /// The runs of the subagents that `parent` called.
    pub fn children_of(self, parent: impl Into<RunId>) -> Self {
        Self(RunQuery { parent: Some(parent.into()), ..self.0 })
    }

    /// Only those on this thread.
    pub fn on_thread(self, thread: impl Into<ThreadId>) -> Self {
        Self(RunQuery { thread: Some(thread.into()), ..self.0 })
    }

    /// Only those that started before `run`, which is how to get the next page.
    pub fn before(self, run: impl Into<RunId>) -> Self {
        Self(RunQuery { before: Some(run.into()), ..self.0 })
    }

    /// At most this many.
    pub fn limit(self, limit: u32) -> Self {
        Self(RunQuery { limit, ..self.0 })
    }
}

impl Default for RunFilter {
    fn default() -> Self {
        Self::new()
    }
}

impl Runtime {
    /// Reads a run.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// let run = runtime.run_info("order-17").await?;
    /// println!("{} after {} turns", run.status.name(), run.turns);
    /// # Ok(()) }
    /// ```
    pub async fn run_info(&self, run: impl Into<RunId>) -> Result<RunInfo, Error> {
        self.info(self.record(&run.into()).await?).await
    }

    /// Lists runs, newest first.
    ///
    /// ```
    /// # async fn example(runtime: zeitlich::Runtime) -> Result<(), zeitlich::Error> {
    /// for run in runtime.runs(zeitlich::RunFilter::new().open().limit(20)).await? {
    ///     println!("{} {}: {}", run.run_id, run.status.name(), run.title);
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::UnknownRun`] if the run in [`RunFilter::before`] is gone. List again from the start.
    pub async fn runs(&self, filter: RunFilter) -> Result<Vec<RunInfo>, Error> {
        let before = filter.0.before.clone();
        let records = self.store.runs(&self.namespace, filter.0).await?;
        // A store finds nothing before a run that is gone, which must not read as the list's end.
        if let Some(run) = before.filter(|_| records.is_empty()) {
            self.record(&run).await?;
        }
        let mut runs = Vec::new();
        for run in records {
            runs.push(self.info(run).await?);
        }
        Ok(runs)
    }

    pub(super) async fn kept_by(&self, run: &RunRecord) -> Result<Vec<Kept>, Error> {
        Ok([run.session.kept(), self.store.checkpoints_by(&run.key).await?].concat())
    }

    async fn sent_to(&self, run: &RunRecord) -> Result<Vec<SentMessage>, Error> {
        let (session, first) = (&run.session, run.session.first_since_wait());
        if first >= run.inbox_len || session.plan().is_workflow {
            return Ok(Vec::new());
        }
        let message = |(number, entry)| {
            let InboxEntry::Message { id, content } = entry else { return None };
            let text = excerpt(&text_of(&content), 10_000).into_owned();
            Some(SentMessage { id, text, is_in_thread: number < session.first_undelivered() })
        };
        Ok((first..).zip(self.store.inbox(&run.key, first).await?).filter_map(message).collect())
    }

    pub(super) async fn info(&self, run: RunRecord) -> Result<RunInfo, Error> {
        let session = &run.session;
        let status = match run.need(self.now()).exit() {
            Some(exit) => RunStatus::Stopped(exit),
            None if run.is_queued => RunStatus::Queued,
            None => match self.engine.driver_state(&self.key(run.root.clone())).await? {
                DriverState::Working => RunStatus::Running,
                DriverState::WaitingForStore(error) => RunStatus::WaitingForStore(error),
                DriverState::Gone => RunStatus::Interrupted,
            },
        };
        Ok(RunInfo {
            thread_id: run.thread().id,
            status,
            pending: session.items().cloned().collect(),
            sent: self.sent_to(&run).await?,
            worked: session.worked(),
            is_workflow: session.plan().is_workflow,
            turns: session.turns(),
            usage: session.usage(),
            messages: run.messages(),
            kept: self.kept_by(&run).await?,
            sandbox_id: session.sandbox_id(),
            handed_to: session.handed_to().map(str::to_owned),
            caller_tools: run.input.caller_tools.into_iter().map(|it| it.name).collect(),
            run_id: run.key.id,
            parent: run.parent,
            root: run.root,
            forked_from: run.input.forked_from,
            agent: run.input.context.agent,
            title: run.input.title,
            started_at: run.started_at,
            text: run.text,
            metadata: run.input.context.metadata,
            context: run.input.context.context,
        })
    }
}
