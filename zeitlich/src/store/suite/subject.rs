//! A store under test, and short ways to use it as an engine does.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use super::records;
use crate::session::{Command, Input, StepResult};
use crate::store::sqlite::{Sqlite, SqliteSettings};
use crate::store::{
    ALL, DeletePlan, EventLog, Key, NewRun, Parked, Result, RunQuery, RunRecord, Store, ThreadKey,
    ThreadRecord, ThreadSource, Write,
};
use crate::types::message::Message;
use crate::types::{Failure, FailureKind, Kept};

#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) events: Arc<dyn EventLog>,
    /// Random, so that tests can share a server.
    pub(crate) namespace: Arc<str>,
    #[cfg(feature = "redis")]
    pub(crate) redis: Option<Arc<crate::store::redis::RedisStore>>,
    #[cfg(feature = "postgres")]
    pub(crate) postgres: Option<(crate::Postgres, Arc<crate::store::postgres::PostgresStore>)>,
    pub(super) directory: Option<Arc<TempDir>>,
}

impl Subject {
    pub(super) fn new(store: Arc<impl Store + EventLog + 'static>) -> Self {
        Self {
            events: Arc::clone(&store) as _,
            store,
            namespace: crate::util::random::random().into(),
            #[cfg(feature = "redis")]
            redis: None,
            #[cfg(feature = "postgres")]
            postgres: None,
            directory: None,
        }
    }

    pub(crate) async fn sqlite() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = open_sqlite(&directory).await;
        Self { directory: Some(Arc::new(directory)), ..Self::new(Arc::new(store)) }
    }

    pub(crate) fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub(crate) fn key<Id: for<'a> From<&'a str>>(&self, id: &str) -> Key<Id> {
        Key { namespace: Arc::clone(&self.namespace), id: id.into() }
    }

    /// Starts a run whose first message goes to `position`, unless the store declines.
    pub(crate) async fn try_start(
        &self,
        (id, parent): (&str, Option<&Run>),
        (thread, position): (&str, u32),
        origin: ThreadSource,
    ) -> Result<Option<Run>> {
        let parent = parent.map(|parent| &parent.record);
        let record = records::run(self.key(id), parent, records::session(thread, position));
        let new = NewRun {
            record,
            thread: origin,
            fence: parent.map(RunRecord::fence),
            inbox_key: None,
            most_subagents: records::MOST_SUBAGENTS,
        };
        let created = self.store.create_run(&new).await?;
        Ok(created.then(|| Run { subject: self.clone(), record: new.record }))
    }

    /// Starts a root on a thread, which is made if need be.
    pub(crate) async fn try_continue(&self, id: &str, thread: &str) -> Result<Option<Run>> {
        let (length, origin) = match self.store.thread(&self.key(thread)).await? {
            Some(ThreadRecord { writer: Some(_), .. }) => return Ok(None),
            Some(found) => (found.length, ThreadSource::Existing { version: found.version }),
            None => (0, records::NEW),
        };
        self.try_start((id, None), (thread, length), origin).await
    }

    pub(crate) async fn start(&self, id: &str, thread: &str) -> Run {
        self.try_continue(id, thread).await.unwrap().unwrap()
    }

    /// Has a whole run add messages to a thread.
    pub(crate) async fn write(&self, thread: &str, texts: &[&str]) {
        self.start(&crate::util::random::random(), thread).await.say(texts).await.end().await;
    }

    pub(crate) async fn fork(
        &self,
        source: &str,
        length: u32,
        copy: &str,
        with_state: bool,
    ) -> Run {
        let state = self.store.state_history(&self.key(source)).await.unwrap();
        let origin =
            records::fork(source, self.thread(source).await.version, with_state.then_some(state));
        self.try_start((copy, None), (copy, length), origin).await.unwrap().unwrap()
    }

    pub(crate) async fn truncate(&self, thread: &str, length: u32) {
        let version = self.thread(thread).await.version;
        assert!(self.store.truncate(&self.key(thread), version, length).await.unwrap());
    }

    pub(crate) async fn delete(&self, thread: &str) {
        let version = self.thread(thread).await.version;
        assert!(self.try_delete(&self.key(thread), version).await.unwrap());
    }

    /// False if the thread is no longer at `version`.
    pub(crate) async fn try_delete(&self, thread: &ThreadKey, version: u64) -> Result<bool> {
        let Some(head) = self.store.refs(thread).await? else { return Ok(false) };
        let heads = vec![crate::store::ThreadRefs { version, ..head }];
        let plan = DeletePlan::of(self.store.as_ref(), &self.namespace, heads).await?;
        self.store.delete_threads(&plan).await
    }

    pub(crate) async fn import(&self, thread: &str, texts: &[&str]) -> bool {
        let messages: Vec<_> = texts.iter().copied().map(Message::user).collect();
        self.store.import(&self.key(thread), &messages, None).await.unwrap()
    }

    pub(crate) async fn find(&self, thread: &str) -> Option<ThreadRecord> {
        self.store.thread(&self.key(thread)).await.unwrap()
    }

    pub(crate) async fn thread(&self, thread: &str) -> ThreadRecord {
        self.find(thread).await.unwrap()
    }

    pub(crate) async fn texts(&self, thread: &str) -> Vec<String> {
        self.find(thread).await;
        let messages = self.store.messages(&self.key(thread), ALL).await.unwrap();
        messages.iter().map(|(_, message)| message.text()).collect()
    }

    pub(crate) async fn threads(&self, after: &str, limit: u32) -> Vec<String> {
        let threads = self.store.threads(&self.namespace, after, limit).await.unwrap();
        threads.iter().map(ToString::to_string).collect()
    }

    pub(crate) async fn run(&self, id: &str) -> Option<RunRecord> {
        self.store.run(&self.key(id)).await.unwrap()
    }

    pub(crate) async fn runs(&self, query: RunQuery) -> Vec<String> {
        let runs = self.store.runs(&self.namespace, query).await.unwrap();
        runs.iter().map(|run| run.key.id.to_string()).collect()
    }

    pub(crate) async fn checkpoint(&self, thread: &str, length: u32) -> Option<String> {
        self.store.checkpoint(&self.key(thread), length).await.unwrap().map(|it| it.data)
    }

    pub(crate) async fn checkpoints_by(&self, run: &str) -> Vec<String> {
        self.store.checkpoints_by(&self.key(run)).await.unwrap().into_iter().map(data).collect()
    }

    /// The kept sandboxes, sorted, each with its agent.
    pub(crate) async fn kept(&self) -> Vec<String> {
        let describe = |kept| match kept {
            Kept::Sandbox { id, agent, .. } => format!("{id} by {agent}"),
            other => format!("{other:?}"),
        };
        let records = self.store.kept(&self.namespace).await.unwrap();
        let mut kept = Vec::from_iter(records.into_iter().map(|it| describe(it.item.kept)));
        kept.sort();
        kept
    }

    /// Forgets the unused checkpoints, and returns them sorted.
    pub(crate) async fn sweep(&self) -> Vec<String> {
        let mut swept = Vec::new();
        for unused in self.store.stored_checkpoints(&self.namespace, true).await.unwrap() {
            self.store.forget_checkpoint(&self.namespace, unused.number).await.unwrap();
            swept.push(data(unused.record.item.kept));
        }
        swept.sort();
        swept
    }

    /// What an engine does once a run has ended.
    pub(crate) async fn archive(&self, thread: &str) -> Result<()> {
        self.store.archive(&self.key(thread)).await
    }
}

