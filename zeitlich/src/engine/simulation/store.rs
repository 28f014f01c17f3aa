//! As much of a store as steps use, in memory, and with reads that fail.
//!
//! A round trip to the thread of a real store costs more than a whole step.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use serde_json::Value;

use super::model::number;
use super::world::{Shared, World};
use crate::agent::Spent;
use crate::session::{KeptId, Session};
use crate::store::{
    Commit, DeletePlan, Enqueued, KeptRecord, NewRun, Result, RunKey, RunQuery, RunRecord, Store,
    StoredCheckpoint, ThreadSource, ThreadKey, ThreadRecord, ThreadRefs, Write,
};
use crate::types::inbox::InboxEntry;
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{Kept, RunId, SandboxSnapshot, StoreError, StoreErrorKind, ThreadId};

pub(super) struct Run {
    pub(super) record: RunRecord,
    pub(super) thread: usize,
    pub(super) inbox: Vec<InboxEntry>,
    pub(super) spent: Spent,
    /// The tokens of its own stored replies and summaries.
    pub(super) tokens: u64,
    /// How long its thread was when the model last saw it.
    pub(super) asked_up_to: usize,
}

pub(super) struct Thread {
    id: ThreadId,
    pub(super) record: ThreadRecord,
    pub(super) messages: BTreeMap<u32, Message>,
    checkpoints: Vec<(u32, Option<SandboxSnapshot>)>,
}

impl World {
    pub(super) fn find_run(&self, id: &RunId) -> Option<usize> {
        self.runs.iter().position(|run| run.record.key.id == *id)
    }

    fn find_thread(&self, id: &ThreadId) -> Option<usize> {
        self.threads.iter().position(|thread| thread.id == *id)
    }

    pub(super) fn create(&mut self, NewRun { mut record, claim, .. }: NewRun) -> usize {
        record.input.nonce = format!("n{}", self.runs.len());
        let (id, length) = (record.thread().id, record.session.plan().first_position);
        let (messages, checkpoints) = Default::default();
        let mut new = Thread { id, record: ThreadRecord::default(), messages, checkpoints };
        let known = self.find_thread(&new.id);
        match claim {
            ThreadSource::Existing { .. } => {}
            ThreadSource::New { owner } => new.record.owner = owner,
            ThreadSource::Fork { owner, source, with_state, left, .. } => {
                let source = &self.threads[self.find_thread(&source).unwrap()];
                (new.record.owner, new.record.left) = (owner, left);
                new.messages.extend(source.messages.range(..length).map(|(a, b)| (*a, b.clone())));
                if with_state {
                    new.record.state.clone_from(&source.record.state);
                    new.checkpoints.clone_from(&source.checkpoints);
                    new.checkpoints.retain(|(at, _)| *at <= length);
                }
            }
        }
        let thread = known.unwrap_or(self.threads.len());
        self.threads.extend(known.is_none().then_some(new));
        let other = self.threads[thread].record.writer.replace(record.key.id.clone());
        self.check(other.is_none(), "a thread has one writer");
        let (inbox, spent, tokens, asked_up_to) = Default::default();
        self.runs.push(Run { record, thread, inbox, spent, tokens, asked_up_to });
        self.runs.len() - 1
    }

    /// The run as a new driver reads it.
    pub(super) fn load(&self, run: usize) -> RunRecord {
        let mut record = self.runs[run].record.clone();
        let stored = serde_json::to_string(&record.session).unwrap();
        record.session = serde_json::from_str(&stored).unwrap();
        record
    }

    pub(super) fn commit(&mut self, run: usize, session: Session, writes: Vec<Write>) {
        self.runs[run].record.session = session;
        writes.into_iter().for_each(|write| self.write(run, write));
    }

    fn write(&mut self, run: usize, write: Write) {
        let at = self.runs[run].thread;
        match write {
            Write::Message(position, message) => {
                self.check_message(&message);
                let old = self.threads[at].messages.insert(position, message);
                self.check(old.is_none(), "a stored reply or result is not asked for again");
            }
            Write::Truncate(length) => {
                self.threads[at].checkpoints.retain(|(at, _)| *at <= length);
                for message in self.threads[at].messages.split_off(&length).into_values() {
                    let Message::Assistant(reply) = message else { continue };
                    for call in reply.calls().map(|it| number(&it.id)) {
                        self.calls[call].is_rewound |= self.calls[call].run == run;
                    }
                }
            }
            Write::State(state) => self.threads[at].record.state = Some(Value::clone(&state)),
            Write::Spend(id, spent) => {
                let run = self.find_run(&id).unwrap();
                self.runs[run].spent.tokens += spent.tokens;
            }
            Write::ForgetPrompt => self.runs[run].record.prompt.clear(),
            Write::Checkpoint { position, taken } => {
                let taken = taken.and_then(|it| it.item.kept.snapshot().cloned());
                taken.iter().for_each(|it| self.things[number(&it.data)].is_listed = true);
                self.threads[at].checkpoints.push((position, taken));
            }
            Write::End { text, left } => {
                let thread = &mut self.threads[at].record;
                (thread.writer, self.runs[run].record.text) = (None, text);
                thread.left = left.unwrap_or_else(|| thread.left.clone());
            }
            _ => {}
        }
    }

