//! Waking those who wait for a run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::{Result, RunKey};
use crate::util::sync::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// However many runs are watched, polls take no more than about a fifth of the store's time.
const PAUSE_PER_POLL_TIME: u32 = 4;

/// A run whose stamp has not changed for this long is quiet.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// Each poll asks about this many quiet runs, or about a share of them if that is more.
const QUIET_PER_POLL: usize = 64;
const POLLS_FOR_ALL_QUIET: usize = 20;

pub(crate) trait Changes: Send + Sync {
    /// Tells of a root's commits, inbox, cancel, journal and events, and of a change in its driver's
    /// state, in whichever process. Call this first and then read, so that no change is missed.
    fn watch(self: Arc<Self>, root: &RunKey) -> Watch;
}

/// One waiter's end of [`Changes::watch`].
#[derive(Debug)]
pub(crate) struct Watch(pub(crate) watch::Receiver<Option<u64>>);

impl Watch {
    /// Waits until the run may have changed since the last call.
    pub(crate) async fn changed(&mut self) {
        // The task that polled went with its async runtime.
        if self.0.changed().await.is_err() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// A store that cannot tell of changes by itself. It gets [`Changes`] from one task that asks it
/// about all watched runs at once.
#[async_trait::async_trait]
pub(crate) trait Stamps: Send + Sync + 'static {
    fn poller(&self) -> &Poller;

    /// For each of the sorted `roots`, a number that changes with all that a watch tells of.
    async fn stamps(&self, roots: &[RunKey]) -> Result<Vec<u64>>;
}

/// The watched runs with their last stamps. None while no task polls.
#[derive(Clone, Default)]
pub(crate) struct Poller(Arc<Mutex<Option<Watched>>>);

type Watched = BTreeMap<RunKey, WatchedRun>;

struct WatchedRun {
    stamp: watch::Sender<Option<u64>>,
    changed_at: Instant,
}

impl<S: Stamps> Changes for S {
    fn watch(self: Arc<Self>, root: &RunKey) -> Watch {
        let mut watched = lock(&self.poller().0);
        let is_polled = watched.is_some();
        let new = || WatchedRun { stamp: watch::Sender::default(), changed_at: Instant::now() };
        let receiver = watched
            .get_or_insert_default()
            .entry(root.clone())
            .or_insert_with(new)
            .stamp
            .subscribe();
        drop(watched);
        if !is_polled {
            let task =
                PollTask { poller: self.poller().clone(), has_ended: false, last_quiet: None };
            tokio::spawn(task.run(Arc::downgrade(&self)));
        }
        Watch(receiver)
    }
}

struct PollTask {
    poller: Poller,
    has_ended: bool,
    /// The quiet run after which the next poll goes on.
    last_quiet: Option<RunKey>,
}

impl PollTask {
    async fn run(mut self, store: Weak<impl Stamps>) {
        let mut pause = POLL_INTERVAL;
        loop {
            tokio::time::sleep(pause).await;
            let (Some(roots), Some(store)) = (self.roots(), store.upgrade()) else { return };
            let began = Instant::now();
            // After an error everybody is woken, and meets it in a read of their own.
            let stamps = store.stamps(&roots).await.unwrap_or_default();
            if !stamps.is_empty() {
                pause = POLL_INTERVAL
                    .max(began.elapsed() * PAUSE_PER_POLL_TIME)
                    .min(Duration::from_secs(1));
            }
            let mut watched = lock(&self.poller.0);
            for (at, root) in roots.iter().enumerate() {
                let stamp = stamps.get(at).copied();
                if let Some(run) = watched.as_mut().and_then(|watched| watched.get_mut(root))
                    && (stamp.is_none() || *run.stamp.borrow() != stamp)
                {
                    run.stamp.send_replace(stamp);
                    run.changed_at = Instant::now();
                }
            }
        }
    }

    /// The runs to ask about next. Once nobody waits for any, the task ends, and the next watch starts one.
    fn roots(&mut self) -> Option<Vec<RunKey>> {
        let mut slot = lock(&self.poller.0);
        let watched = slot.as_mut()?;
        watched.retain(|_, run| !run.stamp.is_closed());
        if watched.is_empty() {
            *slot = None;
            self.has_ended = true;
            return None;
        }
        let (now, mut roots) = (Instant::now(), Vec::new());
        let mut room = QUIET_PER_POLL.max(watched.len() / POLLS_FOR_ALL_QUIET);
        let mut last_quiet = self.last_quiet.as_ref();
        let start = last_quiet.map_or(0, |last| watched.range(..=last).count());
        for (root, run) in watched.iter().skip(start).chain(watched.iter().take(start)) {
            if now - run.changed_at < QUIET_AFTER {
                roots.push(root.clone());
            } else if room > 0 {
                roots.push(root.clone());
                (room, last_quiet) = (room - 1, Some(root));
            }
        }
        self.last_quiet = last_quiet.cloned();
        roots.sort();
        Some(roots)
    }
}

impl Drop for PollTask {
    fn drop(&mut self) {
        if !self.has_ended {
            *lock(&self.poller.0) = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[derive(Default)]
    struct Counted {
        poller: Poller,
        stamp: AtomicU64,
        asked: AtomicUsize,
    }

    #[async_trait::async_trait]
    impl Stamps for Counted {
        fn poller(&self) -> &Poller {
            &self.poller
        }

        async fn stamps(&self, roots: &[RunKey]) -> Result<Vec<u64>> {
            self.asked.fetch_add(roots.len(), Relaxed);
            Ok(vec![self.stamp.load(Relaxed); roots.len()])
        }
    }

    #[tokio::test(start_paused = true)]
    async fn each_of_many_quiet_runs_is_asked_about_once_a_second() {
        let store = Arc::new(Counted::default());
        let watch =
            |n: u32| Arc::clone(&store).watch(&RunKey::new(&"".into(), n.to_string().into()));
        let mut watches = Vec::from_iter((0..2000).map(watch));
        tokio::time::sleep(2 * QUIET_AFTER).await;
        store.asked.store(0, Relaxed);
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(store.asked.load(Relaxed), 2000);

        watches.iter_mut().for_each(|it| it.0.mark_unchanged());
        store.stamp.store(1, Relaxed);
        tokio::time::sleep(Duration::from_millis(1100)).await;
        assert!(watches.iter().all(|it| it.0.has_changed().unwrap()));
    }
}
