//! What the steps of one run share while it is driven.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::keep_alive::Renewals;
use super::transcript::Transcript;
use super::{Fault, Subscribers};
use crate::agent::Budget;
use crate::execution::registry::Registry;
use crate::execution::trace::RunSpan;
use crate::model::WorkClock;
use crate::sandbox::SandboxOptions;
use crate::session::{CallRef, Session, StepId};
use crate::store::{RunKey, RunRecord, Store, Write};
use crate::types::inbox::{Decision, InboxEntry};
use crate::types::message::{Content, Message, ToolCall};
use crate::types::thread_state::ThreadState;
use crate::types::{EventKind, FailureKind, RetryPolicy, RunContext, RunId, StoreError};
use crate::util::sync::lock;

#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) registry: Arc<Registry>,
    pub(crate) key: RunKey,
    pub(crate) subscribers: Subscribers,
    pub(crate) trace: RunSpan,
    pub(crate) clock: Arc<WorkClock>,
    pub(super) store: Arc<dyn Store>,
    pub(super) budgets: Arc<[(RunId, Budget)]>,
    pub(super) root: RunId,
    pub(crate) run: Arc<RunContext>,
    pub(super) depth: u32,
    pub(super) started_at: SystemTime,
    pub(super) sandbox_options: Arc<SandboxOptions>,
    pub(super) renewals: Arc<Renewals>,
    nonce: Arc<str>,
    /// Keeps a slow read of the state from undoing a later one.
    state_version: Arc<Mutex<u64>>,
    inbox: Arc<Mutex<Vec<InboxEntry>>>,
    prompt: Arc<Mutex<Vec<Content>>>,
    /// Until the thread is cut, this copy only ever lacks the newest messages.
    pub(super) transcript: Arc<Mutex<Arc<Transcript>>>,
    /// Set in a [draft](Self::draft): the messages of a commit that may yet be refused.
    drafted: Option<Arc<Mutex<BTreeMap<u32, Message>>>>,
}

impl Scope {
    /// Takes what is large out of `record`.
    pub(crate) fn new(
        registry: Arc<Registry>,
        store: Arc<dyn Store>,
        record: &mut RunRecord,
        transcript: Transcript,
        subscribers: Subscribers,
    ) -> Self {
        let trace = RunSpan::take(record, registry.limits.trace_content);
        let run = Arc::clone(&trace.run);
        Self {
            trace,
            registry,
            key: record.key.clone(),
            subscribers,
            clock: Arc::new(WorkClock::new()),
            store,
            budgets: record.input.budgets.as_slice().into(),
            inbox: Arc::default(),
            renewals: Arc::default(),
            state_version: Arc::default(),
            root: record.root.clone(),
            run,
            depth: record.session.plan().depth,
            started_at: record.started_at,
            sandbox_options: Arc::new(std::mem::take(&mut record.input.sandbox_options)),
            nonce: record.input.nonce.as_str().into(),
            prompt: Arc::new(Mutex::new(std::mem::take(&mut record.prompt))),
            transcript: Arc::new(Mutex::new(Arc::new(transcript))),
            drafted: None,
        }
    }

    /// The same for every attempt at a step, and for no other step anywhere.
    pub(super) fn step_key(&self, step: StepId) -> String {
        format!("{}-{step}", self.nonce)
    }

    pub(super) fn prompt(&self) -> Vec<Content> {
        lock(&self.prompt).clone()
    }

    /// Hold this across an await only in a step that runs alone, or [`Self::apply`] must copy it.
    pub(super) fn transcript(&self) -> Arc<Transcript> {
        Arc::clone(&lock(&self.transcript))
    }

    pub(super) fn inspect<T>(&self, read: impl FnOnce(&Transcript) -> T) -> T {
        read(&lock(&self.transcript))
    }

