//! Asking for a run, and working out what that run will be.

mod plan;
mod repeat;
mod typed;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub(crate) use plan::{Planned, Planner, plan, root};
pub(crate) use repeat::check_repeated_message;
use serde::Serialize;
use serde_json::Value;
pub use typed::request_for;
pub(crate) use typed::{has_context, last_run};

use crate::agent::Budget;
use crate::error::Error;
use crate::sandbox::SandboxOptions;
use crate::session::origin::Given;
use crate::tool::CallerTool;
use crate::types::inbox::InboxEntry;
use crate::types::message::{Content, Document, Media};
use crate::types::{RequestError, RequestErrorKind, RunId, SandboxId, SandboxSnapshot, ThreadId};
use crate::util::json::too_deep;

const MAX_ID_BYTES: usize = 200;
/// Every subagent's run gets a copy of these.
const MAX_CONTEXT_BYTES: usize = 1 << 20;
const MAX_FILE_BYTES: usize = 256 << 20;

/// What a run starts with. A prompt alone converts to this, and gets a new thread.
///
/// ```
/// use zeitlich::RunRequest;
///
/// let request = RunRequest::new("And in Rome?").id("order-17").continue_thread("chat-4");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RunRequest {
    prompt: Vec<Content>,
    id: Option<RunId>,
    thread_id: Option<ThreadId>,
    history: History,
    is_inexact: bool,
    metadata: BTreeMap<String, String>,
    /// The error says why the value is not JSON.
    context: Result<Value, String>,
    /// Whether that was given, if only as `null`.
    has_context: bool,
    /// Why an input could not be written as the prompt.
    unwritable_input: Option<String>,
    max_turns: Option<u32>,
    budget: Option<Budget>,
    /// Only its limit on cost is set.
    max_cost: Budget,
    caller_tools: Vec<CallerTool>,
    message_id: Option<String>,
    given: Option<Given>,
    base_snapshot: bool,
    sandbox_options: SandboxOptions,
    start: Option<StartTime>,
    pub(crate) is_queued: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum StartTime {
    At(SystemTime),
    After(Duration),
}

impl StartTime {
    fn time(self, now: SystemTime) -> Result<SystemTime, Error> {
        let time = match self {
            Self::At(time) => Some(time),
            Self::After(wait) => now.checked_add(wait),
        };
        time.ok_or_else(|| {
            Error::request(RequestErrorKind::TooLarge, "no clock can show the time of the start")
        })
    }
}

/// The messages that come before the prompt.
#[derive(Clone, Debug)]
enum History {
    None,
    Own,
    OwnIfAny,
    OfThread { source: ThreadId, length: u32 },
    OfRun { source: RunId, turn: u32 },
}

impl RunRequest {
    /// The size of the largest prompt, message or answer. No model service takes a larger request.
    pub const MAX_PROMPT_BYTES: usize = 32 << 20;

