//! The engine that drives runs inside the program, and keeps them in one SQLite file.

mod drive;
mod follow;
mod options;
mod presence;
mod watch;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use follow::IfStalled;
pub use options::Embedded;
use presence::Presence;
use tokio_util::sync::CancellationToken;

use super::{Engine, Rest, detach};
use crate::Error;
use crate::registry::Registry;
use crate::step::Events;
use crate::store::sqlite::Sqlite;
use crate::store::{NewRun, RunKey, RunRecord, Store};
use crate::sync::lock;

pub(crate) struct Driver {
    registry: Arc<Registry>,
    pub(crate) store: Arc<Sqlite>,
    presence: Presence,
    /// The root runs that this driver is working on.
    live: Mutex<HashMap<RunKey, Live>>,
}

#[derive(Clone, Default)]
struct Live {
    cancel: CancellationToken,
    done: CancellationToken,
}

/// Makes one task the only one of this driver that works on a run, until it is dropped.
struct Claim {
    driver: Arc<Driver>,
    run: RunKey,
    live: Live,
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.driver.live).remove(&self.run);
        self.live.done.cancel();
    }
}

impl Driver {
    pub(crate) async fn open(
        options: Embedded,
        registry: Arc<Registry>,
    ) -> Result<Arc<Self>, Error> {
        let store = Arc::new(Sqlite::open(&options.path, options.survive_power_cuts).await?);
        let presence = Presence::announce(&options.path, options.lease)?;
        let driver = Arc::new(Self { registry, store, presence, live: Mutex::default() });
        watch::spawn(&driver);
        Ok(driver)
    }

    /// The error is the token that tells when the task that has the run is done with it.
    fn claim(self: &Arc<Self>, run: &RunKey) -> Result<Claim, CancellationToken> {
        match lock(&self.live).entry(run.clone()) {
            Entry::Occupied(other) => Err(other.get().done.clone()),
            Entry::Vacant(free) => {
                let live = free.insert(Live::default()).clone();
                Ok(Claim { driver: Arc::clone(self), run: run.clone(), live })
            }
        }
    }

    fn cancel_here(&self, run: &RunKey) {
        if let Some(live) = lock(&self.live).get(run) {
            live.cancel.cancel();
        }
    }

    fn is_driven_elsewhere(&self, run: &RunRecord) -> bool {
        run.driver.as_ref().is_some_and(|driver| self.presence.is_another_alive(driver))
    }
}

#[async_trait::async_trait]
impl Engine for Driver {
    async fn start(
        self: Arc<Self>,
        mut run: NewRun,
        events: Events,
    ) -> Result<Option<Rest>, Error> {
        run.record.driver = Some(self.presence.id().to_owned());
        // In a task of its own, so that a caller who stops waiting cannot strand a stored run.
        detach(async move {
            let Ok(claim) = self.claim(&run.record.key) else {
                tokio::task::yield_now().await;
                return Ok(None);
            };
            let created = self.store.create_run(&run).await?;
            Ok(created.then(|| detach(follow::new_run(claim, run.record, events))))
        })
        .await
    }

    async fn resume(self: Arc<Self>, run: RunRecord, events: Events) -> Result<Rest, Error> {
        Ok(detach(follow::stored_run(self, run.key, IfStalled::Resume, events)))
    }

    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error> {
        let recorded = self.store.request_cancel(run).await;
        // The work should stop even if the disk is full.
        self.cancel_here(run);
        recorded?;
        // A run that has stalled has no driver to clean up after it.
        drop(detach(follow::stored_run(self, run.clone(), IfStalled::Leave, None)));
        Ok(())
    }

    async fn is_driven(&self, run: &RunKey) -> Result<bool, Error> {
        let is_here = lock(&self.live).contains_key(run);
        Ok(is_here || self.store.run(run).await?.is_some_and(|run| self.is_driven_elsewhere(&run)))
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    async fn shut_down(&self) {
        let any = || lock(&self.live).values().next().map(|live| live.done.clone());
        while let Some(done) = any() {
            done.cancelled().await;
        }
    }
}
