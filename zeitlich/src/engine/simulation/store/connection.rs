//! A process's way to the store. Its calls take time, and fail before or after their effect.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::{Run, Thread, Watcher};
use crate::agent::Spent;
use crate::engine::simulation::world::{Shared, World};
use crate::store::{
    Changes, Commit, Enqueued, EventCursor, EventLog, NewRun, Result, RunKey, RunRecord, RunState,
    RunStore, ThreadKey, ThreadRecord, Watch,
};
use crate::types::inbox::InboxEntry;
use crate::types::message::Message;
use crate::types::state_history::StateHistory;
use crate::types::{Day, Spending};
use crate::types::{Event, SandboxSnapshot, StoreError, StoreErrorKind, ThreadId};

/// How long a change may take to reach those who watch.
const WATCH_DELAY: Duration = Duration::from_millis(50);

pub(in crate::engine::simulation) struct Connection {
    pub(in crate::engine::simulation) shared: Shared,
    pub(super) driver_id: String,
}

impl Connection {
    pub(in crate::engine::simulation) fn new(shared: &Shared, process: usize) -> Self {
        Self { shared: shared.clone(), driver_id: format!("p{process}") }
    }

    pub(in crate::engine::simulation) async fn read<T>(
        &self,
        read: impl FnOnce(&mut World) -> T,
    ) -> Result<T> {
        self.shared.slowly(|world| world.fail_sometimes("store-error").map(|()| read(world))).await
    }

    pub(in crate::engine::simulation) async fn write<T>(
        &self,
        write: impl FnOnce(&mut World) -> T,
    ) -> Result<T> {
        self.read(|world| {
            let answer = write(world);
            world.stored.version += 1;
            world.fail_sometimes("lost-answer").map(|()| answer)
        })
        .await?
    }

    async fn read_run<T>(&self, key: &RunKey, read: impl FnOnce(&Run) -> T) -> Result<Option<T>> {
        self.read(|world| Some(read(&world.stored.runs[world.stored.find_run(&key.id)?]))).await
    }

    async fn read_thread<T>(
        &self,
        key: &ThreadKey,
        read: impl FnOnce(&Thread) -> T,
    ) -> Result<Option<T>> {
        self.read(|world| Some(read(&world.stored.threads[world.stored.find_thread(&key.id)?])))
            .await
    }

    pub(super) async fn write_run<T>(
        &self,
        key: &RunKey,
        write: impl FnOnce(&mut World, usize) -> T,
    ) -> Result<T> {
        self.write(|world| {
            let run = world.stored.find_run(&key.id).unwrap();
            write(world, run)
        })
        .await
    }
}

impl World {
    fn fail_sometimes(&mut self, situation: &'static str) -> Result<()> {
        if self.stored.down_until <= self.now {
            if self.store_faults_left == 0 || !self.one_in(self.odds.store_fault) {
                return Ok(());
            }
            self.store_faults_left -= 1;
            self.meet(situation);
            if self.one_in(12) {
                self.meet("store-outage");
                self.stored.down_until = self.now + self.millis(100..2500);
            }
        }
        self.disturb(Duration::ZERO);
        let kind = self.dice.choice([StoreErrorKind::Unavailable, StoreErrorKind::Full]);
        Err(StoreError::new(kind.unwrap(), "injected"))
    }

    /// Each has a channel of its own, since tokio wakes the receivers of one in a random order.
    pub(in crate::engine::simulation) fn wake_watchers(&mut self) {
        if self.stored.watchers.is_empty() {
            return;
        }
        let gone = (0..self.processes.len()).filter(|process| self.is_gone(*process)).count();
        let stamp = Some(self.stored.version << 16 | gone as u64);
        self.stored.watchers.retain(|watcher| !watcher.sender.is_closed());
        for watcher in &mut self.stored.watchers {
            if *watcher.sender.borrow() != stamp && self.now >= watcher.woken_at + WATCH_DELAY {
                watcher.sender.send_replace(stamp);
                watcher.woken_at = self.now;
            }
        }
    }
}

#[async_trait::async_trait]
impl RunStore for Connection {
    async fn create_run(&self, run: &NewRun) -> Result<bool> {
        self.write(|world| world.create_run(run)).await
    }

    async fn commit(&self, commit: &Arc<Commit>) -> Result<bool> {
        self.write(|world| world.commit(commit)).await
    }

