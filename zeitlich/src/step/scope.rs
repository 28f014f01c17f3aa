//! What the steps of one run share while it is driven.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::Fault;
use super::transcript::Transcript;
use crate::message::{Content, Message, ToolCall};
use crate::registry::Registry;
use crate::sandbox::SandboxOptions;
use crate::session::{CallRef, StepId};
use crate::store::{RunKey, RunRecord, Write};
use crate::sync::lock;
use crate::{Event, EventKind, FailureKind, RunContext, RunId};

/// Where the events of a run and its subagents go, if anywhere.
pub(crate) type Events = Option<UnboundedSender<Event>>;

#[derive(Clone)]
pub(crate) struct Scope {
    pub(crate) registry: Arc<Registry>,
    pub(crate) key: RunKey,
    pub(crate) events: Events,
    pub(super) root: RunId,
    pub(super) run: Arc<RunContext>,
    pub(super) depth: u32,
    pub(super) sandbox_options: Arc<SandboxOptions>,
    nonce: Arc<str>,
    prompt: Arc<Mutex<Vec<Content>>>,
    /// A stored message never changes, so this copy only ever lacks the newest ones.
    transcript: Arc<Mutex<Arc<Transcript>>>,
    /// Set in a [draft](Self::draft): the messages of a commit that may yet be refused.
    drafted: Option<Arc<Mutex<BTreeMap<u32, Message>>>>,
}

impl Scope {
    /// Takes what is large out of `record`.
    pub(crate) fn new(
        registry: Arc<Registry>,
        record: &mut RunRecord,
        transcript: Transcript,
        events: Events,
    ) -> Self {
        Self {
            registry,
            key: record.key.clone(),
            events,
            root: record.root.clone(),
            run: Arc::new(record.input.context.clone()),
            depth: record.session.plan().depth,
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

    pub(super) fn call(&self, at: CallRef) -> Result<ToolCall, Fault> {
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
                (Write::State(state), None) => change(&|it| it.state = Some(Arc::clone(state))),
                (Write::ForgetPrompt, None) => *lock(&self.prompt) = Vec::new(),
                _ => {}
            }
        }
    }

    pub(crate) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        emit(&self.events, &self.run, self.depth, kind);
    }

    /// Waits before another attempt, unless `failed` attempts have spent the retries.
    pub(super) async fn back_off(
        &self,
        tool: Option<&str>,
        failed: u32,
        cause: impl Display,
        asked: Option<Duration>,
    ) -> bool {
        let Some(wait) =
            self.registry.retry(&self.run.agent, tool).wait(failed, asked, fastrand::f64())
        else {
            return false;
        };
        self.emit(|| EventKind::Retrying { cause: cause.to_string(), wait });
        tokio::time::sleep(wait).await;
        true
    }
}

/// For an engine whose workers each have a copy of the thread.
#[cfg(feature = "temporal")]
impl Scope {
    /// A scope whose [`apply`](Self::apply) leaves this one as it is.
    pub(crate) fn draft(&self) -> Self {
        Self { drafted: Some(Arc::default()), ..self.clone() }
    }

    /// Reads the messages below `end` that the copy lacks, and on request the state.
    pub(crate) async fn catch_up(
        &self,
        store: &dyn crate::store::Store,
        thread: &crate::store::ThreadKey,
        end: u32,
        with_state: bool,
    ) -> Result<(), crate::StoreError> {
        let (mut writes, missing) = (Vec::new(), self.inspect(Transcript::length)..end);
        if !missing.is_empty() {
            let messages = store.messages(thread, missing).await?;
            writes.extend(messages.into_iter().map(|(at, message)| Write::Message(at, message)));
        }
        if with_state {
            let state = store.thread(thread).await?.and_then(|thread| thread.state);
            writes.extend(state.map(|state| Write::State(Arc::new(state))));
        }
        self.apply(&writes);
        Ok(())
    }

    pub(crate) fn tool_spec(&self, at: CallRef) -> Option<&crate::tool::ToolSpec> {
        let agent = self.registry.agent(&self.run.agent).ok()?;
        agent.tool(&self.call(at).ok()?.name).map(|(spec, _)| spec)
    }
}

pub(crate) fn emit(
    events: &Events,
    run: &RunContext,
    depth: u32,
    kind: impl FnOnce() -> EventKind,
) {
    if let Some(events) = events.as_ref().filter(|events| !events.is_closed()) {
        let (run_id, agent) = (run.run_id.clone(), run.agent.clone());
        // The follower may leave at any time.
        let _ = events.send(Event { run_id, agent, depth, kind: kind() });
    }
}
