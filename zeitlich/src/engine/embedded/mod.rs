//! The engine that drives runs inside the program, and keeps them in one SQLite file.

mod drive;
mod follow;
pub(crate) mod interceptor;
mod options;
mod presence;
mod relay;
mod watch;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use follow::IfStalled;
pub use options::Embedded;
use presence::Presence;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Engine, Intent, RunFuture, attached, detach};
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::execution::step::{Events, Subscribers};
use crate::store::sqlite::Sqlite;
use crate::store::{NewRun, RunKey, RunRecord, Store};
use crate::util::sync::lock;

pub(crate) struct Driver {
    registry: Arc<Registry>,
    pub(crate) store: Arc<Sqlite>,
    presence: Presence,
    /// The root runs that this driver is working on.
    live: Mutex<HashMap<RunKey, Live>>,
    /// Counts the tasks that drive a run or may yet do so.
    followers: TaskTracker,
    interceptor: Option<Arc<dyn interceptor::StepInterceptor>>,
}

#[derive(Clone, Default)]
struct Live {
    cancel: CancellationToken,
    /// Tells of a letter.
    enqueue: Arc<Notify>,
    subscribers: Subscribers,
    /// Whether its events are written down for other processes.
    is_relayed: bool,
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
        // A closed tracker still takes tasks, and can be waited for.
        let followers = TaskTracker::new();
        followers.close();
        let (live, interceptor) = (Mutex::default(), options.interceptor);
        let driver = Arc::new(Self { registry, store, presence, live, followers, interceptor });
        watch::spawn(&driver, options.keeps_deadlines);
        Ok(driver)
    }

    /// If another task has the run, `events` joins that one's subscribers, and the error is the token
    /// that tells when it is done.
    fn claim(self: &Arc<Self>, run: &RunKey, events: &Events) -> Result<Claim, CancellationToken> {
        let mut live = lock(&self.live);
        let claim = match live.entry(run.clone()) {
            Entry::Occupied(other) => Err(other.get().done.clone()),
            Entry::Vacant(free) => {
                let live = free.insert(Live::default()).clone();
                Ok(Claim { driver: Arc::clone(self), run: run.clone(), live })
            }
        };
        live.get(run).inspect(|live| live.subscribers.join(events.clone()));
        claim
    }

    fn follow(
        &self,
        run: impl Future<Output = Result<RunRecord, Error>> + Send + 'static,
    ) -> RunFuture {
        detach(self.followers.track_future(run))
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
    ) -> Result<Option<RunFuture>, Error> {
        run.record.driver = Some(self.presence.id().to_owned());
        // In a task of its own, so that a caller who stops waiting cannot strand a stored run.
        detach(async move {
            let Ok(claim) = self.claim(&run.record.key, &None) else {
                tokio::task::yield_now().await;
                return Ok(None);
            };
            claim.live.subscribers.join(events.clone());
            let created = self.store.create_run(&run).await?;
            Ok(created.then(|| self.follow(follow::new_run(claim, Box::new(run.record), events))))
        })
        .await
    }

    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<RunFuture, Error> {
        if run.inbox_len > run.session.inbox_read() {
            lock(&self.live).get(&run.key).inspect(|live| live.enqueue.notify_one());
        }
        let if_stalled = match intent {
            Intent::Resume => IfStalled::Resume,
            #[cfg(feature = "server")]
            Intent::Tend => IfStalled::Expire,
            Intent::Watch => IfStalled::Watch,
        };
        let rest = follow::stored_run(Arc::clone(&self), run.key, if_stalled, events);
        Ok(if intent == Intent::Watch { attached(rest) } else { self.follow(rest) })
    }

    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error> {
        let recorded = self.store.request_cancel(run).await;
        // The work should stop even if the disk is full.
        self.cancel_here(run);
        recorded?;
        // A run that has stalled has no driver to clean up after it.
        drop(self.follow(follow::stored_run(
            Arc::clone(&self),
            run.clone(),
            IfStalled::Leave,
            None,
        )));
        Ok(())
    }

    async fn is_driven(&self, run: &RunKey) -> Result<bool, Error> {
        let is_here = lock(&self.live).contains_key(run);
        Ok(is_here || self.store.run(run).await?.is_some_and(|run| self.is_driven_elsewhere(&run)))
    }

    #[cfg(feature = "server")]
    async fn neglected(&self) -> Result<Vec<RunKey>, Error> {
        let mut due = self.store.due(std::time::SystemTime::now()).await?;
        due.retain(|(run, _)| !lock(&self.live).contains_key(run));
        let mut is_alive = HashMap::new();
        due.retain(|(_, driver)| {
            let look = |driver: &String| self.presence.is_another_alive(driver);
            driver.clone().is_none_or(|driver| !*is_alive.entry(driver).or_insert_with_key(look))
        });
        Ok(due.into_iter().map(|(run, _)| run).collect())
    }

    fn is_exclusive(&self) -> bool {
        true
    }

    async fn shut_down(&self) {
        self.followers.wait().await;
    }
}
