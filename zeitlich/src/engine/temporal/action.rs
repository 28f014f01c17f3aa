//! What an activity does for each [`Action`].

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::protocol::{self, Action, ActivityInput, ActivityOutput, Child};
use super::run::ActivityRun;
use crate::engine::shared::{ChildStep, Round, advance_child};
use crate::error::Error;
use crate::execution::step::subagent::child_key_of;
use crate::session::{Input, Session, Start, Step, StepId, StepResult};
use crate::store::{Fence, RunRecord};
use crate::types::{Failure, FailureKind, StoreError, Usage};

/// While no attempt is at work a time limit comes no nearer, and this keeps its wakes apart.
const IDLE_WAKE_MS: u64 = 5000;

impl ActivityRun<'_> {
    pub(super) async fn carry_out(mut self, input: ActivityInput) -> Result<ActivityOutput, Error> {
        let (mut child, mut is_idle) = (None, false);
        match &input.action {
            Action::Start(_) => self.start().await?,
            Action::Step { id, timeout_ms } => {
                self.attempt(*id, Duration::from_millis(*timeout_ms)).await?
            }
            Action::Subagent { id, returned } => child = self.subagent(*id, *returned).await?,
            Action::GiveUp { id, cause } => self.give_up(*id, cause).await?,
            Action::Look => {}
            Action::Resume => self.tell(Input::Retry).await?,
            Action::Cancel => self.tell(Input::Cancel).await?,
            Action::Wake => is_idle = !self.wake().await?,
        }
        if self.state.session.has_ended() {
            self.archive().await;
        }
        let mut output = ActivityOutput { child, ..self.output(&input).await? };
        if let Some(wake) = output.wake.as_mut().filter(|_| is_idle) {
            wake.in_ms = wake.in_ms.max(IDLE_WAKE_MS);
        }
        Ok(output)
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
        let registry = Arc::clone(&self.scope.registry);
        let start = |round: &mut Round<'_>| {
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
                    return Ok(Some(self.child_workflow(&child)));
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

    fn child_workflow(&self, child: &RunRecord) -> Child {
        let (agent, options) = (child.input.context.agent.clone(), &self.worker.options);
        Child {
            workflow_id: protocol::workflow_id(&child.key),
            task_queue: options.subagent_queues.get(agent.as_str()).cloned(),
            searchable: !options.unsearchable.contains(agent.as_str()),
            agent,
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
