//! What the steps of one run share while it is driven.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::UnboundedSender;

use super::Fault;
use super::transcript::Transcript;
use crate::message::{Content, ToolCall};
use crate::registry::Registry;
use crate::sandbox::SandboxOptions;
use crate::session::{CallRef, StepId};
use crate::store::{Lease, RunKey, RunRecord, Write};
use crate::sync::lock;
use crate::{Event, EventKind, FailureKind, RunContext};

/// Where the events of a run and its subagents go, if anywhere.
pub(crate) type Events = Option<UnboundedSender<Event>>;

pub(crate) struct Scope {
    pub(crate) registry: Arc<Registry>,
    pub(crate) key: RunKey,
    pub(crate) lease: Lease,
    pub(crate) events: Events,
    pub(super) run: Arc<RunContext>,
    pub(super) depth: u32,
    pub(super) sandbox_options: SandboxOptions,
    nonce: String,
    prompt: Mutex<Vec<Content>>,
    /// The run is its thread's only writer, so this copy never has to be read again.
    transcript: Mutex<Arc<Transcript>>,
}

impl Scope {
    pub(crate) fn new(
        registry: Arc<Registry>,
        record: &mut RunRecord,
        transcript: Transcript,
        events: Events,
    ) -> Self {
        Self {
            registry,
            key: record.key.clone(),
            lease: record.lease.clone(),
            events,
            run: Arc::new(record.input.context.clone()),
            depth: record.session.plan().depth,
            sandbox_options: record.input.sandbox_options.clone(),
            nonce: record.input.nonce.clone(),
            prompt: Mutex::new(std::mem::take(&mut record.prompt)),
            transcript: Mutex::new(Arc::new(transcript)),
        }
    }

    /// The same for every attempt at a step, and for no other step anywhere.
    pub(super) fn step_key(&self, step: StepId) -> String {
        format!("{}-{step}", self.nonce)
    }

    pub(super) fn take_prompt(&self) -> Vec<Content> {
        std::mem::take(&mut lock(&self.prompt))
    }

    /// Hold this across an await only in a step that runs alone, or [`Self::apply`] must copy it.
    pub(super) fn transcript(&self) -> Arc<Transcript> {
        Arc::clone(&lock(&self.transcript))
    }

    pub(super) fn inspect<T>(&self, read: impl FnOnce(&Transcript) -> T) -> T {
        read(&lock(&self.transcript))
    }

    pub(super) fn call(&self, at: CallRef) -> Result<ToolCall, Fault> {
        self.inspect(|transcript| transcript.call(at).cloned()).ok_or_else(|| {
            Fault::fatal(FailureKind::Program, "the stored thread lacks a call; it is damaged")
        })
    }

    /// Keeps the copy in step with what is about to be committed.
    pub(crate) fn apply(&self, writes: &[Write]) {
        let mut transcript = lock(&self.transcript);
        for write in writes {
            match write {
                Write::Message(at, message) => {
                    Arc::make_mut(&mut transcript).put(*at, message.clone())
                }
                Write::State(state) => {
                    Arc::make_mut(&mut transcript).state = Some(Arc::clone(state))
                }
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
        failed: u32,
        cause: impl Display,
        asked: Option<Duration>,
    ) -> bool {
        let Some(wait) = self.registry.limits.retry.wait(failed, asked, fastrand::f64()) else {
            return false;
        };
        self.emit(|| EventKind::Retrying { cause: cause.to_string(), wait });
        tokio::time::sleep(wait).await;
        true
    }
}

pub(super) fn emit(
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
