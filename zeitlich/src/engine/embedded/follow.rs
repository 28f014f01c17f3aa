//! Sees a root through until it stops: here if nobody else drives it, and otherwise by waiting.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::relay::Receiver;
use super::slots::Slot;
use super::take_over::{self, Attempt};
use super::work::work;
use super::{Driver, RunGuard};
use crate::engine::{Recovered, Turn};
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::execution::step::{Events, Subscribers};
use crate::store::{DriverState, Intent, Need, RunKey, RunRecord, StoreRetry, Watch};
use crate::types::{EventKind, Exit, RunContext, StoreError};

/// How often a follower looks whether the machine of its run is still there.
const MACHINE_INTERVAL: Duration = Duration::from_secs(2);
/// About how often a driver tries a store that fails.
const STORE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn new_run(
    guard: RunGuard,
    slot: Slot,
    registry: Arc<Registry>,
    run: Box<RunRecord>,
    events: Events,
) -> Result<RunRecord, Error> {
    let (driver, key) = (Arc::clone(&guard.driver), run.key.clone());
    let stopped = work(guard, (registry, driver.settings.machine.clone()), run, Vec::new()).await?;
    drop(slot);
    match stopped {
        Some(run) if run.session.has_ended() => Ok(*run),
        _ => Box::pin(stored_run(driver, key, Intent::Recover, events)).await,
    }
}

pub(super) async fn stored_run(
    driver: Arc<Driver>,
    key: RunKey,
    intent: Intent,
    events: Events,
) -> Result<RunRecord, Error> {
    let mut follower = Follower::new(driver, key, intent, events);
    loop {
        let (run, need) = follower.read().await?;
        if !need.goes_on(follower.intent) {
            if let (Some(relay), Some(watch)) = (follower.relay, &mut follower.watch) {
                relay.finish(watch).await;
            }
            return Ok(run);
        }
        match follower.advance(&run, need).await? {
            Next::Read => {}
            Next::OtherDriver => follower.wait_for_change().await,
            Next::Room => follower.wait_for_room(&run).await,
            Next::OtherMachine => {
                let _ = tokio::time::timeout(MACHINE_INTERVAL, follower.wait_for_change()).await;
            }
        }
    }
}

/// As [`Engine::recover`](crate::engine::Engine::recover).
pub(super) async fn recover(
    driver: Arc<Driver>,
    key: RunKey,
    turn: Turn,
    stop: CancellationToken,
) -> Result<Recovered, Error> {
    let mut follower = Follower::new(driver, key, Intent::Recover, None);
    follower.turn = Some(turn);
    while follower.driver.active_run(&follower.key).is_none() {
        let (run, need) = follower.read().await?;
        if !need.goes_on(Intent::Recover) {
            break;
        }
        match follower.advance(&run, need).await? {
            Next::Read => {}
            Next::OtherDriver => break,
            Next::OtherMachine => return Ok(Recovered::NotHere),
            Next::Room if follower.driver.takes_no_runs() => break,
            Next::Room => match stop.run_until_cancelled(follower.wait_for_room(&run)).await {
                Some(()) => {}
                None => break,
            },
        }
    }
    Ok(Recovered::Done)
}

/// What to wait for before the run is read again.
enum Next {
    Read,
    OtherDriver,
    Room,
    OtherMachine,
}

struct Follower {
    driver: Arc<Driver>,
    key: RunKey,
    intent: Intent,
    /// Whether it has seen the run stalled with a deadline due.
    may_lose_to_timer: bool,
    events: Events,
    /// The run's, once it has been read.
    context: Option<RunContext>,
    /// Set once the run has had to be waited for.
    watch: Option<Watch>,
    relay: Option<Receiver>,
    /// As it was last seen.
    other_driver: DriverState,
    /// One that it has waited for.
    slot: Option<Slot>,
    /// Until it has first asked for a slot.
    turn: Option<Turn>,
    /// Whether it has told that the run waits for another machine.
    has_told_of_machine: bool,
}

impl Follower {
    fn new(driver: Arc<Driver>, key: RunKey, intent: Intent, events: Events) -> Self {
        Self {
            driver,
            key,
            intent,
            may_lose_to_timer: false,
            events,
            context: None,
            watch: None,
            relay: None,
            other_driver: DriverState::Gone,
            slot: None,
            turn: None,
            has_told_of_machine: false,
        }
    }

    async fn read(&mut self) -> Result<(RunRecord, Need), Error> {
        let run = self.retry(|| self.driver.store.run(&self.key)).await?;
        let run = run.ok_or_else(|| Error::UnknownRun(self.key.id.clone()))?;
        self.context.get_or_insert_with(|| run.input.context.clone());
        let need = run.need(self.driver.registries.base().limits.clock.now());
        Ok((run, need))
    }

