//! The engine that drives runs inside the program. One process has a whole tree of runs at a time.

mod drive;
mod follow;
pub(crate) mod interceptor;
mod place;
mod relay;
mod signals;
mod slots;
mod take_over;
mod work;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use interceptor::StepInterceptor;
pub(crate) use slots::RunLimits;
use slots::Slots;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Engine, Machine, Recovered, RunFuture, Turn, attached, detach};
use crate::error::Error;
use crate::execution::registry::{Provider, Registries, RunLabels};
use crate::execution::step::{Events, Subscribers};
use crate::session::ProviderRef;
use crate::store::{
    Changes, DriverState, EventLog, FenceWatch, Intent, NewRun, Ownership, RunKey, RunRecord,
    RunStore, StoreWaits,
};
use crate::types::StoreError;
use crate::util::sync::lock;

/// What this engine needs of a store.
pub(crate) trait DriverStore: RunStore + Ownership + Changes + EventLog {}

impl<S: RunStore + Ownership + Changes + EventLog> DriverStore for S {}

pub(crate) struct Driver {
    registries: Arc<Registries>,
    store: Arc<dyn DriverStore>,
    store_waits: Arc<StoreWaits>,
    /// The roots that this driver is working on.
    active: Mutex<HashMap<RunKey, ActiveRun>>,
    /// Tells that `active` has gained a run.
    activated: Arc<Notify>,
    /// Counts the tasks that drive a run or may yet do so.
    followers: TaskTracker,
    /// Is cancelled once this driver starts no more steps.
    draining: CancellationToken,
    slots: Slots,
    absences: place::Absences,
    settings: DriverSettings,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DriverSettings {
    pub(crate) limits: RunLimits,
    /// None for a store that only one machine uses.
    pub(crate) machine: Option<Machine>,
    pub(crate) interceptor: Option<Arc<dyn StepInterceptor>>,
}

/// How the task that drives a root is reached.
#[derive(Clone, Default)]
struct ActiveRun {
    signals: drive::Signals,
    /// Ends its waits for the store.
    give_up: CancellationToken,
    subscribers: Subscribers,
    relay: signals::Relay,
    /// Set once the run is driven.
    fence_watch: Arc<OnceLock<Arc<FenceWatch>>>,
    done: CancellationToken,
}

/// Makes one task the only one of this driver that works on a run, until it is dropped.
struct RunGuard {
    driver: Arc<Driver>,
    run: RunKey,
    active: ActiveRun,
}

impl Drop for RunGuard {
    fn drop(&mut self) {
        lock(&self.driver.active).remove(&self.run);
        self.active.done.cancel();
    }
}

impl Driver {
    pub(crate) fn new(
        store: Arc<dyn DriverStore>,
        registries: Arc<Registries>,
        settings: DriverSettings,
    ) -> Arc<Self> {
        let reporter = Arc::downgrade(&store);
        let store_waits = StoreWaits::reported_to(move |error| {
            if let Some(store) = reporter.upgrade() {
                store.report_store_error(error);
            }
        });
        // A closed tracker still takes tasks, and can be waited for.
        let followers = TaskTracker::new();
        followers.close();
        let driver = Arc::new(Self {
            registries,
            store,
            store_waits: Arc::new(store_waits),
            active: Mutex::default(),
            activated: Arc::default(),
            followers,
            draining: CancellationToken::new(),
            slots: Slots::new(settings.limits),
            absences: place::Absences::default(),
            settings,
        });
        tokio::spawn(signals::pass_on(Arc::downgrade(&driver), Arc::clone(&driver.activated)));
        driver
    }

    /// If another task has the run, the error tells when that is done. `events` get the run's
    /// events either way.
    fn guard(
        self: &Arc<Self>,
        run: &RunKey,
        events: &Events,
    ) -> Result<RunGuard, CancellationToken> {
        match lock(&self.active).entry(run.clone()) {
            Entry::Occupied(other) => {
                other.get().subscribers.join(events.clone());
                Err(other.get().done.clone())
            }
            Entry::Vacant(free) => {
                let active = free.insert(ActiveRun::default()).clone();
                active.subscribers.join(events.clone());
                self.activated.notify_one();
                Ok(RunGuard { driver: Arc::clone(self), run: run.clone(), active })
            }
        }
    }

    fn active_run(&self, run: &RunKey) -> Option<ActiveRun> {
        lock(&self.active).get(run).cloned()
    }

    fn follow(
        &self,
        run: impl Future<Output = Result<RunRecord, Error>> + Send + 'static,
    ) -> RunFuture {
        detach(self.followers.track_future(run))
    }

    fn takes_no_runs(&self) -> bool {
        self.slots.limits.in_process == Some(0)
    }

