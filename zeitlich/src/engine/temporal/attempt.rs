//! One attempt at a step that reaches outside.
//!
//! The attempt claims the step in the session before it works, and can commit only while the claim
//! is still its own. It also holds a lease: if Temporal alone has lost sight of it, the next
//! attempt waits for its result rather than report the outcome as unknown.

use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::activity::patiently;
use super::job::Run;
use crate::engine::{Round, stopped, unavailable};
use crate::error::Error;
use crate::execution::step;
use crate::execution::step::Finished;
use crate::session::{Input, Start, StepId};
use crate::store::redis::StepLease;

/// How often events are sent on.
const FLUSH: Duration = Duration::from_millis(50);
/// How often an attempt renews its lease and looks for a cancel.
const LOOK: Duration = Duration::from_millis(250);

impl Run<'_> {
    pub(super) async fn attempt(
        &mut self,
        id: StepId,
        timeout: Duration,
        worked: Duration,
    ) -> Result<(), Error> {
        let holder = uuid::Uuid::new_v4().as_u64_pair().1;
        let lease =
            StepLease { run: self.scope.key.clone(), step: id, holder, length: self.silence };
        let Some(start) = self.claim(&lease, worked).await? else { return Ok(()) };
        let began = Instant::now();
        let finished = match self.perform(start, &lease, timeout).await {
            Ok(Some(finished)) => finished,
            Ok(None) => return Ok(()),
            Err(error) => {
                let _ = self.worker.store.end_lease(&lease).await;
                return Err(error);
            }
        };
        let took = began.elapsed();
        self.publish(Some(&lease)).await;
        let commit = |round: &mut Round<'_>| {
            let holds = round.session.claim_on(id) == Some(holder);
            round.finish(id, finished.clone(), took);
            holds
        };
        self.update(worked, commit).await?;
        // A step that stalled is tried again under its id, and should not wait for this.
        let _ = self.worker.store.end_lease(&lease).await;
        Ok(())
    }

    /// None if another attempt has finished the step.
    async fn claim(&mut self, lease: &StepLease, worked: Duration) -> Result<Option<Start>, Error> {
        while self.state.session.under_way().any(|start| start.id == lease.step) {
            if !patiently(|| self.worker.store.take_lease(lease)).await? {
                tokio::time::sleep(LOOK).await;
                self.reload().await?;
                continue;
            }
            // A worker that freezes here must not wake up and take the step from a later attempt.
            let seen = self.state.session.claim_on(lease.step);
            let is_cancelled = self.root_is_cancelled().await?;
            let claim = |round: &mut Round<'_>| {
                if is_cancelled {
                    round.session.handle(Input::Cancel);
                }
                let now = round.session.claim_on(lease.step);
                (now == seen || now == Some(lease.holder))
                    && round.session.claim(lease.step, lease.holder)
            };
            if self.update(worked, claim).await? {
                return Ok(self.state.session.under_way().find(|start| start.id == lease.step));
            }
        }
        Ok(None)
    }

    /// A cancel goes down a tree one workflow at a time, and no step may begin ahead of it.
    async fn root_is_cancelled(&self) -> Result<bool, Error> {
        let record = &self.known.record;
        if record.parent.is_none() {
            return Ok(self.state.cancel_requested);
        }
        let root = record.key.sibling(record.root.clone());
        Ok(patiently(|| self.worker.store.run_state(&root))
            .await?
            .is_some_and(|it| it.cancel_requested))
    }

    /// None if the claim has passed to another attempt.
    async fn perform(
        &mut self,
        start: Start,
        lease: &StepLease,
        timeout: Duration,
    ) -> Result<Option<Finished>, Error> {
        self.catch_up(true).await?;
        let (scope, cancel) = (self.scope.clone(), CancellationToken::new());
        if start.cancelled {
            cancel.cancel();
        }
        let (token, alive) = (cancel.clone(), self.state.session.kept_alive_by(&start.step));
        let mut work = AbortOnDropHandle::new(tokio::spawn(async move {
            step::perform(&scope, &start, alive, &token).await
        }));
        let (began, mut looked) = (self.scope.clock.read(), Instant::now());
        let mut ticks = tokio::time::interval_at(looked + FLUSH, FLUSH);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                finished = &mut work => return finished.map(Some).map_err(|_| stopped()),
                _ = ticks.tick() => self.publish(Some(lease)).await,
            }
            if self.scope.clock.since(began) > timeout {
                return Err(unavailable(format_args!(
                    "the attempt passed its time-out of {timeout:?}"
                )));
            }
            if looked.elapsed() >= LOOK {
                looked = Instant::now();
                if !self.keep_up(lease, &cancel).await {
                    return Ok(None);
                }
            }
        }
    }

    /// Renews the lease and passes a cancel on. False only if the claim is known to be lost: while
    /// the store is away, the work goes on.
    async fn keep_up(&mut self, lease: &StepLease, cancel: &CancellationToken) -> bool {
        let store = &self.worker.store;
        let Ok((renewed, fence, requested)) = tokio::try_join!(
            store.renew_lease(lease),
            store.fence(&lease.run),
            store.is_cancel_requested(&lease.run)
        ) else {
            return true;
        };
        self.take_committed();
        if fence.is_none_or(|fence| fence > self.state.fence) {
            let Ok(Some(state)) = store.run_state(&lease.run).await else { return true };
            self.state = state;
        }
        if self.state.session.claim_on(lease.step) != Some(lease.holder) {
            return false;
        }
        // The activity that tells the session of a cancel may be queued behind this very one.
        self.state.cancel_requested |= requested;
        let is_cancelled = |it: Start| {
            it.id == lease.step && (it.cancelled || requested && it.step.can_be_cancelled())
        };
        if self.state.session.under_way().any(is_cancelled) {
            cancel.cancel();
        }
        if !renewed {
            let _ = store.take_lease(lease).await;
        }
        true
    }
}