    async fn run(&self, run: &RunKey) -> Result<Option<RunRecord>> {
        self.read_run(run, |run| run.record.clone()).await
    }

    async fn run_state(&self, run: &RunKey) -> Result<Option<RunState>> {
        self.read_run(run, |run| run.record.state()).await
    }

    async fn request_cancel(&self, run: &RunKey) -> Result<()> {
        self.write_run(run, |world, run| {
            let Run { record, observed, .. } = &mut world.stored.runs[run];
            if !record.session.has_ended() {
                record.cancel_requested = true;
                observed.cancelled_at.get_or_insert(world.now);
            }
        })
        .await
    }

    async fn enqueue(&self, run: &RunKey, _: &ThreadId, entry: &InboxEntry) -> Result<Enqueued> {
        self.write_run(run, |world, run| world.enqueue(run, entry)).await
    }

    async fn inbox(&self, run: &RunKey, from: u32) -> Result<Vec<InboxEntry>> {
        let entries = self
            .read_run(run, |run| run.inbox.iter().skip(from as usize).cloned().collect())
            .await?;
        Ok(entries.unwrap_or_default())
    }

    async fn spent(&self, run: &RunKey) -> Result<Spent> {
        Ok(self.read_run(run, |run| run.spent).await?.unwrap_or_default())
    }

    async fn spending(&self, namespace: &str, days: RangeInclusive<Day>) -> Result<Vec<Spending>> {
        let _ = (namespace, days);
        unimplemented!("no tenant has a budget here")
    }

    async fn subagents(&self, root: &RunKey) -> Result<u32> {
        self.read(|world| world.stored.subagents(&root.id)).await
    }

    async fn state_history(&self, thread: &ThreadKey) -> Result<StateHistory> {
        let read = |thread: &Thread| StateHistory {
            state: thread.record.state.clone(),
            version: thread.record.state_version,
            changes: thread.state_changes.clone(),
        };
        Ok(self.read_thread(thread, read).await?.unwrap_or_default())
    }

    async fn thread(&self, thread: &ThreadKey) -> Result<Option<ThreadRecord>> {
        self.read_thread(thread, |thread| {
            let length = thread.messages.keys().next_back().map_or(0, |last| last + 1);
            ThreadRecord { length, ..thread.record.clone() }
        })
        .await
    }

    async fn messages(&self, thread: &ThreadKey, at: Range<u32>) -> Result<Vec<(u32, Message)>> {
        let read = |thread: &Thread| {
            thread.messages.range(at).map(|(at, message)| (*at, message.clone())).collect()
        };
        Ok(self.read_thread(thread, read).await?.unwrap_or_default())
    }

    async fn checkpoint(&self, thread: &ThreadKey, length: u32) -> Result<Option<SandboxSnapshot>> {
        let read =
            |thread: &Thread| thread.checkpoints.iter().rfind(|(at, _)| *at <= length)?.1.clone();
        Ok(self.read_thread(thread, read).await?.flatten())
    }
}

impl Changes for Connection {
    fn watch(self: Arc<Self>, _: &RunKey) -> Watch {
        let (sender, receiver) = watch::channel(None);
        let mut world = self.shared.world();
        let woken_at = world.now;
        world.stored.watchers.push(Watcher { sender, woken_at });
        Watch(receiver)
    }
}

#[async_trait::async_trait]
impl EventLog for Connection {
    async fn subscribe(&self, root: &RunKey) -> Result<EventCursor> {
        self.write_run(root, |world, root| {
            world.stored.runs[root].is_followed = true;
            EventCursor(world.stored.events.len().to_string())
        })
        .await
    }

    async fn publish(&self, root: &RunKey, events: Vec<Event>) -> Result<()> {
        let events = events.into_iter().map(|event| (root.id.clone(), event));
        self.write(|world| world.stored.events.extend(events)).await
    }

    async fn events(&self, root: &RunKey, cursor: &mut EventCursor) -> Result<Vec<Event>> {
        self.read(|world| {
            let all = &world.stored.events;
            let from: usize =
                std::mem::replace(&mut cursor.0, all.len().to_string()).parse().unwrap();
            let own = all[from..].iter().filter(|(of, _)| *of == root.id);
            own.map(|(_, event)| event.clone()).collect()
        })
        .await
    }
}