pub(super) async fn open_sqlite(directory: &TempDir) -> Sqlite {
    let settings = SqliteSettings {
        survive_power_cuts: false,
        lease: Duration::from_secs(30),
        read_only: false,
    };
    Sqlite::open(&directory.path().join("test.db"), settings).await.unwrap()
}

fn data(kept: Kept) -> String {
    kept.snapshot().unwrap().data.clone()
}

/// A run as its driver knows it.
pub(crate) struct Run {
    subject: Subject,
    pub(crate) record: RunRecord,
}

impl Run {
    pub(crate) fn thread(&self) -> &str {
        self.record.session.plan().thread.as_str()
    }

    pub(crate) fn position(&self) -> u32 {
        self.record.session.position()
    }

    pub(crate) async fn enqueue(&self, id: &str) -> crate::store::Enqueued {
        let entry =
            crate::types::inbox::InboxEntry::Message { id: id.to_owned(), content: Vec::new() };
        self.subject.store.enqueue(&self.record.key, &self.thread().into(), &entry).await.unwrap()
    }

    pub(crate) async fn read_inbox(&mut self) {
        let RunRecord { key, session, .. } = &mut self.record;
        for entry in self.subject.store.inbox(key, session.inbox_read()).await.unwrap() {
            session.read(&entry);
        }
    }

    /// Has the session's first step stop, with one item. The next commit parks the run.
    pub(crate) fn park(&mut self, how: Parked, deadline: Option<SystemTime>) {
        let session = &mut self.record.session;
        let Some(Command::Start(first)) = session.poll().pop() else { panic!("it has begun") };
        let items = vec![records::item(deadline)];
        let result = match how {
            Parked::WaitingForInput => StepResult::Waits(items),
            Parked::Stalled => {
                StepResult::Stalled { cause: Failure::new(FailureKind::Model, "away"), items }
            }
        };
        session.handle(Input::Done(first.id, result));
    }

    pub(crate) async fn try_commit(&self, writes: Vec<Write>) -> Result<bool> {
        let fence = self.record.fence();
        self.subject.store.commit(&records::commit(&self.record, &fence, writes).into()).await
    }

    pub(crate) async fn commit(&self, writes: Vec<Write>) -> bool {
        self.try_commit(writes).await.unwrap()
    }

    /// Moves the session past these messages, and returns their writes.
    pub(crate) fn append(&mut self, texts: &[&str]) -> Vec<Write> {
        let (first, count) = (self.position(), u32::try_from(texts.len()).unwrap());
        self.record.session = records::session(self.thread(), first + count);
        (first..).zip(texts).map(|(at, text)| records::message(at, text)).collect()
    }

    pub(crate) async fn say(mut self, texts: &[&str]) -> Self {
        let writes = self.append(texts);
        assert!(self.commit(writes).await);
        self
    }

    /// Starts a subagent's run, on a new thread that has the same id.
    pub(crate) async fn child(&self, id: &str) -> Self {
        let origin = records::owned_by(self.thread());
        self.subject.try_start((id, Some(self)), (id, 0), origin).await.unwrap().unwrap()
    }

    pub(crate) async fn end(&self) {
        assert!(self.commit(vec![records::end()]).await);
        self.subject.archive(self.thread()).await.unwrap();
    }
}
