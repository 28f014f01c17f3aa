//! What tools and hooks are handed, and storing what they change through it.

use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::Scope;
use super::transcript::Transcript;
use crate::execution::registry::Registered;
use crate::sandbox::Sandbox;
use crate::session::{CallRef, StepId};
use crate::store::Write;
use crate::tool::{CallContext, StateCell};
use crate::types::EventKind;
use crate::types::seen::{Seen, Sight};
use crate::types::state_history::StateChange;
use crate::types::thread_state::ThreadState;
use crate::util::sync::lock;
use crate::util::text::hex;

impl Scope {
    /// `call_id` is empty for a hook that belongs to no call. At first the state can only be read.
    pub(super) fn context(
        &self,
        agent: &Registered,
        step: StepId,
        call_id: &str,
        sandbox: Option<Sandbox>,
        cancel: &CancellationToken,
    ) -> CallContext {
        let (subscribers, run, depth, id) =
            (self.subscribers.weak(), Arc::clone(&self.run), self.depth, call_id.to_owned());
        CallContext {
            run: Arc::clone(&self.run),

            call_id: call_id.to_owned(),
            key: self.call_key(step, call_id),
            sandbox,
            sight: None,
            resumed: None,
            resources: Arc::clone(&self.registry.resources),
            state: Arc::new(Mutex::new(StateCell::new(self.state(), Arc::clone(&agent.state)))),
            cancellation: cancel.child_token(),
            watches_cancellation: Arc::default(),
            progress: Arc::new(move |message| {
                let progress = || EventKind::ToolProgress { call_id: id.clone(), message };
                if let Some(subscribers) = subscribers() {
                    subscribers.emit(&run, depth, progress);
                }
            }),
        }
    }

    /// What the thread has seen of its files, for the call at `at`.
    pub(super) fn sight(&self, at: CallRef, sandbox: &Sandbox, can_read: bool) -> Arc<Sight> {
        let mut own = Seen::default();
        let since = sandbox.is_lent().then(|| {
            let stored = self.inspect(|it| it.results().find_map(|(_, result)| result.seen.since));
            stored.unwrap_or_else(|| *own.since.insert(self.started_at))
        });
        let transcript = Arc::clone(&self.transcript);
        let earlier = Box::new(move |path: &str| last_seen(&lock(&transcript), at, path));
        Arc::new(Sight { earlier, since, can_read, own: Mutex::new(own) })
    }

    pub(super) fn state(&self) -> Arc<ThreadState> {
        self.inspect(|transcript| Arc::clone(&transcript.state))
    }

    /// The writes for what was changed through `context`, which holds from `length` messages on. A
    /// change by a call of the reply at `turn` can be undone by a rewind.
    pub(super) fn changed_state(
        &self,
        context: &CallContext,
        length: u32,
        turn: Option<u32>,
    ) -> Vec<Write> {
        let (before, after) = (self.state(), context.thread_state());
        if Arc::ptr_eq(&before, &after) || before.current == after.current {
            return Vec::new();
        }
        let undo = turn.map(|reply| match before.undo.clone() {
            Some((key, holdings)) if key == self.turn_key(reply) => (key, holdings),
            _ => (self.turn_key(reply), before.current.clone()),
        });
        self.replace_state(ThreadState { undo, ..ThreadState::clone(&after) }, length)
    }

    /// The writes that take back what the calls of the reply at `turn` changed.
    pub(super) fn undone_state(&self, turn: u32) -> Vec<Write> {
        let mut state = ThreadState::clone(&self.state());
        match state.undo.take().filter(|(key, _)| *key == self.turn_key(turn)) {
            Some((_, current)) => self.replace_state(ThreadState { current, ..state }, turn),
            None => Vec::new(),
        }
    }

    /// The writes for a state that holds from `length` messages on.
    pub(super) fn replace_state(&self, state: ThreadState, length: u32) -> Vec<Write> {
        let change = StateChange::new(length, &self.state().current, &state.current);
        vec![state.into(), Write::StateChange(change)]
    }

    /// A workflow's call that a person has had made again is another step, and keeps its key.
    fn call_key(&self, step: StepId, call_id: &str) -> String {
        if !self.is_workflow || call_id.is_empty() {
            return self.step_key(step);
        }
        self.step_key(hex(&Sha256::digest(call_id)[..12]))
    }

    fn turn_key(&self, reply: u32) -> String {
        self.step_key(reply)
    }
}

/// The model made this call before it got what the other calls of its reply read.
fn last_seen(transcript: &Transcript, at: CallRef, path: &str) -> Option<String> {
    transcript.results().rev().find_map(|(position, result)| {
        let seen = &result.seen;
        if position < at.reply { seen.digest(path) } else { seen.written.get(path) }.cloned()
    })
}

impl From<ThreadState> for Write {
    fn from(state: ThreadState) -> Self {
        Self::State(Arc::new(serde_json::json!(state)))
    }
}
