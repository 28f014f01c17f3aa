//! What the steps of one run share while it is driven.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;

use super::keep_alive::Renewals;
use super::transcript::Transcript;
use super::{Fault, Subscribers};
use crate::agent::Budget;
use crate::execution::registry::Registry;
use crate::execution::trace::RunSpan;
use crate::model::WorkClock;
use crate::sandbox::{DefaultEnv, SandboxOptions};
use crate::session::{CallRef, Input, Session, Start};
use crate::store::{FenceWatch, RunKey, RunRecord, RunStore, StoreRetry, Write};
use crate::types::Verdict;
use crate::types::inbox::InboxEntry;
use crate::types::message::{Content, Message, ToolCall};
use crate::types::thread_state::ThreadState;
use crate::types::{
    EventKind, FailureKind, PendingItem, PendingKind, RetryPolicy, RunContext, RunId, StoreError,
};
use crate::util::sync::lock;

#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) registry: Arc<Registry>,
    pub(crate) key: RunKey,
    pub(crate) parent: Option<RunId>,
    pub(crate) root: RunId,
    pub(crate) run: Arc<RunContext>,
    pub(crate) subscribers: Subscribers,
    pub(crate) trace: RunSpan,
    pub(crate) work_clock: Arc<WorkClock>,
    pub(crate) store_retry: StoreRetry,
    /// Reached only through [`Self::with_store`], so that every call waits for it alike.
    store: Arc<dyn RunStore>,
    pub(super) budgets: Arc<[(RunId, Budget)]>,
    pub(super) depth: u32,
    pub(crate) is_workflow: bool,
    /// Whether this run or one above it is a workflow's.
    pub(super) is_in_workflow: bool,
    /// What its [`Step::Flow`](crate::session::Step::Flow) keeps between two runs of the code.
    pub(super) code: Arc<Mutex<Option<Box<dyn Any + Send>>>>,
    pub(super) started_at: SystemTime,
    pub(super) sandbox_options: Arc<SandboxOptions>,
    pub(super) renewals: Arc<Renewals>,
    /// Is cancelled once another driver has taken the run over.
    pub(super) taken_over: CancellationToken,
    /// Set when the run first needs it in this process.
    pub(super) default_env: Arc<tokio::sync::OnceCell<DefaultEnv>>,
    nonce: Arc<str>,
    time_limit: Option<Duration>,
    /// Keeps a slow read of the state from undoing a later one.
    #[cfg(feature = "temporal")]
    state_version: Arc<Mutex<u64>>,
    inbox: Arc<Mutex<Vec<InboxEntry>>>,
    prompt: Arc<Mutex<Vec<Content>>>,
    /// Until the thread is cut, this copy only ever lacks the newest messages.
    pub(super) transcript: Arc<Mutex<Arc<Transcript>>>,
    /// Set in a [draft](Self::draft).
    drafted: Option<Arc<Mutex<Drafted>>>,
}

/// What belongs to a commit that may yet be refused.
#[derive(Default)]
struct Drafted {
    messages: BTreeMap<u32, Message>,
    events: Vec<EventKind>,
}

impl Scope {
    /// Takes what is large out of `record`. Its copy of the thread is empty at first.
    pub(crate) fn new(
        registry: Arc<Registry>,
        store: Arc<dyn RunStore>,
        store_retry: StoreRetry,
        record: &mut RunRecord,
        subscribers: Subscribers,
    ) -> Self {
        record.input.context.namespace = record.key.namespace.to_string();
        let trace = RunSpan::take(record, registry.limits.trace_content);
        Self {
            run: Arc::clone(&trace.run),
            trace,
            registry,
            key: record.key.clone(),
            parent: record.parent.clone(),
            root: record.root.clone(),
            subscribers,
            work_clock: Arc::new(WorkClock::new()),
            store_retry,
            store,
            budgets: record.input.budgets.as_slice().into(),
            depth: record.session.plan().depth,
            is_workflow: record.session.plan().is_workflow,
            is_in_workflow: record.session.plan().is_workflow || record.input.is_below_workflow,
            code: Arc::default(),
            started_at: record.started_at,
            sandbox_options: Arc::new(std::mem::take(&mut record.input.sandbox_options)),
            renewals: Arc::default(),
            taken_over: CancellationToken::new(),
            default_env: Arc::default(),
            nonce: record.input.nonce.as_str().into(),
            time_limit: record.input.time_limit,
            #[cfg(feature = "temporal")]
            state_version: Arc::default(),
            inbox: Arc::default(),
            prompt: Arc::new(Mutex::new(std::mem::take(&mut record.prompt))),
            transcript: Arc::default(),
            drafted: None,
        }
    }