    /// Drives the run, if this process can do so now.
    async fn advance(&mut self, run: &RunRecord, need: Need) -> Result<Next, Error> {
        let (slot, turn) = (self.slot.take(), self.turn.take());
        let intent = self.intent;
        // Whoever drives it next tries again, so one stall is resumed once. But one who came for a
        // deadline does not.
        self.may_lose_to_timer |= matches!(need, Need::Timer(Exit::Stalled(_)));
        if intent == Intent::Resume && !self.may_lose_to_timer {
            self.intent = Intent::Recover;
        }
        let other = || self.driver.other_driver(run.driver.as_deref());
        let state = self.retry(other).await?;
        let before = std::mem::replace(&mut self.other_driver, state.clone());
        // That driver cannot write its own events down now.
        if let DriverState::WaitingForStore(error) = &state
            && state != before
        {
            self.tell_of_wait(error, STORE_RETRY_INTERVAL);
        }
        if state != DriverState::Gone {
            return Ok(Next::OtherDriver);
        }
        if intent == Intent::Watch || self.driver.draining.is_cancelled() {
            let Some(active) = self.driver.active_run(&self.key) else {
                return Ok(Next::OtherDriver);
            };
            self.relay = None;
            active.subscribers.join(self.events.clone());
            let done = active.done.clone();
            drop((active, slot, turn));
            done.cancelled().await;
            return Ok(Next::Read);
        }
        let guard = match self.driver.guard(&self.key, &self.events) {
            Ok(guard) => guard,
            Err(done) => {
                drop((slot, turn, self.relay.take()));
                done.cancelled().await;
                return Ok(Next::Read);
            }
        };
        let tell = |error: &StoreError, wait| self.tell_of_wait(error, wait);
        let next = match take_over::attempt(guard, run, (&need, intent), (slot, turn), tell).await?
        {
            Attempt::Worked => {
                (self.intent, self.relay) = (Intent::Recover, None);
                return Ok(Next::Read);
            }
            Attempt::Outdated => return Ok(Next::Read),
            Attempt::NoRoom => Next::Room,
            Attempt::Elsewhere(cause) => {
                if !std::mem::replace(&mut self.has_told_of_machine, true) {
                    self.tell_of_wait(
                        format_args!("waiting for another worker: {cause}"),
                        MACHINE_INTERVAL,
                    );
                }
                Next::OtherMachine
            }
        };
        // The other machine may only keep deadlines, and a queued run has none.
        let keeps_timer = match next {
            Next::OtherMachine => intent != Intent::Resume && matches!(need, Need::Timer(_)),
            _ => take_over::only_meets_deadline(&need, intent),
        };
        if !(run.is_queued || keeps_timer) {
            let fence = run.fence();
            self.retry(|| self.driver.store.queue(&fence)).await?;
            self.intent = Intent::Recover;
        }
        Ok(next)
    }

    /// Another process may take the run meanwhile, or somebody may cancel it.
    async fn wait_for_room(&mut self, run: &RunRecord) {
        let driver = Arc::clone(&self.driver);
        let slot = tokio::select! {
            biased;
            slot = driver.slots.wait(run) => slot.ok(),
            () = self.wait_for_change() => None,
            () = driver.draining.cancelled() => None,
        };
        driver.slots.tidy(run);
        self.slot = slot;
    }

    async fn wait_for_change(&mut self) {
        match (&mut self.relay, &self.events) {
            (Some(relay), _) => relay.pass_on().await,
            (None, Some(to)) => {
                // Events are for show, so an error does not end the wait.
                let store = Arc::clone(&self.driver.store);
                self.relay = Receiver::new(store, self.key.clone(), to.clone()).await.ok();
            }
            (None, None) => {}
        }
        match &mut self.watch {
            Some(watch) => watch.changed().await,
            // The run is read again first, since it may have changed before this.
            None => self.watch = Some(Arc::clone(&self.driver.store).watch(&self.key)),
        }
    }

    async fn retry<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        operation: impl FnMut() -> F,
    ) -> Result<T, StoreError> {
        let retry =
            StoreRetry { waits: Arc::clone(&self.driver.store_waits), ..StoreRetry::default() };
        retry.run(operation, |error, wait| self.tell_of_wait(error, wait)).await
    }

    fn tell_of_wait(&self, cause: impl std::fmt::Display, wait: Duration) {
        if let Some(context) = &self.context {
            let retrying = || EventKind::Retrying { cause: cause.to_string(), wait };
            Subscribers::from(self.events.clone()).emit(context, 0, retrying);
        }
    }
}