    /// A run with this prompt, on a new thread.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self::of(vec![Content::Text(prompt.into())])
    }

    pub(crate) fn of(prompt: Vec<Content>) -> Self {
        Self {
            prompt,
            id: None,
            thread_id: None,
            history: History::None,
            is_inexact: false,
            metadata: BTreeMap::new(),
            context: Ok(Value::Null),
            has_context: false,
            unwritable_input: None,
            max_turns: None,
            budget: None,
            max_cost: Budget::new(),
            caller_tools: Vec::new(),
            message_id: None,
            given: None,
            base_snapshot: false,
            sandbox_options: SandboxOptions::new(),
            start: None,
            is_queued: false,
        }
    }

    /// Adds a picture to the prompt.
    pub fn image(mut self, image: Media) -> Self {
        self.prompt.push(Content::Image(image));
        self
    }

    /// Adds a PDF or a text file to the prompt.
    pub fn document(mut self, document: Document) -> Self {
        self.prompt.push(Content::Document(document));
        self
    }

    /// Names the run. The same request again stands for that run, which is resumed if need be.
    /// Another request under this id is refused.
    pub fn id(self, id: impl Into<RunId>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Names the new thread, whether it starts empty or as a fork. An id in use is refused.
    pub fn new_thread(mut self, id: impl Into<ThreadId>) -> Self {
        if matches!(self.history, History::Own | History::OwnIfAny) {
            self.history = History::None;
        }
        Self { thread_id: Some(id.into()), ..self }
    }

    /// Goes on in an existing thread.
    pub fn continue_thread(self, id: impl Into<ThreadId>) -> Self {
        Self { thread_id: Some(id.into()), history: History::Own, ..self }
    }

    /// Goes on in a thread, which is created if it does not exist.
    pub fn thread(self, id: impl Into<ThreadId>) -> Self {
        Self { thread_id: Some(id.into()), history: History::OwnIfAny, ..self }
    }

    /// Goes on in a copy of a thread.
    pub fn fork_thread(self, source: impl Into<ThreadId>) -> Self {
        self.fork_thread_at(source, u32::MAX)
    }

    /// Goes on in a copy of a thread's first `length` messages, or of fewer where that would part
    /// a call from its result.
    pub fn fork_thread_at(self, source: impl Into<ThreadId>, length: u32) -> Self {
        Self { history: History::OfThread { source: source.into(), length }, ..self }
    }

    /// Goes on in a copy of a run's thread as it was after `turn`. Turn 0 ends with the prompt.
    ///
    /// Turns are numbered as in the run's events, so one that a tool rejected counts, and adds
    /// nothing. The state and the tasks are as they were then. If a later call may have changed
    /// files, the agent needs `checkpoint: every_turn`, or the fork is refused.
    pub fn fork_run(self, source: impl Into<RunId>, turn: u32) -> Self {
        Self { history: History::OfRun { source: source.into(), turn }, ..self }
    }

    /// Lets a fork start even if it cannot have the state or the files of its turn. It then gets
    /// the latest that there are, and its model is told about the files.
    pub fn inexact(self, is_inexact: bool) -> Self {
        Self { is_inexact, ..self }
    }

    /// Adds a label, which is stored with the run. It can choose the run's
    /// [`Configuration`](crate::Configuration). Keys that start with `zeitlich.` are the command
    /// line's.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Adds several labels, as [`metadata`](Self::metadata) does.
    pub fn extend_metadata(
        mut self,
        labels: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.metadata.extend(labels.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// Sets the value that tools take as a [`Context`](crate::tool::Context), and that hooks and
    /// subagents get too. It is stored with the run.
    ///
    /// An agent that declares a `context` refuses another type. Without this call it has the context
    /// of the thread that it continues or forks.
    pub fn context(self, context: &impl Serialize) -> Self {
        Self {
            context: serde_json::to_value(context).map_err(|why| why.to_string()),
            has_context: true,
            ..self
        }
    }

    /// Has the run start at this time. It is stored at once, and has its thread from then on.
    ///
    /// Until then it is [`Sleeping`](crate::Exit::Sleeping), and a cancel withdraws it.
    pub fn at(self, time: SystemTime) -> Self {
        Self { start: Some(StartTime::At(time.max(SystemTime::UNIX_EPOCH))), ..self }
    }

    /// [`at`](Self::at), this long after the run is stored.
    pub fn after(self, wait: Duration) -> Self {
        Self { start: Some(StartTime::After(wait)), ..self }
    }

    /// Stores the run for a worker to take, which is a runtime that [recovers](crate::Runtime::recover)
    /// runs. Its handle follows it there. On Temporal, workers take every run anyway.
    pub fn queued(self) -> Self {
        Self { is_queued: true, ..self }
    }

    /// Replaces the agent's `max_turns` for this run.
    pub fn max_turns(self, max_turns: u32) -> Self {
        Self { max_turns: Some(max_turns), ..self }
    }

    /// Replaces the agent's `budget` for this run.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Ends the run once it has cost this many US dollars. The rest of its budget stays, and so does a
    /// lower limit on cost.
    pub fn max_cost_usd(self, usd: f64) -> Self {
        Self { max_cost: Budget::new().cost_usd(usd), ..self }
    }

    /// Gives the agent a tool for this run alone, whose arguments fit the JSON schema `schema`. Its
    /// calls wait for an [answer](crate::Runtime::answer), as those of a `by_caller` tool do.
    pub fn caller_tool(
        mut self,
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
    ) -> Self {
        self.caller_tools.push(CallerTool {
            name: name.into(),
            description: description.into(),
            schema,
        });
        self
    }

    /// Names the message, so that a thread that gets it twice takes it once. Another message
    /// under this id is refused.
    pub fn message_id(self, id: impl Into<String>) -> Self {
        Self { message_id: Some(id.into()), ..self }
    }

    /// The prompt, as a message to a run that is open already.
    pub(crate) fn entry(&self) -> InboxEntry {
        let id = self.message_id.clone().unwrap_or_else(crate::util::random::random);
        InboxEntry::Message { id, content: self.prompt.clone() }
    }

    /// Names the sandbox for an agent with `mode: continue`, `fork` or `inherit`.
    pub fn sandbox(self, id: impl Into<SandboxId>) -> Self {
        Self { given: Some(Given::Sandbox(id.into())), ..self }
    }

    /// Names the snapshot for an agent with `mode: from_snapshot`.
    pub fn snapshot(self, snapshot: SandboxSnapshot) -> Self {
        Self { given: Some(Given::Snapshot(snapshot)), ..self }
    }

    /// Asks an agent with `shutdown: snapshot` for a second snapshot, from before its first turn.
    pub fn base_snapshot(self) -> Self {
        Self { base_snapshot: true, ..self }
    }

    /// Sets the options of the sandbox, if the run makes one. They are stored with the run.
    pub fn sandbox_options(self, sandbox_options: SandboxOptions) -> Self {
        Self { sandbox_options, ..self }
    }

    /// Refuses what is wrong with the request whatever the agent, and drops blank text.
    pub(crate) fn checked(mut self) -> Result<Self, Error> {
        self.prompt.retain(|it| !matches!(it, Content::Text(text) if text.trim().is_empty()));
        self.check()?;
        Ok(self)
    }

    fn check(&self) -> Result<(), RequestError> {
        use RequestErrorKind::{BlankPrompt, InvalidAttachment, InvalidContext, TooLarge};

        let ids = [
            self.id.as_ref().map(RunId::as_str),
            self.thread_id.as_ref().map(ThreadId::as_str),
            self.message_id.as_deref(),
        ];
        for id in ids.into_iter().flatten() {
            check_id(id)?;
        }
        let refuse = |kind, why: &str| Err(RequestError::new(kind, why));
        if let Some(why) = &self.unwritable_input {
            let why = format!("the input cannot be written as JSON: {why}");
            return refuse(RequestErrorKind::InvalidInput, &why);
        }
        if self.prompt.is_empty() {
            return refuse(BlankPrompt, "the prompt is blank; say what the agent is to do");
        }
        if let Some(why) =
            self.context.iter().chain(self.sandbox_options.custom.values()).find_map(too_deep)
        {
            return refuse(InvalidContext, &format!("the context or a sandbox option {why}"));
        }
        let context = match &self.context {
            Ok(context) => context.to_string().len(),
            Err(why) => {
                let why = format!("the context cannot be written as JSON: {why}");
                return refuse(InvalidContext, &why);
            }
        };
        let labels = self.metadata.iter().map(|(key, value)| key.len() + value.len());
        let files = self.sandbox_options.files.values().map(Vec::len);
        let tools = serde_json::to_string(&self.caller_tools).unwrap_or_default().len();
        let sizes = [
            ("the request's tools", tools, MAX_CONTEXT_BYTES),
            ("the prompt", self.prompt.iter().map(Content::size).sum(), Self::MAX_PROMPT_BYTES),
            ("the context and the metadata", context + labels.sum::<usize>(), MAX_CONTEXT_BYTES),
            ("the initial files", files.sum(), MAX_FILE_BYTES),
        ];
        if let Some((what, _, limit)) = sizes.into_iter().find(|(_, size, limit)| size > limit) {
            let why = format!("{what} may take at most {} MiB; send less", limit >> 20);
            return refuse(TooLarge, &why);
        }
        for content in &self.prompt {
            if let Some(why) = content.problem() {
                let kind = if content.is_too_large() { TooLarge } else { InvalidAttachment };
                return refuse(kind, &why);
            }
        }
        Ok(())
    }
}

pub(crate) fn check_id(id: &str) -> Result<(), RequestError> {
    let why = if matches!(id, "." | "..") {
        format!("`{id}` cannot be an id, since no URL can hold it")
    } else if id.trim().is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        format!(
            "the id of a run or a thread needs 1 to {MAX_ID_BYTES} bytes, and no control character"
        )
    } else {
        return Ok(());
    };
    Err(RequestError::new(RequestErrorKind::InvalidId, why))
}

impl From<&str> for RunRequest {
    fn from(prompt: &str) -> Self {
        Self::new(prompt)
    }
}

impl From<String> for RunRequest {
    fn from(prompt: String) -> Self {
        Self::new(prompt)
    }
}

impl From<&String> for RunRequest {
    fn from(prompt: &String) -> Self {
        Self::new(prompt)
    }
}