    pub(super) fn read<T>(&self, position: u32, read: impl Fn(&Message) -> T) -> Option<T> {
        let drafted =
            self.drafted.as_ref().and_then(|drafted| lock(drafted).get(&position).map(&read));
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

    /// Keeps the copy in step with what is about to be committed.
    pub(crate) fn apply(&self, writes: &[Write]) {
        for write in writes {
            let change = |change: &dyn Fn(&mut Transcript)| {
                change(Arc::make_mut(&mut lock(&self.transcript)))
            };
            match (write, &self.drafted) {
                (Write::Message(at, message), Some(drafted)) => {
                    drop(lock(drafted).insert(*at, message.clone()))
                }
                (Write::Message(at, message), None) => change(&|it| it.put(*at, message.clone())),
                (Write::State(state), None) => {
                    if let Ok(state) = ThreadState::read(Some(state)).map(Arc::new) {
                        change(&|it| it.state = Arc::clone(&state));
                    }
                }
                (Write::Truncate(length), None) => change(&|it| it.truncate(*length)),
                (Write::ForgetPrompt, None) => *lock(&self.prompt) = Vec::new(),
                _ => {}
            }
        }
    }

    /// A scope whose [`apply`](Self::apply) leaves this one as it is.
    pub(crate) fn draft(&self) -> Self {
        Self { drafted: Some(Arc::default()), ..self.clone() }
    }

    /// Reads the letters that it lacks of the `posted` ones.
    pub(crate) async fn fetch_inbox(&self, inbox_len: u32) -> Result<(), StoreError> {
        let known = u32::try_from(lock(&self.inbox).len()).unwrap_or(u32::MAX);
        if known < inbox_len {
            let fetched = self.store.inbox(&self.key, known).await?;
            let mut inbox = lock(&self.inbox);
            let fetched_meanwhile = inbox.len() - known as usize;
            inbox.extend(fetched.into_iter().skip(fetched_meanwhile));
        }
        Ok(())
    }

    pub(crate) fn show_inbox(&self, session: &mut Session) {
        let unread = session.inbox_read() as usize;
        lock(&self.inbox).iter().skip(unread).for_each(|entry| session.read(entry));
    }

    pub(super) fn entry(&self, number: u32) -> Option<InboxEntry> {
        lock(&self.inbox).get(number as usize).cloned()
    }

    pub(super) fn sent_message(&self, number: u32) -> Option<Message> {
        let InboxEntry::Message { content, .. } = self.entry(number)? else { return None };
        Some(Message::from(content))
    }

    pub(super) fn decision(&self, number: u32) -> Option<Decision> {
        let InboxEntry::Decision { decision, .. } = self.entry(number)? else { return None };
        Some(decision)
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.subscribers.tell(&self.run, self.depth, kind);
    }

    /// The policy of `tool`, or else of the agent.
    pub(super) fn retry_policy(&self, tool: Option<&str>) -> RetryPolicy {
        self.registry.retry(&self.run.agent, tool)
    }

    pub(super) fn emit_retry(&self, cause: impl Display, wait: Duration) {
        self.emit(|| EventKind::Retrying { cause: cause.to_string(), wait });
    }
}

/// For an engine whose workers each have a copy of the thread.
#[cfg(feature = "temporal")]
impl Scope {
    /// Reads the messages below `end` that the copy lacks, and on request the state.
    pub(crate) async fn catch_up(
        &self,
        thread: &crate::store::ThreadKey,
        end: u32,
        with_state: bool,
    ) -> Result<(), StoreError> {
        let (mut writes, missing) = (Vec::new(), self.inspect(Transcript::length)..end);
        if !missing.is_empty() {
            let messages = self.store.messages(thread, missing).await?;
            writes.extend(messages.into_iter().map(|(at, message)| Write::Message(at, message)));
        }
        self.apply(&writes);
        if with_state && let Some(thread) = self.store.thread(thread).await? {
            let state = Arc::new(ThreadState::read(thread.state.as_ref())?);
            let mut known = lock(&self.state_version);
            if thread.state_version > *known {
                *known = thread.state_version;
                Arc::make_mut(&mut lock(&self.transcript)).state = state;
            }
        }
        Ok(())
    }

    pub(crate) fn tool_spec(&self, at: CallRef) -> Option<&crate::tool::ToolSpec> {
        let agent = self.registry.agent(&self.run.agent).ok()?;
        agent.tool(&self.call(at).ok()?.name).map(|(spec, _)| spec)
    }
}