    /// The state of the driver that a run names. This one is gone from a run that is not active.
    async fn other_driver(&self, named: Option<&str>) -> Result<DriverState, StoreError> {
        match named {
            Some(driver) if driver != self.store.driver_id() => {
                self.store.driver_state(driver).await
            }
            Some(_) | None => Ok(DriverState::Gone),
        }
    }
}

/// Ends the task that passes signals on.
impl Drop for Driver {
    fn drop(&mut self) {
        self.activated.notify_one();
    }
}

#[async_trait::async_trait]
impl Engine for Driver {
    async fn start(
        self: Arc<Self>,
        mut run: NewRun,
        events: Events,
    ) -> Result<Option<RunFuture>, Error> {
        let registry =
            self.registries.for_work(RunLabels::of(&run.record)).await?.with_tools_of(&run.record);
        let is_here = self.place_new(&registry, &mut run).await?;
        let (is_for_others, limits) =
            (run.record.is_queued || self.takes_no_runs(), self.slots.limits);
        // Only a take-over counts the runs of a namespace.
        let may_begin = is_here && !is_for_others && limits.in_namespace.is_none();
        let slot = may_begin.then(|| self.slots.try_take(&run.record)).flatten();
        run.record.is_queued = slot.is_none();
        run.record.driver = slot.as_ref().map(|_| self.store.driver_id().to_owned());
        // In a task of its own, so that a caller who stops waiting cannot strand a stored run.
        detach(async move {
            let Some(slot) = slot else {
                let intent = if is_for_others { Intent::Watch } else { Intent::Recover };
                return match self.store.create_run(&run).await? {
                    true => self.join(run.record, intent, events).await.map(Some),
                    false => Ok(None),
                };
            };
            let Ok(guard) = self.guard(&run.record.key, &None) else {
                tokio::task::yield_now().await;
                return Ok(None);
            };
            guard.active.subscribers.join(events.clone());
            match self.store.create_run(&run).await {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) => {
                    // The answer may be all that was lost.
                    work::release_later(&self, run.record.fence());
                    return Err(error.into());
                }
            }
            let run = Box::new(run.record);
            Ok(Some(self.follow(follow::new_run(guard, slot, registry, run, events))))
        })
        .await
    }

    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<RunFuture, Error> {
        if run.inbox_len > run.session.inbox_read()
            && let Some(active) = self.active_run(&run.key)
        {
            active.signals.inbox.notify_one();
        }
        let stopped = follow::stored_run(Arc::clone(&self), run.key, intent, events);
        Ok(if intent == Intent::Watch { attached(stopped) } else { self.follow(stopped) })
    }

    async fn recover(
        self: Arc<Self>,
        run: RunKey,
        turn: Turn,
        stop: CancellationToken,
    ) -> Result<Recovered, Error> {
        detach(self.followers.track_future(follow::recover(Arc::clone(&self), run, turn, stop)))
            .await
    }

    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error> {
        let recorded = self.store.request_cancel(run).await;
        if let Some(active) = self.active_run(run) {
            active.signals.cancel.cancel();
            // The work should stop even if the disk is full.
            if recorded.is_err() {
                active.give_up.cancel();
            }
        }
        recorded?;
        // A parked run has no driver to clean up after it.
        let clean_up = follow::stored_run(Arc::clone(&self), run.clone(), Intent::Recover, None);
        self.followers.spawn(clean_up);
        Ok(())
    }

    async fn driver_state(&self, root: &RunKey) -> Result<DriverState, Error> {
        if self.active_run(root).is_some() {
            return Ok(self
                .store_waits
                .latest()
                .map_or(DriverState::Working, DriverState::WaitingForStore));
        }
        let driver = self.store.run(root).await?.and_then(|run| run.driver);
        Ok(self.other_driver(driver.as_deref()).await?)
    }

    async fn timers_due(&self, now: SystemTime) -> Result<Vec<RunKey>, Error> {
        Ok(self.store.timers_due(now).await?)
    }

    async fn orphaned_runs(&self) -> Result<Vec<RunKey>, Error> {
        let (mut orphans, mut states) = (Vec::new(), HashMap::new());
        for (run, driver) in self.store.unparked().await? {
            if !states.contains_key(&driver) {
                let state = self.other_driver(driver.as_deref()).await?;
                states.insert(driver.clone(), state);
            }
            if states.get(&driver) == Some(&DriverState::Gone) && self.active_run(&run).is_none() {
                orphans.push(run);
            }
        }
        Ok(orphans)
    }

    async fn queued_runs(&self, most_of_each: u32) -> Result<Vec<RunKey>, Error> {
        if self.takes_no_runs() || self.draining.is_cancelled() {
            return Ok(Vec::new());
        }
        Ok(self.store.queued(most_of_each).await?)
    }

    fn check_reach(&self, provider: &ProviderRef, here: Option<&Provider>) -> Result<(), Error> {
        self.settings.machine.as_ref().map_or(Ok(()), |it| it.check_reach(provider, here))
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    async fn shut_down(&self) {
        // After a drain the followers wait for other processes.
        if self.draining.run_until_cancelled(self.followers.wait()).await.is_none() {
            self.drain().await;
        }
    }

    async fn drain(&self) {
        self.draining.cancel();
        let any_active = || lock(&self.active).values().next().map(|run| run.done.clone());
        while let Some(done) = any_active() {
            done.cancelled().await;
        }
    }
}
