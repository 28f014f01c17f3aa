//! One attempt at a step that reaches outside.
//!
//! The attempt claims the step in the session before it works, and can commit only while the claim
//! is still its own. It also holds a lock: if Temporal alone has lost sight of it, the next attempt
//! waits for its result rather than report the outcome as unknown.

use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::admission::Admission;
use super::run::ActivityRun;
use crate::engine::shared::Round;
use crate::engine::{task_lost, unavailable};
use crate::error::Error;
use crate::execution::step::{self, Finished};
use crate::session::{Input, Start, StepId};
use crate::store::{Renewal, StepLock};

/// How often events are sent on.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// How often an attempt renews its lock, and so learns of a cancel.
const RENEW_INTERVAL: Duration = Duration::from_millis(250);

enum Claim {
    Own(Box<Start>),
    /// Another attempt has finished the step.
    TooLate,
    /// The step is for another worker.
    NotHere,
}

impl ActivityRun<'_> {
    /// False if it leaves the step to another worker.
    pub(super) async fn attempt(&mut self, id: StepId, timeout: Duration) -> Result<bool, Error> {
        let attempt = uuid::Uuid::new_v4().as_u64_pair().1;
        let lock = StepLock {
            run: self.scope.key.clone(),
            step: id,
            attempt,
            length: self.heartbeat_timeout,
        };
        let start = match self.claim(&lock).await? {
            Claim::Own(start) => *start,
            Claim::TooLate => return Ok(true),
            Claim::NotHere => return Ok(false),
        };
        let done = self.perform_and_commit(start, &lock, timeout).await;
        // A step that stalled is tried again under its id, and should not wait for this.
        let _ = self.worker.store.unlock_step(&lock).await;
        done.map(|()| true)
    }

    async fn claim(&mut self, lock: &StepLock) -> Result<Claim, Error> {
        while self.state.session.under_way().any(|start| start.id == lock.step) {
            let Admission::Take(moves) = self.admit(lock.step).await? else {
                return Ok(Claim::NotHere);
            };
            if !self.scope.with_store(|_| self.worker.store.lock_step(lock)).await? {
                tokio::time::sleep(RENEW_INTERVAL).await;
                self.reload().await?;
                continue;
            }
            // A worker that freezes here must not wake up and take the step from a later attempt.
            let seen = self.state.session.claim_on(lock.step);
            let home = self.state.session.home().cloned();
            let is_cancelled = self.root_is_cancelled().await?;
            let claim = |round: &mut Round<'_>| {
                if round.session.home() != home.as_ref() {
                    return round.session.claim_on(lock.step) == Some(lock.attempt);
                }
                if let Some(moves) = &moves {
                    moves.apply(round);
                }
                if is_cancelled {
                    round.session.handle(Input::Cancel);
                }
                let now = round.session.claim_on(lock.step);
                (now == seen || now == Some(lock.attempt))
                    && round.session.claim(lock.step, lock.attempt)
            };
            if self.update(claim).await? {
                let start = self.state.session.under_way().find(|start| start.id == lock.step);
                return Ok(start.map_or(Claim::TooLate, |start| Claim::Own(start.into())));
            }
        }
        Ok(Claim::TooLate)
    }

    /// A cancel goes down a tree one workflow at a time, and no step may begin ahead of it.
    async fn root_is_cancelled(&self) -> Result<bool, Error> {
        if self.scope.parent.is_none() {
            return Ok(self.state.cancel_requested);
        }
        let root = self.root();
        let root = self.scope.with_store(|store| store.run_state(&root)).await?;
        Ok(root.is_some_and(|root| root.cancel_requested))
    }

    async fn perform_and_commit(
        &mut self,
        start: Start,
        lock: &StepLock,
        timeout: Duration,
    ) -> Result<(), Error> {
        self.fetch_all().await?;
        let stopwatch = self.scope.store_retry.waits.stopwatch();
        let Some(finished) = self.perform(start, lock, timeout).await? else { return Ok(()) };
        let took = stopwatch.elapsed();
        self.publish_locked(lock).await;
        let commit = |round: &mut Round<'_>| {
            let holds = round.session.claim_on(lock.step) == Some(lock.attempt);
            round.finish(lock.step, finished.clone(), took);
            holds
        };
        self.update(commit).await?;
        Ok(())
    }

    /// None if the claim has passed to another attempt.
    async fn perform(
        &mut self,
        start: Start,
        lock: &StepLock,
        timeout: Duration,
    ) -> Result<Option<Finished>, Error> {
        let (scope, cancel) = (self.scope.clone(), CancellationToken::new());
        if start.cancelled {
            cancel.cancel();
        }
        let (token, alive) = (cancel.clone(), self.state.session.kept_alive_by(&start.step));
        let mut work = AbortOnDropHandle::new(tokio::spawn(async move {
            step::perform(&scope, &start, alive, &token).await
        }));
        let (began, mut renewed) = (self.scope.work_clock.read(), Instant::now());
        let mut ticks = tokio::time::interval_at(renewed + FLUSH_INTERVAL, FLUSH_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                finished = &mut work => return finished.map(Some).map_err(|_| task_lost()),
                _ = ticks.tick() => self.publish_locked(lock).await,
            }
            if self.scope.work_clock.since(began) > timeout {
                return Err(unavailable(format_args!(
                    "the attempt passed its time-out of {timeout:?}"
                )));
            }
            if renewed.elapsed() >= RENEW_INTERVAL {
                renewed = Instant::now();
                if !self.renew(lock, &cancel).await? {
                    return Ok(None);
                }
            }
        }
    }

    async fn publish_locked(&mut self, lock: &StepLock) {
        if let Some(events) = self.take_events() {
            let _ = self.worker.store.publish_locked(lock, &self.root(), events).await;
        }
    }

    /// Renews the lock and passes a cancel on. False only if the claim is known to be lost: while
    /// the store is away, the work goes on.
    async fn renew(&mut self, lock: &StepLock, cancel: &CancellationToken) -> Result<bool, Error> {
        let store = &self.worker.store;
        let Ok(Renewal { is_held, fence, cancel_requested }) = store.renew_lock(lock).await else {
            return Ok(true);
        };
        self.take_committed();
        if fence != Some(self.state.fence) {
            let seen = self.cached.seen();
            let Ok(Some(state)) = store.run_state(&lock.run).await else { return Ok(true) };
            self.move_on(state, &seen)?;
        }
        if self.state.session.claim_on(lock.step) != Some(lock.attempt) {
            return Ok(false);
        }
        // The activity that tells the session of a cancel may be queued behind this very one.
        self.state.cancel_requested |= cancel_requested;
        let mut session = self.state.session.clone();
        if self.state.cancel_requested {
            session.handle(Input::Cancel);
        }
        if session.is_cancelled(lock.step) {
            cancel.cancel();
        }
        if !is_held {
            let _ = store.lock_step(lock).await;
        }
        Ok(true)
    }
}
