//! Starting the runs of schedules.
//!
//! A run's id names its tick, so processes that meet the same tick start one run. The store has each
//! schedule's last tick, which is moved on after the run is stored.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use tokio::task::JoinHandle;

use super::Runtime;
use crate::agent::Outline;
use crate::engine::Engine;
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::execution::request::RunRequest;
use crate::store::Store;
use crate::types::RequestErrorKind;
use crate::workflow::schedule::{Schedule, Ticks, spelling};

/// How long a schedule waits after an error, or before it sees that its runtime is gone.
const PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Scheduled {
    pub(super) schedule: Schedule,
    pub(super) agent: Outline,
    pub(super) request: RunRequest,
}

/// The schedules of a builder, once they are known to be valid.
#[derive(Default)]
pub(super) struct Schedules(Vec<(Scheduled, Ticks)>);

impl Schedules {
    pub(super) fn checked(all: &[Scheduled]) -> Result<Self, Error> {
        let mut checked: Vec<(Scheduled, Ticks)> = Vec::new();
        for scheduled in all.iter().cloned() {
            let Schedule { id, namespace, .. } = &scheduled.schedule;
            if checked
                .iter()
                .any(|(it, _)| (&it.schedule.id, &it.schedule.namespace) == (id, namespace))
            {
                return Err(Error::Setup(format!(
                    "two schedules have the id `{id}`; give one another"
                )));
            }
            let wrong = |why| Error::Setup(format!("in the schedule `{id}`, {why}"));
            let request = scheduled.request_at(SystemTime::UNIX_EPOCH).checked();
            request.and_then(|request| request.check_input(&scheduled.agent)).map_err(wrong)?;
            let ticks = scheduled.schedule.ticks().map_err(Error::Setup)?;
            checked.push((scheduled, ticks));
        }
        Ok(Self(checked))
    }

    /// Keeps them for as long as the runtime lives, unless the tasks are aborted.
    pub(super) fn keep(&self, runtime: &Runtime) -> Vec<JoinHandle<()>> {
        let (engine, store) = (Arc::downgrade(&runtime.engine), Arc::downgrade(&runtime.store));
        let tasks = self.0.iter().cloned().map(|(scheduled, ticks)| {
            let registries = Arc::clone(&runtime.registries);
            tokio::spawn(scheduled.keep(ticks, registries, store.clone(), engine.clone()))
        });
        tasks.collect()
    }
}

impl Scheduled {
    fn request_at(&self, tick: SystemTime) -> RunRequest {
        self.request.clone().id(format!("{}@{}", self.schedule.id, spelling(tick)))
    }

    async fn keep(
        self,
        ticks: Ticks,
        registries: Arc<Registries>,
        store: Weak<dyn Store>,
        engine: Weak<dyn Engine>,
    ) {
        let (clock, mut is_failing) = (registries.base().limits.clock.clone(), false);
        while let Some((live_store, live_engine)) = store.upgrade().zip(engine.upgrade()) {
            let (runtime, now) =
                (Runtime::new(Arc::clone(&registries), live_store, live_engine), clock.now());
            let caught_up =
                self.catch_up(&runtime.any_namespace(&self.schedule.namespace), &ticks, now).await;
            drop(runtime);
            if let (Err(error), false) = (&caught_up, is_failing) {
                tracing::warn!(
                    "the schedule `{}` cannot start its run, and tries again: {error}",
                    self.schedule.id
                );
            }
            is_failing = caught_up.is_err();
            let Some(next) = ticks.after(now) else { return };
            let next = if is_failing { next.min(now + PAUSE) } else { next };
            while engine.strong_count() > 0
                && tokio::time::timeout(PAUSE, clock.sleep_until(Some(next))).await.is_err()
            {
            }
        }
    }

    async fn catch_up(
        &self,
        runtime: &Runtime,
        ticks: &Ticks,
        now: SystemTime,
    ) -> Result<(), Error> {
        // A new line begins afresh, or it would make up for a tick from before it was deployed.
        let Schedule { id, cron, zone, .. } = &self.schedule;
        let key = runtime.key(format!("{id} {} {}", cron.trim(), zone.trim()));
        loop {
            let last = runtime.store.last_tick(&key).await?;
            let tick = match last.map(|last| ticks.latest(last, now)) {
                None => now,
                Some(None) => return Ok(()),
                Some(Some(tick)) => match runtime
                    .start_named(self.agent.name, self.request_at(tick))
                    .await
                {
                    Ok(_) => tick,
                    // Another build has started it, with its own request.
                    Err(Error::Request(why)) if why.kind() == RequestErrorKind::RunIdTaken => tick,
                    Err(error) => return Err(error),
                },
            };
            if runtime.store.swap_tick(&key, last, tick).await? {
                return Ok(());
            }
        }
    }
}
