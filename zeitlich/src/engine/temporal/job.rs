//! Moves a stored session on by one job.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;

use super::activity::{Activities, Known, patiently};
use super::protocol::{self, Child, Job, Order, Terms, View};
use crate::engine::deadline::LONGEST_WAIT;
use crate::engine::{Round, deadline, deny_overdue, unavailable};
use crate::error::Error;
use crate::execution::step::subagent::Unopened;
use crate::execution::step::{Finished, Scope, subagent};
use crate::session::{Input, Start, Step, StepId, StepResult};
use crate::store::redis::{RunState, StepLease};
use crate::store::{Commit, Fence, NewRun, Store, Write};
use crate::types::{Event, EventKind, Failure, FailureKind};
use crate::util::sync::lock;
use crate::util::time::millis;

/// A run, for the length of one activity.
pub(super) struct Run<'a> {
    pub(super) worker: &'a Activities,
    pub(super) known: Arc<Known>,
    pub(super) scope: Scope,
    pub(super) events: UnboundedReceiver<Event>,
    /// As it was last read or written.
    pub(super) state: RunState,
    /// How long this worker may be silent.
    pub(super) silence: Duration,
}

impl Run<'_> {
    pub(super) async fn carry_out(
        mut self,
        Order { job, known, worked_ms }: Order,
    ) -> Result<View, Error> {
        let worked = Duration::from_millis(worked_ms);
        let (mut child, mut terms) = (None, None);
        match job {
            Job::Start(_) => {
                let registry = Arc::clone(&self.scope.registry);
                let start = |round: &mut Round<'_>| {
                    round
                        .session
                        .bind_provider(|name| Some(registry.providers.get(name)?.reference().id));
                    round.session.handle(Input::Retry);
                    true
                };
                self.update(worked, start).await?;
                terms = Some(Terms {
                    history_limit: self.worker.options.history_limit,
                    worked_ms: millis(self.state.worked).unsigned_abs(),
                    time_limit_ms: self
                        .known
                        .record
                        .input
                        .time_limit
                        .map(|it| millis(it.min(LONGEST_WAIT)).unsigned_abs()),
                });
            }
            Job::Step { id, timeout_ms } => {
                self.attempt(id, Duration::from_millis(timeout_ms), worked).await?
            }
            Job::Subagent { id, returned } => child = self.subagent(id, returned, worked).await?,
            Job::GiveUp { id, cause } => self.give_up(id, &cause, worked).await?,
            Job::Look => {}
            Job::Resume => self.tell(Input::Retry, worked).await?,
            Job::Cancel => self.tell(Input::Cancel, worked).await?,
            Job::TimeUp => {
                let limit = self.known.record.input.time_limit.unwrap_or_default();
                self.tell(Input::TimeUp(limit), worked).await?;
            }
            Job::Expire => {
                let store = self.worker.store.as_ref();
                patiently(|| deny_overdue(store, &self.scope.key, &self.state.session)).await?;
                self.tell(Input::Expired, worked).await?;
            }
        }
        if self.state.session.has_ended() {
            let thread = self.known.record.thread();
            // A parent waits for its child's workflow. Without its archive a thread just stays hot.
            let patience = if self.known.record.parent.is_some() { 5 } else { 600 };
            let archive = patiently(|| self.worker.store.archive(&thread));
            if !matches!(
                tokio::time::timeout(Duration::from_secs(patience), archive).await,
                Ok(Ok(()))
            ) {
                tracing::warn!(
                    "the thread `{}` could not be archived, and stays in Redis",
                    thread.id
                );
            }
        }
        Ok(View { child, terms, ..self.view(known).await? })
    }

    /// Commits a change together with all that follows from it, reading the run again as often as
    /// another step commits first. False if `change` declined, or the run has ended.
    pub(super) async fn update(
        &mut self,
        worked: Duration,
        mut change: impl FnMut(&mut Round<'_>) -> bool,
    ) -> Result<bool, Error> {
        let known = Arc::clone(&self.known);
        let (_turn, record) = (known.committing.lock().await, &known.record);
        self.take_committed();
        loop {
            if self.state.session.has_ended() {
                return Ok(false);
            }
            if !known.fits(&self.state) {
                return Err(unavailable(
                    "the thread was rewound meanwhile; the next attempt reads it again",
                ));
            }
            self.catch_up(false).await?;
            let (mut session, mut writes) = (self.state.session.clone(), Vec::new());
            let draft = self.scope.draft();
            let mut round = Round { session: &mut session, scope: &draft, writes: &mut writes };
            if !change(&mut round) {
                return Ok(false);
            }
            if self.state.cancel_requested {
                round.session.handle(Input::Cancel);
            }
            round.settle();
            drop(draft);
            let deadline = deadline(&session, &self.scope.registry, self.state.deadline);
            let (lease, worked) = (self.lease(), worked.max(self.state.worked));
            let commit = || {
                let (run, writes, session) = (record.ids(), writes.clone(), &session);
                self.worker.store.commit(Commit {
                    lease: &lease,
                    raises_fence: true,
                    run,
                    writes,
                    session,
                    worked,
                    deadline,
                })
            };
            if patiently(commit).await? {
                // The state is read again, with its version, by each step that needs it.
                writes.retain(|write| !matches!(write, Write::State(_)));
                self.scope.apply(&writes);
                self.scope.trace.rested(&session);
                self.state =
                    RunState { fence: lease.fence + 1, session, deadline, worked, ..self.state };
                *lock(&known.committed) = Some(self.state.clone());
                self.publish(None).await;
                return Ok(true);
            }
            while self.events.try_recv().is_ok() {}
            self.reload().await?;
        }
    }

    async fn tell(&mut self, input: Input, worked: Duration) -> Result<(), Error> {
        let tell = |round: &mut Round<'_>| {
            round.session.handle(input.clone());
            true
        };
        self.update(worked, tell).await.map(drop)
    }

    /// Moves on to what another step of this worker has committed since.
    pub(super) fn take_committed(&mut self) {
        let committed = lock(&self.known.committed);
        if let Some(newer) = committed.as_ref().filter(|it| it.fence > self.state.fence) {
            let cancel_requested = newer.cancel_requested || self.state.cancel_requested;
            self.state = RunState { cancel_requested, ..newer.clone() };
        }
    }

    pub(super) async fn reload(&mut self) -> Result<(), Error> {
        self.state = self.worker.state(&self.scope.key).await?;
        Ok(())
    }

    /// Reads the messages that other workers have added, and on request the agent's state.
    pub(super) async fn catch_up(&self, with_state: bool) -> Result<(), Error> {
        let (thread, end) = (self.known.record.thread(), self.state.session.position());
        patiently(|| self.scope.fetch_inbox(self.state.inbox_len)).await?;
        Ok(patiently(|| self.scope.catch_up(&thread, end, with_state)).await?)
    }

    /// Events are for show: if they cannot be sent, the run goes on.
    pub(super) async fn publish(&mut self, by: Option<&StepLease>) {
        let events: Vec<_> =
            std::iter::from_fn(|| self.events.try_recv().ok()).map(Event::without_media).collect();
        if !events.is_empty() {
            let root = self.scope.key.sibling(self.known.record.root.clone());
            let _ = self.worker.store.publish(&root, &events, by).await;
        }
    }

    fn lease(&self) -> Fence {
        Fence { holder: self.scope.key.clone(), fence: self.state.fence }
    }

    async fn give_up(&mut self, id: StepId, cause: &str, worked: Duration) -> Result<(), Error> {
        let message = format!("no worker finished a step ({cause}); check that they stay up");
        let failure = Failure::new(FailureKind::Timeout, message);
        let give_up = |round: &mut Round<'_>| {
            // Claiming it marks it as interrupted, and refuses the attempts that may yet wake up.
            let claimed = round.session.claim(id, fastrand::u64(..));
            let failed = StepResult::Failed { failure: failure.clone(), recoverable: true };
            round.finish(id, failed.into(), Duration::ZERO);
            claimed
        };
        self.update(worked, give_up).await.map(drop)
    }

    /// The child whose workflow has to run, or none once the step has its result.
    async fn subagent(
        &mut self,
        id: StepId,
        returned: bool,
        worked: Duration,
    ) -> Result<Option<Child>, Error> {
        let (store, key) = (self.worker.store.as_ref(), subagent::child_key(&self.scope, id));
        let mut took = Duration::ZERO;
        let finished: Finished = loop {
            let start = self.state.session.under_way().find(|start| start.id == id);
            let Some(ref start @ Start { step: Step::Subagent(ref step), cancelled, .. }) = start
            else {
                return Ok(None);
            };
            self.catch_up(true).await?;
            let Some(mut child) = patiently(|| store.run(&key)).await? else {
                let open = || async {
                    match subagent::open(&self.scope, store, key.clone(), step, cancelled).await {
                        Ok(new) => store
                            .create_run(&NewRun { lease: Some(self.lease()), ..new })
                            .await
                            .map(|_| None),
                        Err(Unopened::Finished(finished)) => Ok(Some(*finished)),
                        Err(Unopened::Store(error)) => Err(error),
                    }
                };
                if let Some(finished) = patiently(open).await? {
                    break finished;
                }
                self.reload().await?;
                continue;
            };
            subagent::forward(&self.scope, start, &mut child).await?;
            if let Some(exit) =
                child.stop_reason().filter(|_| returned || child.session.has_ended())
            {
                took = child.worked;
                let depth = child.session.plan().depth;
                self.scope
                    .subscribers
                    .tell(&child.input.context, depth, || EventKind::Ended(exit.clone()));
                break subagent::conclude(&self.scope, start, step, &child, exit).await;
            }
            if cancelled {
                patiently(|| store.request_cancel(&key)).await?;
            }
            self.publish(None).await;
            let (agent, options) = (child.input.context.agent, &self.worker.options);
            return Ok(Some(Child {
                workflow_id: protocol::workflow_id(&key),
                task_queue: options.subagent_queues.get(agent.as_str()).cloned(),
                searchable: !options.unsearchable.contains(agent.as_str()),
                agent,
            }));
        };
        self.publish(None).await;
        let conclude = |round: &mut Round<'_>| {
            let is_open = round.session.under_way().any(|start| start.id == id);
            round.finish(id, finished.clone(), took);
            is_open
        };
        self.update(worked, conclude).await.map(|_| None)
    }
}
