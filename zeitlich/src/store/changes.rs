//! Waking those who wait for a run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::{Result, RunKey};
use crate::util::sync::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// However many runs are watched, polls take no more than about a fifth of the store's time.
const PAUSE_PER_POLL_TIME: u32 = 4;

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

type Watched = HashMap<RunKey, watch::Sender<Option<u64>>>;

impl<S: Stamps> Changes for S {
    fn watch(self: Arc<Self>, root: &RunKey) -> Watch {
        let mut watched = lock(&self.poller().0);
        let is_polled = watched.is_some();
        let receiver = watched.get_or_insert_default().entry(root.clone()).or_default().subscribe();
        drop(watched);
        if !is_polled {
            let task = PollTask { poller: self.poller().clone(), has_ended: false };
            tokio::spawn(task.run(Arc::downgrade(&self)));
        }
        Watch(receiver)
    }
}

struct PollTask {
    poller: Poller,
    has_ended: bool,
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
            let watched = lock(&self.poller.0);
            for (at, root) in roots.iter().enumerate() {
                let stamp = stamps.get(at).copied();
                if let Some(sender) = watched.as_ref().and_then(|watched| watched.get(root))
                    && (stamp.is_none() || *sender.borrow() != stamp)
                {
                    sender.send_replace(stamp);
                }
            }
        }
    }

    /// The runs that somebody still waits for. With none the task ends, and the next watch starts one.
    fn roots(&mut self) -> Option<Vec<RunKey>> {
        let mut slot = lock(&self.poller.0);
        let watched = slot.as_mut()?;
        watched.retain(|_, sender| !sender.is_closed());
        if watched.is_empty() {
            *slot = None;
            self.has_ended = true;
            return None;
        }
        let mut roots: Vec<_> = watched.keys().cloned().collect();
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
