//! What an activity does for each [`Action`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::admission::Admission;
use super::protocol::{self, Action, ActivityInput, ActivityOutput, Child};
use super::run::{ActivityRun, went_back};
use crate::engine::shared::{ChildStep, Round, advance_child};
use crate::error::Error;
use crate::execution::step::subagent::child_key_of;
use crate::session::{Input, Lineage, Session, Start, Step, StepId, StepResult};
use crate::store::{Fence, RunRecord};
use crate::types::{Failure, FailureKind, StoreError, Usage};

/// While no attempt is at work a time limit comes no nearer, and this keeps its wakes apart.
const IDLE_WAKE_MS: u64 = 5000;

impl ActivityRun<'_> {
    /// `waited` is the time since the activity was scheduled.
    pub(super) async fn carry_out(
        mut self,
        input: &ActivityInput,
        waited: Duration,
    ) -> Result<ActivityOutput, Error> {
        let (mut child, mut is_idle) = (None, false);
        match &input.action {
            Action::Start(_) => self.start().await?,
            Action::Step { id, timeout_ms } => {
                if !self.attempt(*id, Duration::from_millis(*timeout_ms)).await? {
                    return Ok(self.left_to_another());
                }
            }
            Action::Subagent { id, returned } => match self.admit(*id).await? {
                Admission::Take(_) => child = self.subagent(*id, *returned).await?,
                Admission::Leave => return Ok(self.left_to_another()),
            },
            Action::Find { id, waits } => return self.find(*id, waits.then_some(waited)).await,
            Action::GiveUp { id, cause } => self.give_up(*id, cause).await?,
            Action::Look => {}
            Action::Resume => self.tell(Input::Retry).await?,
            Action::Cancel => self.tell(Input::Cancel).await?,
            Action::Wake => is_idle = !self.wake().await?,
        }
        let mut output = ActivityOutput { child, ..self.conclude(input).await? };
        if let Some(wake) = output.wake.as_mut().filter(|_| is_idle) {
            wake.in_ms = wake.in_ms.max(IDLE_WAKE_MS);
        }
        Ok(output)
    }

    /// In place of the action, once the store is known to have lost commits of the run.
    pub(super) async fn end_after_loss(
        mut self,
        input: &ActivityInput,
    ) -> Result<ActivityOutput, Error> {
        if !self.state.session.has_gone_back() {
            let id = &self.scope.key.id;
            tracing::error!("the store has gone back in time, so the run `{id}` is ended");
            let end = |round: &mut Round<'_>| {
                round.session.store_went_back();
                true
            };
            self.update(end).await?;
        }
        self.conclude(input).await
    }

    async fn conclude(&mut self, input: &ActivityInput) -> Result<ActivityOutput, Error> {
        if self.state.session.has_ended() {
            self.archive().await;
        }
        self.output(input).await
    }

    /// Tells the session the time, and how long its steps have worked. False if it has nothing to
    /// wake for but a time limit that is coming no nearer.
    async fn wake(&mut self) -> Result<bool, Error> {
        let session = self.state.session.clone();
        if session.stop_reason().is_some()
            && session.next_wake().is_none_or(|at| at > self.scope.now())
        {
            return Ok(true);
        }
        let at_work = self.work_in_progress(&self.cached.record, &session).await?;
        let report = |round: &mut Round<'_>| {
            for (id, took) in &at_work {
                if round.session.claim_on(*id) == session.claim_on(*id) {
                    round.session.handle(Input::Worked(*id, *took));
                }
            }
            true
        };
        self.update(report).await?;
        let now = &self.state.session;
        Ok(now.worked() > session.worked()
            || now.is_root()
            || now.items().any(|it| it.deadline.is_some()))
    }

    async fn start(&mut self) -> Result<(), Error> {
        let (registry, worker) = (Arc::clone(&self.scope.registry), self.worker);
        let start = |round: &mut Round<'_>| {
            round.session.add_queue(&worker.options.task_queue);
            round.session.bind_provider(|name| Some(registry.providers.get(name)?.reference().id));
            round.session.handle(Input::Retry);
            true
        };
        self.update(start).await?;
        Ok(())
    }

    async fn give_up(&mut self, id: StepId, cause: &str) -> Result<(), Error> {
        let message = format!("no worker finished a step ({cause}); check that they stay up");
        let failure = Failure::new(FailureKind::Timeout, message);
        let give_up = |round: &mut Round<'_>| {
            // Claiming it marks it as interrupted, and refuses the attempts that may yet wake up.
            let claimed = round.session.claim(id, fastrand::u64(..));
            let failed = StepResult::Failed {
                failure: failure.clone(),
                recoverable: true,
                usage: Usage::default(),
            };
            round.finish(id, failed.into(), Duration::ZERO);
            claimed
        };
        self.update(give_up).await?;
        Ok(())
    }

    /// The child whose workflow has to run, or none once the step has its result.
    async fn subagent(&mut self, id: StepId, was_driven: bool) -> Result<Option<Child>, Error> {
        let (finished, took) = loop {
            let start = self.state.session.under_way().find(|start| start.id == id);
            let Some(start @ Start { step: Step::Subagent(step), .. }) = &start else {
                return Ok(None);
            };
            let seen = self.seen_by_child(id, &step.subagent.name).await?;
            self.fetch_all().await?;
            let fence = Fence { run: self.scope.key.clone(), value: self.state.fence };
            match advance_child(&self.scope, start, step, &fence, was_driven).await? {
                ChildStep::Finished(finished, took) => break (finished, took),
                ChildStep::Conflict => self.reload().await?,
                ChildStep::Drive(child) => {
                    if start.cancelled {
                        self.scope.with_store(|store| store.request_cancel(&child.key)).await?;
                    }
                    self.publish().await;
                    return Ok(Some(self.child_workflow(&child, seen)));
                }
            }
        };
        self.publish().await;
        let conclude = |round: &mut Round<'_>| {
            let is_open = round.session.under_way().any(|start| start.id == id);
            round.finish(id, (*finished).clone(), took);
            is_open
        };
        self.update(conclude).await?;
        Ok(None)
    }

    /// A parent commits nothing while its child works, so only the child shows what the store has
    /// lost. The parent ends too then, or its model would have the same work done again.
    async fn seen_by_child(&self, id: StepId, agent: &str) -> Result<Lineage, Error> {
        if self.state.session.has_gone_back() {
            return Ok(Lineage::default());
        }
        let key = child_key_of(&self.cached.record, id);
        let stored = || self.scope.with_store(|store| store.run_state(&key));
        let child = stored().await?;
        if let Some(child) = child.as_ref().filter(|child| child.session.has_ended()) {
            let failure =
                child.session.stop_reason().and_then(|it| it.failure().map(Failure::kind));
            return match failure {
                Some(FailureKind::StoreWentBack) => Err(went_back()),
                _ => Ok(Lineage::default()),
            };
        }
        let seen = self.worker.workflows.seen_by_child(&key, agent).await?;
        // Another attempt may have created the child since the first read.
        if seen.is_some() && child.is_none() && stored().await?.is_none() {
            return Err(went_back());
        }
        Ok(seen.unwrap_or_default())
    }

    fn child_workflow(&self, child: &RunRecord, seen: Lineage) -> Child {
        let (agent, options) = (child.input.context.agent.clone(), &self.worker.options);
        let name = self.scope.registry.current_name(&agent);
        Child {
            workflow_id: protocol::workflow_id(&child.key),
            task_queue: options.subagent_queues.get(name).cloned(),
            searchable: !options.unsearchable.contains(name),
            agent,
            seen,
        }
    }

    /// How long the steps of `run` that are under way have worked. An attempt that has lost its lock
    /// is dead, so an outage counts for nothing.
    fn work_in_progress<'a>(
        &'a self,
        run: &'a RunRecord,
        session: &'a Session,
    ) -> BoxFuture<'a, Result<Vec<(StepId, Duration)>, StoreError>> {
        async move {
            let mut at_work = Vec::new();
            for Start { id, step, .. } in session.under_way().collect::<Vec<_>>() {
                if matches!(step, Step::Subagent(_)) {
                    let key = child_key_of(run, id);
                    let Some(child) = self.scope.with_store(|store| store.run(&key)).await? else {
                        continue;
                    };
                    // A stopped child may still show the work that the step has counted already.
                    if child.session.stop_reason().is_some() {
                        continue;
                    }
                    let mut counted = child.session.clone();
                    for (id, took) in self.work_in_progress(&child, &child.session).await? {
                        counted.handle(Input::Worked(id, took));
                    }
                    at_work.push((id, counted.last_worked()));
                } else if let Some(began) = session.claimed_at(id) {
                    let holder =
                        self.scope.with_store(|_| self.worker.store.lock_holder(&run.key, id));
                    if holder.await? == session.claim_on(id) {
                        at_work
                            .push((id, self.scope.now().duration_since(began).unwrap_or_default()));
                    }
                }
            }
            Ok(at_work)
        }
        .boxed()
    }

    /// Without its archive a thread just stays in the hot tier, so this does not wait for a person.
    async fn archive(&self) {
        let thread = &self.cached.record.thread();
        // A parent waits for its child's workflow.
        let timeout = Duration::from_secs(if self.scope.parent.is_some() { 5 } else { 600 });
        let archive = self.scope.with_store(|store| async move {
            match store.archive(thread).await {
                Err(error) if error.is_transient() => Err(error),
                settled => Ok(settled),
            }
        });
        if !matches!(tokio::time::timeout(timeout, archive).await, Ok(Ok(Ok(())))) {
            tracing::warn!("the thread `{}` could not be archived, and stays in Redis", thread.id);
        }
    }
}
