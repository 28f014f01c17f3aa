//! What a driver looks out for: cancels from other processes, and stalled runs past their deadline.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::{Driver, follow};
use crate::sync::lock;

pub(super) const POLL: Duration = Duration::from_millis(100);
const SWEEP: Duration = Duration::from_secs(60);

pub(super) fn spawn(driver: &Arc<Driver>) {
    let sweep = driver.registry.limits.stall_deadline.clamp(POLL, SWEEP);
    tokio::spawn(every(POLL, Arc::downgrade(driver), pass_on_cancels));
    tokio::spawn(every(sweep, Arc::downgrade(driver), end_overdue_runs));
}

/// Both jobs ignore the store's errors: the next round tries again, and runs report their own.
async fn every<F: Future>(pause: Duration, driver: Weak<Driver>, job: fn(Arc<Driver>) -> F) {
    loop {
        tokio::time::sleep(pause).await;
        let Some(driver) = driver.upgrade() else { return };
        job(driver).await;
    }
}

async fn pass_on_cancels(driver: Arc<Driver>) {
    if lock(&driver.live).is_empty() {
        return;
    }
    for run in driver.store.cancel_requests(driver.presence.id()).await.unwrap_or_default() {
        driver.cancel_here(&run);
    }
}

async fn end_overdue_runs(driver: Arc<Driver>) {
    for run in driver.store.overdue(SystemTime::now()).await.unwrap_or_default() {
        drop(driver.follow(follow::stored_run(
            Arc::clone(&driver),
            run,
            follow::IfStalled::Expire,
            None,
        )));
    }
}