    pub(super) fn enqueue(&mut self, run: usize, entry: InboxEntry) -> Enqueued {
        let Run { record, inbox, .. } = &mut self.runs[run];
        if inbox.iter().any(|it| it.key() == entry.key()) {
            return Enqueued::Repeated;
        }
        if !record.session.inbox_is_open() {
            return Enqueued::Closed;
        }
        inbox.push(entry);
        record.inbox_len += 1;
        Enqueued::Accepted
    }
}

impl Shared {
    fn reach<T>(&self, work: impl FnOnce(&mut World) -> T) -> Result<T> {
        let mut world = self.world();
        let odds = world.odds.store_fault;
        match world.one_in(odds) {
            true => Err(StoreError::new(StoreErrorKind::Unavailable, "injected")),
            false => Ok(work(&mut world)),
        }
    }

    fn on_run<T>(&self, run: &RunKey, work: impl FnOnce(&mut World, usize) -> T) -> Result<T> {
        self.reach(|world| {
            let run = world.find_run(&run.id).unwrap();
            work(world, run)
        })
    }

    fn on_thread<T>(&self, key: &ThreadKey, read: impl FnOnce(&Thread) -> T) -> Result<Option<T>> {
        self.reach(|world| Some(read(&world.threads[world.find_thread(&key.id)?])))
    }
}

/// Implements the operations that no step uses, each from its signature in the trait.
macro_rules! store {
    (
        unused { $(async fn $name:ident(&self $(, $argument:ident: $type:ty)* $(,)?) -> $out:ty;)* }
        $($used:tt)*
    ) => {
        #[async_trait::async_trait]
        impl Store for Shared {
            $(async fn $name(&self $(, _: $type)*) -> $out {
                unreachable!("no step calls `{}`", stringify!($name))
            })*
            $($used)*
        }
    };
}

store! {
    unused {
        async fn create_run(&self, run: &NewRun) -> Result<bool>;
        async fn commit(&self, commit: Commit<'_>) -> Result<bool>;
        async fn runs(&self, namespace: &str, query: RunQuery) -> Result<Vec<RunRecord>>;
        async fn request_cancel(&self, run: &RunKey) -> Result<()>;
        async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>>;
        async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>>;
        async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>>;
        async fn import(&self, thread: &ThreadKey, all: &[Message], state: Option<&Value>) -> Result<bool>;
        async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool>;
        async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>>;
        async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool>;
        async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>>;
        async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>>;
        async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()>;
        async fn reclaim(&self, namespace: &str) -> Result<()>;
        async fn checkpoints_by(&self, run: &RunKey) -> Result<Vec<Kept>>;
        async fn stored_checkpoints(&self, namespace: &str, unused: bool) -> Result<Vec<StoredCheckpoint>>;
        async fn kept(&self, namespace: &str) -> Result<Vec<KeptRecord>>;
        async fn forget_kept(&self, namespace: &str, id: &KeptId) -> Result<()>;
        async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>>;
        async fn forget_checkpoint(&self, namespace: &str, number: i64) -> Result<()>;
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        self.reach(|world| Some(world.runs[world.find_run(&run.id)?].record.clone()))
    }

    async fn enqueue(&self, run: &RunKey, _: &ThreadId, entry: &InboxEntry) -> Result<Enqueued> {
        self.on_run(run, |world, run| world.enqueue(run, entry.clone()))
    }

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        self.on_run(run, |world, run| world.runs[run].inbox[from as usize..].to_vec())
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        self.on_run(run, |world, run| world.runs[run].spent)
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        self.on_thread(thread, |it| {
            let length = it.messages.keys().next_back().map_or(0, |last| last + 1);
            ThreadRecord { length, ..it.record.clone() }
        })
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let read = |it: &Thread| Vec::from_iter(it.messages.range(at).map(|(a, b)| (*a, b.clone())));
        self.on_thread(thread, read).map(Option::unwrap_or_default)
    }

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        let read = |it: &Thread| it.checkpoints.iter().rfind(|(at, _)| *at <= length)?.1.clone();
        self.on_thread(thread, read).map(Option::flatten)
    }
}