    /// Has the work that steps leave to tasks of their own end with a take-over too.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    pub(crate) fn with_fence_watch(self, watch: Arc<FenceWatch>) -> Self {
        let taken_over = watch.moved.clone();
        Self { taken_over, renewals: Arc::new(Renewals::under(watch)), ..self }
    }

    /// The scope of a step after a hand-over, which is that of the new agent.
    pub(in crate::execution) fn handed_over(&self, start: &Start) -> Option<Box<Self>> {
        let agent = start.handed_to.clone()?;
        let run = Arc::new(RunContext { agent, ..RunContext::clone(&self.run) });
        Some(Box::new(Self { run, ..self.clone() }))
    }

    /// Repeats `operation` for as long as the store may yet come back.
    pub(crate) async fn with_store<'a, T, F: Future<Output = Result<T, StoreError>>>(
        &'a self,
        mut operation: impl FnMut(&'a dyn RunStore) -> F,
    ) -> Result<T, StoreError> {
        let tell = |error: &StoreError, wait| self.emit_retry(error, wait);
        self.store_retry.run(|| operation(self.store.as_ref()), tell).await
    }

    /// Reads the whole thread.
    #[cfg(any(feature = "sqlite", test))]
    pub(crate) async fn load_transcript(
        &self,
        thread: &crate::store::ThreadKey,
    ) -> Result<(), StoreError> {
        let transcript = self.with_store(|store| Transcript::load(store, thread)).await?;
        *lock(&self.transcript) = Arc::new(transcript);
        Ok(())
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.registry.limits.clock.now()
    }

    /// The input that tells the run's session the time.
    pub(crate) fn tick(&self) -> Input {
        self.registry.tick(self.time_limit)
    }

    /// The same for every attempt at a step, and for no other step anywhere.
    pub(super) fn step_key(&self, step: impl Display) -> String {
        step_key(&self.nonce, step)
    }

    /// Short enough to type, and still unique in a thread.
    pub(super) fn item_id(&self, suffix: impl Display) -> String {
        format!("{}-{suffix}", &self.nonce[self.nonce.len().saturating_sub(8)..])
    }

    /// An item of this run, with nothing optional set.
    pub(super) fn item(&self, id: String, kind: PendingKind, tool: &str) -> PendingItem {
        PendingItem {
            id,
            kind,
            run_id: self.run.run_id.clone(),
            agent: self.run.agent.clone(),
            tool: tool.to_owned(),
            call_id: None,
            arguments: "{}".to_owned(),
            reason: None,
            url: None,
            form: None,
            progress: None,
            deadline: None,
        }
    }

    pub(super) fn prompt(&self) -> Vec<Content> {
        lock(&self.prompt).clone()
    }

    /// Hold this across an await only in a step that runs alone, or [`Self::apply`] must copy it.
    pub(super) fn transcript(&self) -> Arc<Transcript> {
        Arc::clone(&lock(&self.transcript))
    }

    pub(crate) fn inspect<T>(&self, read: impl FnOnce(&Transcript) -> T) -> T {
        read(&lock(&self.transcript))
    }

    pub(super) fn read<T>(&self, position: u32, read: impl Fn(&Message) -> T) -> Option<T> {
        let drafted = self
            .drafted
            .as_ref()
            .and_then(|drafted| lock(drafted).messages.get(&position).map(&read));
        drafted.or_else(|| self.inspect(|transcript| transcript.message(position).map(read)))
    }

    pub(crate) fn call(&self, at: CallRef) -> Result<ToolCall, Fault> {
        let call = self.read(at.reply, |message| match message {
            Message::Assistant(reply) => reply.calls().nth(at.index as usize).cloned(),
            _ => None,
        });
        call.flatten().ok_or_else(|| {
            Fault::fatal(FailureKind::Program, "the stored thread lacks a call; it is damaged")
        })
    }

    /// Keeps the copy in step with what is committed.
    pub(crate) fn apply<'a>(&self, writes: impl IntoIterator<Item = &'a Write>) {
        for write in writes {
            match (&self.drafted, write) {
                (None, write) => self.apply_committed(write),
                (Some(drafted), Write::Message(at, message)) => {
                    lock(drafted).messages.insert(*at, message.clone());
                }
                // The steps that are done within a round read only messages.
                (Some(_), _) => {}
            }
        }
    }

    fn apply_committed(&self, write: &Write) {
        let mut transcript = lock(&self.transcript);
        match write {
            Write::Message(at, message) => Arc::make_mut(&mut transcript).put(*at, message.clone()),
            Write::Truncate(length) => Arc::make_mut(&mut transcript).truncate(*length),
            Write::State(state) => {
                if let Ok(state) = ThreadState::read(Some(state)) {
                    Arc::make_mut(&mut transcript).state = Arc::new(state);
                }
            }
            Write::ForgetPrompt => *lock(&self.prompt) = Vec::new(),
            Write::StateChange(_)
            | Write::Spend(..)
            | Write::Bill(..)
            | Write::Checkpoint { .. }
            | Write::Journal(_)
            | Write::Keep(_)
            | Write::Unkeep(_)
            | Write::End { .. } => {}
        }
    }

    /// A scope that leaves this one as it is, and holds its events back.
    pub(crate) fn draft(&self) -> Self {
        Self { drafted: Some(Arc::default()), ..self.clone() }
    }

    /// Emits the events of a draft whose commit has held.
    pub(crate) fn emit_drafted(&self, draft: Self) {
        let events = draft.drafted.map(|drafted| std::mem::take(&mut lock(&drafted).events));
        for event in events.unwrap_or_default() {
            self.emit(|| event);
        }
    }

    /// Reads what it lacks of the inbox's first `inbox_len` entries.
    pub(crate) async fn fetch_inbox(&self, inbox_len: u32) -> Result<(), StoreError> {
        let known = u32::try_from(lock(&self.inbox).len()).unwrap_or(u32::MAX);
        if known < inbox_len {
            let fetched = self.with_store(|store| store.inbox(&self.key, known)).await?;
            let mut inbox = lock(&self.inbox);
            let fetched_meanwhile = inbox.len() - known as usize;
            inbox.extend(fetched.into_iter().skip(fetched_meanwhile));
        }
        Ok(())
    }

    pub(crate) fn show_inbox(&self, session: &mut Session) {
        for entry in lock(&self.inbox).iter().skip(session.inbox_read() as usize) {
            session.read(entry);
        }
    }

    pub(crate) fn inbox_entry(&self, number: u32) -> Option<InboxEntry> {
        lock(&self.inbox).get(number as usize).cloned()
    }

    pub(super) fn sent_message(&self, number: u32) -> Option<Message> {
        let InboxEntry::Message { content, .. } = self.inbox_entry(number)? else { return None };
        Some(Message::from(content))
    }

    pub(super) fn decision(&self, number: u32) -> Option<Verdict> {
        let InboxEntry::Decision { verdict, .. } = self.inbox_entry(number)? else { return None };
        Some(verdict)
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        match &self.drafted {
            Some(drafted) => lock(drafted).events.push(kind()),
            None => self.subscribers.emit(&self.run, self.depth, kind),
        }
    }

    /// The policy of `tool`, or else of the agent.
    pub(super) fn retry_policy(&self, tool: Option<&str>) -> RetryPolicy {
        self.registry.retry(&self.run.agent, tool)
    }

    pub(crate) fn emit_retry(&self, cause: impl Display, wait: Duration) {
        self.emit(|| EventKind::Retrying { cause: cause.to_string(), wait });
    }
}

