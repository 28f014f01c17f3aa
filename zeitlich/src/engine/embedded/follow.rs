//! Sees a root run through to its rest: here if nobody else drives it, and otherwise by waiting.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::drive::{Halt, drive};
use super::relay::Receiver;
use super::watch::POLL;
use super::{Claim, Driver, Live};
use crate::engine::deny_overdue;
use crate::error::Error;
use crate::execution::step::Events;
use crate::session::Input;
use crate::store::{Fence, RunKey, RunRecord, Store};
use crate::types::Exit;
use crate::util::sync::lock;

/// What to do with a run that stands still.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum IfStalled {
    Leave,
    Resume,
    /// End it or deny its items, if it is past its deadline.
    Expire,
    /// Leave it, and leave an interrupted one too.
    Watch,
}

pub(super) async fn new_run(
    claim: Claim,
    run: Box<RunRecord>,
    events: Events,
) -> Result<RunRecord, Error> {
    let (driver, key) = (Arc::clone(&claim.driver), run.key.clone());
    match work(claim, run).await? {
        Some(run) if run.session.has_ended() => Ok(*run),
        _ => Box::pin(stored_run(driver, key, IfStalled::Leave, events)).await,
    }
}

pub(super) async fn stored_run(
    driver: Arc<Driver>,
    key: RunKey,
    mut if_stalled: IfStalled,
    events: Events,
) -> Result<RunRecord, Error> {
    let (store, mut relay) = (driver.store.as_ref(), None::<Receiver>);
    loop {
        let run = store.run(&key).await?.ok_or_else(|| Error::UnknownRun(key.id.clone()))?;
        let overdue = run.deadline.is_some_and(|deadline| deadline < SystemTime::now());
        let waits = run.stop_reason() == Some(Exit::WaitingForInput);
        let expires = overdue
            && (if_stalled == IfStalled::Expire || (if_stalled == IfStalled::Resume && waits));
        let resumes =
            if_stalled == IfStalled::Resume && matches!(run.stop_reason(), Some(Exit::Stalled(_)));
        if !(must_go_on(&run) || expires || resumes) {
            if let Some(relay) = relay {
                relay.finish(store, &key).await;
            }
            return Ok(run);
        }
        // Whoever drives it next has tried again, so one stall is woken once.
        let watches = if_stalled == IfStalled::Watch;
        if_stalled = if watches { if_stalled } else { IfStalled::Leave };
        if driver.is_driven_elsewhere(&run) || (watches && !lock(&driver.live).contains_key(&key)) {
            match (&mut relay, &events) {
                (Some(relay), _) => relay.pass_on(store, &key).await,
                (None, Some(to)) => relay = Some(Receiver::new(store, &key, to.clone()).await?),
                (None, None) => {}
            }
            tokio::time::sleep(POLL).await;
            continue;
        }
        relay = None;
        let claim = match driver.claim(&key, &events) {
            Ok(_) if watches => continue,
            Ok(claim) => claim,
            Err(done) => {
                done.cancelled().await;
                continue;
            }
        };
        driver.registry.check_run(&run.session)?;
        if expires {
            deny_overdue(store, &key, &run.session).await?;
        }
        let Some(mut run) = store.take_over(&run.lease(), driver.presence.id()).await? else {
            continue;
        };
        if expires {
            run.session.handle(Input::Expired);
        }
        work(claim, Box::new(run)).await?;
    }
}

/// One that stands still does not, unless a cancel or a letter arrived for it.
fn must_go_on(run: &RunRecord) -> bool {
    !run.session.has_ended()
        && (run.deadline.is_none() || run.cancel_requested || run.stop_reason().is_none())
}

/// Drives a run whose lease this driver holds. None if that passed to another.
async fn work(claim: Claim, run: Box<RunRecord>) -> Result<Option<Box<RunRecord>>, Error> {
    let (driver, lease) = (Arc::clone(&claim.driver), run.lease());
    if run.cancel_requested {
        claim.live.cancel.cancel();
    }
    let Live { cancel, enqueue, subscribers, .. } = claim.live.clone();
    match drive(Arc::clone(&driver), lease.clone(), run, cancel, enqueue, subscribers).await {
        Ok(run) => Ok(Some(run)),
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
async fn release_later(driver: std::sync::Weak<Driver>, lease: Fence) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Some(driver) = driver.upgrade() else { return };
        if driver.store.release(&lease).await.is_ok() {
            return;
        }
    }
}
