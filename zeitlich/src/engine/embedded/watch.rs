//! What a driver looks out for: what other processes want of its runs, and deadlines.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::{Driver, follow, relay};
use crate::util::sync::lock;

pub(super) const POLL: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_secs(1);

pub(super) fn spawn(driver: &Arc<Driver>, keeps_deadlines: bool) {
    tokio::spawn(every(POLL, Arc::downgrade(driver), attend));
    if keeps_deadlines {
        tokio::spawn(every(SWEEP, Arc::downgrade(driver), wake_overdue_runs));
    }
}

/// Both jobs ignore the store's errors: the next round tries again, and runs report their own.
async fn every<F: Future>(pause: Duration, driver: Weak<Driver>, job: fn(Arc<Driver>) -> F) {
    loop {
        tokio::time::sleep(pause).await;
        let Some(driver) = driver.upgrade() else { return };
        job(driver).await;
    }
}

async fn attend(driver: Arc<Driver>) {
    if lock(&driver.live).is_empty() {
        return;
    }
    for wish in driver.store.attention(driver.presence.id()).await.unwrap_or_default() {
        let mut runs = lock(&driver.live);
        let Some(live) = runs.get_mut(&wish.run) else { continue };
        if wish.cancel {
            live.cancel.cancel();
        }
        if wish.unread {
            live.enqueue.notify_one();
        }
        if wish.watched && !std::mem::replace(&mut live.is_relayed, true) {
            driver.followers.spawn(relay::send(
                Arc::clone(&driver.store),
                wish.run,
                &live.subscribers,
            ));
        }
    }
}

async fn wake_overdue_runs(driver: Arc<Driver>) {
    for run in driver.store.overdue(SystemTime::now()).await.unwrap_or_default() {
        drop(driver.follow(follow::stored_run(
            Arc::clone(&driver),
            run,
            follow::IfStalled::Expire,
            None,
        )));
    }
}
