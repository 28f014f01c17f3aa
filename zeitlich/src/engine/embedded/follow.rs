//! Sees a root run through to its rest: here if nobody else drives it, and otherwise by waiting.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::drive::{Halt, drive};
use super::watch::POLL;
use super::{Claim, Driver};
use crate::Error;
use crate::session::Event;
use crate::step::Events;
use crate::store::{Lease, RunKey, RunRecord, Store};

/// What to do with a run that is found stalled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum IfStalled {
    Leave,
    Resume,
    /// End it, if it is past its deadline.
    Expire,
}

pub(super) async fn new_run(
    claim: Claim,
    run: RunRecord,
    events: Events,
) -> Result<RunRecord, Error> {
    let (driver, key) = (Arc::clone(&claim.driver), run.key.clone());
    match work(claim, run, events.clone()).await? {
        Some(run) if !must_go_on(&run) => Ok(run),
        _ => stored_run(driver, key, IfStalled::Leave, events).await,
    }
}

pub(super) async fn stored_run(
    driver: Arc<Driver>,
    key: RunKey,
    mut if_stalled: IfStalled,
    events: Events,
) -> Result<RunRecord, Error> {
    loop {
        let run = driver.store.run(&key).await?.ok_or_else(|| Error::UnknownRun(key.id.clone()))?;
        let overdue = run.deadline.is_some_and(|deadline| deadline < SystemTime::now());
        let expires = if_stalled == IfStalled::Expire && overdue;
        let wakes = if_stalled == IfStalled::Resume || expires;
        if !(must_go_on(&run) || (wakes && run.deadline.is_some())) {
            return Ok(run);
        }
        // Whoever drives it next has tried again, so one stall is woken once.
        if_stalled = IfStalled::Leave;
        if driver.is_driven_elsewhere(&run) {
            tokio::time::sleep(POLL).await;
            continue;
        }
        driver.registry.check_run(&run.session)?;
        let claim = match driver.claim(&key) {
            Ok(claim) => claim,
            Err(done) => {
                done.cancelled().await;
                continue;
            }
        };
        let Some(mut run) = driver.store.take_over(&run.lease(), driver.presence.id()).await?
        else {
            continue;
        };
        if expires {
            run.session.handle(Event::Expired);
        }
        work(claim, run, events.clone()).await?;
    }
}

/// A stalled run does not, unless a cancel arrived for it.
fn must_go_on(run: &RunRecord) -> bool {
    !run.session.has_ended() && (run.deadline.is_none() || run.cancel_requested)
}

/// Drives a run whose lease this driver holds. None if that passed to another.
async fn work(claim: Claim, run: RunRecord, events: Events) -> Result<Option<RunRecord>, Error> {
    let (driver, lease) = (Arc::clone(&claim.driver), run.lease());
    if run.cancel_requested {
        claim.live.cancel.cancel();
    }
    match drive(Arc::clone(&driver), lease.clone(), run, claim.live.cancel.clone(), events).await {
        Ok(mut run) => {
            run.cancel_requested = claim.live.cancel.is_cancelled();
            Ok(Some(run))
        }
        Err(Halt::LeaseLost) => Ok(None),
        Err(Halt::Error(error)) => {
            if driver.store.release(&lease).await.is_err() {
                tokio::spawn(release_later(Arc::downgrade(&driver), lease));
            }
            Err(error)
        }
    }
}

/// Until the store works again, other processes take this one for the run's driver.
async fn release_later(driver: std::sync::Weak<Driver>, lease: Lease) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Some(driver) = driver.upgrade() else { return };
        if driver.store.release(&lease).await.is_ok() {
            return;
        }
    }
}
