//! A thread in memory.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use crate::agent::Outline;
use crate::model::Memo;
use crate::store;
use crate::store::{RunStore, ThreadKey};
use crate::types::message::{Message, ToolCall, ToolResult};
use crate::types::thread_state::ThreadState;
use crate::types::{RunId, StoreError, ThreadId};

#[derive(Clone, Debug, Default)]
pub(crate) struct Transcript {
    /// Up to the first gap.
    messages: Vec<Message>,
    /// Results that came before those of earlier calls.
    early: BTreeMap<u32, Message>,
    call_ids: HashSet<String>,
    pub(super) state: Arc<ThreadState>,
    pub(super) memo: Memo,
}

impl Transcript {
    pub(crate) async fn load(store: &dyn RunStore, thread: &ThreadKey) -> Result<Self, StoreError> {
        let state = store.thread(thread).await?.and_then(|thread| thread.state);
        let mut transcript =
            Self { state: Arc::new(ThreadState::read(state.as_ref())?), ..Self::default() };
        for (position, message) in store.messages(thread, store::ALL).await? {
            transcript.put(position, message);
        }
        Ok(transcript)
    }

    pub(super) fn put(&mut self, position: u32, message: Message) {
        if position < self.length() {
            return;
        }
        if let Message::Assistant(reply) = &message {
            self.call_ids.extend(reply.calls().map(|call| call.id.clone()));
        }
        if position > self.length() {
            self.early.insert(position, message);
            return;
        }
        self.messages.push(message);
        while let Some(next) = self.early.remove(&self.length()) {
            self.messages.push(next);
        }
    }

    pub(super) fn truncate(&mut self, length: u32) {
        let kept = std::mem::take(&mut self.messages).into_iter().take(length as usize);
        *self = Self { state: Arc::clone(&self.state), ..Self::default() };
        for (position, message) in (0..).zip(kept) {
            self.put(position, message);
        }
    }

    pub(crate) fn length(&self) -> u32 {
        u32::try_from(self.messages.len()).unwrap_or(u32::MAX)
    }

    pub(crate) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(super) fn message(&self, position: u32) -> Option<&Message> {
        self.messages.get(position as usize)
    }

    /// The results with their positions, in order, also those beyond a gap.
    pub(super) fn results(&self) -> impl DoubleEndedIterator<Item = (u32, &ToolResult)> {
        let early = self.early.iter().map(|(position, message)| (*position, message));
        (0..self.length()).zip(&self.messages).chain(early).filter_map(|(at, it)| match it {
            Message::Tool(result) => Some((at, result)),
            _ => None,
        })
    }

    pub(super) fn has_call(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// The calls of the replies from `position` on.
    pub(super) fn calls_from(&self, position: u32) -> impl Iterator<Item = &ToolCall> {
        let replies = self.messages.iter().skip(position as usize).filter_map(|it| match it {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        });
        replies.flat_map(|reply| reply.calls())
    }

    /// The run of the last call of `subagent` on this thread that returned `thread`.
    pub(super) fn last_run_on(&self, subagent: &Outline, thread: &ThreadId) -> Option<RunId> {
        let mut runs = self.results().rev().filter_map(|(_, result)| result.subagent.as_ref());
        let run = runs.find(|run| subagent.is_called(&run.agent) && run.thread_id == *thread)?;
        Some(run.run_id.clone())
    }

    /// The longest start of at most `length` messages in which every call has its result.
    pub(crate) fn whole_turns(&self, length: u32) -> u32 {
        let start = &self.messages[..self.messages.len().min(length as usize)];
        let results = start.iter().rev().take_while(|it| matches!(it, Message::Tool(_))).count();
        let whole = match start[..start.len() - results].last() {
            Some(Message::Assistant(reply)) if reply.calls().count() > results => {
                start.len() - results - 1
            }
            _ => start.len(),
        };
        u32::try_from(whole).unwrap_or(length)
    }
}
