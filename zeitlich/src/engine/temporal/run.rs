//! A run for the length of one activity, and how that reads and commits it.

use std::sync::Arc;
use std::time::Duration;

use super::Temporal;
use super::cache::{CachedRun, random_number};
use crate::engine::shared::{Round, RoundEnd, Writer, commit_round, forward_decisions};
use crate::engine::unavailable;
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::execution::step::{EventReceiver, Scope};
use crate::session::{Command, Input, Lineage, Step};
use crate::store::{Catalog, EventLog, Retention, RunKey, RunState, StepLocks};
use crate::types::{Event, RequestErrorKind, StoreError, StoreErrorKind};
use crate::util::sync::lock;

/// What a worker needs of a store.
pub(crate) trait WorkerStore: Catalog + EventLog + Retention + StepLocks {}

impl<S: Catalog + EventLog + Retention + StepLocks> WorkerStore for S {}

/// What activities ask of Temporal. `agent` is the type that the run's workflows have.
#[async_trait::async_trait]
pub(in crate::engine) trait Workflows: Send + Sync {
    /// Has the open workflow of a subagent's run look at its inbox.
    async fn wake(&self, child: &RunKey, agent: &str);

    /// The commits that the last workflow of a subagent's run has seen, if it has had one.
    async fn seen_by_child(&self, child: &RunKey, agent: &str) -> Result<Option<Lineage>, Error>;

    /// The same for a root, whose newest workflow has only just started.
    async fn seen_earlier(&self, root: &RunKey, agent: &str) -> Result<Option<Lineage>, Error>;

    /// A queue that only this worker serves, from now on.
    fn own_queue(&self) -> String;
}

/// What all activities of a worker share.
pub(in crate::engine) struct WorkerParts {
    /// Random.
    pub(super) id: u32,
    pub(super) options: Temporal,
    pub(super) registries: Arc<Registries>,
    pub(super) store: Arc<dyn WorkerStore>,
    pub(super) workflows: Arc<dyn Workflows>,
}

impl WorkerParts {
    pub(in crate::engine) fn new(
        options: Temporal,
        registries: Arc<Registries>,
        store: Arc<dyn WorkerStore>,
        workflows: Arc<dyn Workflows>,
    ) -> Self {
        Self { id: random_number(), options, registries, store, workflows }
    }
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
    /// Whether no other worker was found for the step.
    pub(super) must_take: bool,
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
            let fence = self.state.fence;
            let signed = |round: &mut Round<'_>| {
                round.session.add_commit(cached.writer, fence);
                change(round)
            };
            match commit_round(&self.scope, &mut self.state, Writer::Shared, signed).await? {
                RoundEnd::Committed { commands, .. } => break commands,
                RoundEnd::Declined => return Ok(false),
                RoundEnd::Conflict => self.reload().await?,
            }
            // Nobody else has committed, so the same commit would be refused for ever.
            if self.state.fence == fence {
                return Err(unavailable(
                    "the store has lost part of the run's inbox or thread; the next attempt reads \
                     them again",
                ));
            }
        };
        cached.see(&self.state);
        *lock(&cached.committed) = Some(self.state.clone());
        self.publish().await;
        for command in commands {
            match command {
                Command::Forward(start) => {
                    if let Some(child) = forward_decisions(&self.scope, &start).await?
                        && let Step::Subagent(step) = &start.step
                    {
                        self.worker.workflows.wake(&child, &step.subagent.name).await;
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
        let (key, seen) = (&self.scope.key, self.cached.seen());
        let state = checked(key, self.scope.with_store(|store| store.run_state(key)).await?)?;
        self.move_on(state, &seen)
    }

    /// Whether the store has lost one of these commits, and the run is yet to be ended for it.
    pub(super) fn lacks(&self, seen: &Lineage) -> bool {
        let session = &self.state.session;
        !(session.lineage().includes(seen) || session.has_gone_back() || session.has_ended())
    }

    /// `seen` is what this worker had seen before it asked for `state`.
    pub(super) fn move_on(&mut self, state: RunState, seen: &Lineage) -> Result<(), Error> {
        if !state.session.lineage().includes(seen) {
            return Err(went_back());
        }
        self.cached.see(&state);
        self.state = state;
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
        "this worker's store has no run `{}`; give clients and workers the same one. If they have, \
         it has gone back in time: check what the run has done, and start it under another id",
        key.id
    ))
}

/// The activity that gets this ends the run.
pub(super) fn went_back() -> Error {
    StoreError::new(StoreErrorKind::WentBack, "the store has gone back in time").into()
}

/// For an id that Temporal has worked on, and the store does not know.
pub(super) fn id_of_lost_run(key: &RunKey) -> Error {
    Error::request(
        RequestErrorKind::RunIdTaken,
        format!(
            "Temporal has worked on a run `{}` that the store does not have, so it has gone back in \
             time or the run has expired; check what that run has done, and choose another id",
            key.id
        ),
    )
}
