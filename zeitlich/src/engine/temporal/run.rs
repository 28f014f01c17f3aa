//! A run for the length of one activity, and how that reads and commits it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Temporal;
use super::cache::CachedRun;
use crate::engine::shared::{Round, RoundEnd, Writer, commit_round, forward_decisions};
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::execution::step::{EventReceiver, Scope};
use crate::session::{Command, Input};
use crate::store::{Catalog, EventLog, RunKey, RunState, StepLocks};
use crate::types::{Event, StoreError};
use crate::util::sync::lock;

/// What a worker needs of a store.
pub(crate) trait WorkerStore: Catalog + EventLog + StepLocks {}

impl<S: Catalog + EventLog + StepLocks> WorkerStore for S {}

/// Has the open workflow of a run look at its inbox.
pub(in crate::engine) type WakeWorkflow = dyn Fn(RunKey) -> BoxFuture<'static, ()> + Send + Sync;

/// What all activities of a worker share.
pub(in crate::engine) struct WorkerParts {
    pub(in crate::engine) options: Temporal,
    pub(in crate::engine) registries: Arc<Registries>,
    pub(in crate::engine) store: Arc<dyn WorkerStore>,
    pub(in crate::engine) wake_workflow: Box<WakeWorkflow>,
}

pub(super) struct ActivityRun<'a> {
    pub(super) worker: &'a WorkerParts,
    pub(super) cached: Arc<CachedRun>,
    pub(super) scope: Scope,
    pub(super) events: EventReceiver,
    /// As it was last read or written.
    pub(super) state: RunState,
    /// How long this worker may be silent.
    pub(super) heartbeat_timeout: Duration,
}

impl ActivityRun<'_> {
    /// Commits a change together with all that follows from it, reading the run again as often as
    /// another step commits first. False if `change` declined, or the run has ended.
    pub(super) async fn update(
        &mut self,
        mut change: impl FnMut(&mut Round<'_>) -> bool,
    ) -> Result<bool, Error> {
        let cached = Arc::clone(&self.cached);
        let _turn = cached.committing.lock().await;
        self.take_committed();
        let commands = loop {
            if self.state.session.has_ended() {
                return Ok(false);
            }
            if !cached.fits(&self.state) {
                return Err(unavailable(
                    "the thread was rewound meanwhile; the next attempt reads it again",
                ));
            }
            self.fetch_messages().await?;
            match commit_round(&self.scope, &mut self.state, Writer::Shared, &mut change).await? {
                RoundEnd::Committed { commands, .. } => break commands,
                RoundEnd::Declined => return Ok(false),
                RoundEnd::Conflict => self.reload().await?,
            }
        };
        *lock(&cached.committed) = Some(self.state.clone());
        self.publish().await;
        for command in commands {
            match command {
                Command::Forward(start) => {
                    if let Some(child) = forward_decisions(&self.scope, &start).await? {
                        (self.worker.wake_workflow)(child).await;
                    }
                }
                // The workflow learns of these from the activity's output.
                Command::Start(_) | Command::Cancel(_) => {}
            }
        }
        Ok(true)
    }

    pub(super) async fn tell(&mut self, input: Input) -> Result<(), Error> {
        let tell = |round: &mut Round<'_>| {
            round.session.handle(input.clone());
            true
        };
        self.update(tell).await?;
        Ok(())
    }

    /// Moves on to what another step of this worker has committed since.
    pub(super) fn take_committed(&mut self) {
        let committed = lock(&self.cached.committed);
        if let Some(newer) = committed.as_ref().filter(|it| it.fence > self.state.fence) {
            let cancel_requested = newer.cancel_requested || self.state.cancel_requested;
            self.state = RunState { cancel_requested, ..newer.clone() };
        }
    }

    pub(super) async fn reload(&mut self) -> Result<(), Error> {
        let key = &self.scope.key;
        self.state = checked(key, self.scope.with_store(|store| store.run_state(key)).await?)?;
        Ok(())
    }

    /// Reads the messages that other workers have added.
    pub(super) async fn fetch_messages(&self) -> Result<(), StoreError> {
        self.scope.fetch_messages(&self.cached.record.thread(), self.state.session.position()).await
    }

    /// Reads all that a step may look at.
    pub(super) async fn fetch_all(&self) -> Result<(), StoreError> {
        self.scope.fetch_inbox(self.state.inbox_len).await?;
        self.fetch_messages().await?;
        self.scope.fetch_state(&self.cached.record.thread()).await
    }

    /// The events that are yet to be published, if any.
    pub(super) fn take_events(&mut self) -> Option<Vec<Event>> {
        let events: Vec<_> =
            std::iter::from_fn(|| self.events.try_recv()).map(Event::without_media).collect();
        (!events.is_empty()).then_some(events)
    }

    pub(super) async fn publish(&mut self) {
        if let Some(events) = self.take_events() {
            // Events are for show: if they cannot be sent, the run goes on.
            let _ = self.worker.store.publish(&self.root(), events).await;
        }
    }

    pub(super) fn root(&self) -> RunKey {
        self.scope.key.sibling(self.scope.root.clone())
    }
}

/// Refuses a run that is missing, or that a newer worker has written.
pub(super) fn checked(key: &RunKey, state: Option<RunState>) -> Result<RunState, Error> {
    let state = state.ok_or_else(|| missing(key))?;
    state.session.check_version()?;
    Ok(state)
}

pub(super) fn missing(key: &RunKey) -> Error {
    Error::Setup(format!(
        "this worker's Redis has no run `{}`; give clients and workers the same one",
        key.id
    ))
}