pub(super) fn step_key(nonce: &str, step: impl Display) -> String {
    format!("{nonce}-{step}")
}

/// For an engine whose workers each have a copy of the thread.
#[cfg(feature = "temporal")]
impl Scope {
    /// Reads the messages below `end` that the copy lacks.
    pub(crate) async fn fetch_messages(
        &self,
        thread: &crate::store::ThreadKey,
        end: u32,
    ) -> Result<(), StoreError> {
        let missing = self.inspect(Transcript::length)..end;
        if !missing.is_empty() {
            for (at, message) in
                self.with_store(|store| store.messages(thread, missing.clone())).await?
            {
                self.apply_committed(&Write::Message(at, message));
            }
        }
        Ok(())
    }

    /// Reads the thread's state.
    pub(crate) async fn fetch_state(
        &self,
        thread: &crate::store::ThreadKey,
    ) -> Result<(), StoreError> {
        if let Some(thread) = self.with_store(|store| store.thread(thread)).await? {
            let state = Arc::new(ThreadState::read(thread.state.as_ref())?);
            let mut known = lock(&self.state_version);
            if thread.state_version > *known {
                *known = thread.state_version;
                Arc::make_mut(&mut lock(&self.transcript)).state = state;
            }
        }
        Ok(())
    }

    pub(crate) fn tool_spec(&self, agent: &str, at: CallRef) -> Option<&crate::tool::ToolSpec> {
        let agent = self.registry.agent(agent).ok()?;
        agent.tool(&self.call(at).ok()?.name).map(|(spec, _)| spec)
    }
}
