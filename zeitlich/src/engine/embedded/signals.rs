//! Passes what other processes want of this driver's runs, or have done to them, to the tasks that
//! drive them.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{ActiveRun, Driver, relay};
use crate::store::{RunKey, RunSignals};
use crate::types::StoreError;
use crate::util::sync::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Looking for take-overs reads every run that is at work, so not each poll does.
const TAKE_OVER_INTERVAL: Duration = Duration::from_secs(1);
/// How long a follower has to subscribe once the store takes writes again.
const TIME_TO_SUBSCRIBE: Duration = Duration::from_secs(5);

/// Whether a run's events are written down for other processes.
#[derive(Clone, Default)]
pub(super) enum Relay {
    #[default]
    Off,
    /// Nobody can subscribe while the store takes no writes, so somebody may be trying to.
    InCase {
        until: Instant,
        stop: CancellationToken,
    },
    On,
}

/// Asks the store about all active runs at once, until the driver is dropped.
pub(super) async fn pass_on(driver: Weak<Driver>, activated: Arc<Notify>) {
    let (mut looked_at, mut lapses) = (Instant::now(), 0);
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(driver) = driver.upgrade() else { return };
        if lock(&driver.active).is_empty() {
            drop(driver);
            activated.notified().await;
            continue;
        }
        // After an error the next round tries again. The runs meet it themselves, and report it.
        let lapses_now = driver.store.lapses();
        if (lapses_now > lapses || looked_at.elapsed() >= TAKE_OVER_INTERVAL)
            && look_for_take_overs(&driver).await.is_ok()
        {
            (looked_at, lapses) = (Instant::now(), lapses_now);
        }
        for signals in driver.store.signals().await.unwrap_or_default() {
            deliver(&driver, signals);
        }
        relay_in_case(&driver);
    }
}

/// A step that only waits, as for a command, would not learn of a take-over by itself.
async fn look_for_take_overs(driver: &Driver) -> Result<(), StoreError> {
    let is_own = |named: &Option<String>| named.as_deref() == Some(driver.store.driver_id());
    let unparked = driver.store.unparked().await?.into_iter();
    let own: HashSet<_> = unparked.filter(|(_, named)| is_own(named)).map(|(run, _)| run).collect();
    let mut doubtful: Vec<_> = lock(&driver.active)
        .iter()
        .filter(|(run, _)| !own.contains(run))
        .filter_map(|(run, active)| Some((run.clone(), Arc::clone(active.fence_watch.get()?))))
        .collect();
    // The simulation needs an order.
    doubtful.sort_by(|a, b| a.0.cmp(&b.0));
    for (_, fence_watch) in doubtful {
        fence_watch.check().await?;
    }
    Ok(())
}

fn deliver(driver: &Driver, signals: RunSignals) {
    let mut runs = lock(&driver.active);
    let Some(active) = runs.get_mut(&signals.run) else { return };
    if signals.cancel_requested {
        active.signals.cancel.cancel();
    }
    if signals.has_unread {
        active.signals.inbox.notify_one();
    }
    if signals.is_followed && matches!(std::mem::replace(&mut active.relay, Relay::On), Relay::Off)
    {
        start_relay(driver, &signals.run, active);
    }
}

fn relay_in_case(driver: &Driver) {
    let (store_fails, now) = (driver.store_waits.latest().is_some(), Instant::now());
    for (run, active) in lock(&driver.active).iter_mut() {
        match &mut active.relay {
            Relay::Off if store_fails => {
                let stop = start_relay(driver, run, active);
                active.relay = Relay::InCase { until: now + TIME_TO_SUBSCRIBE, stop };
            }
            Relay::InCase { until, .. } if store_fails => *until = now + TIME_TO_SUBSCRIBE,
            Relay::InCase { until, stop } if *until < now => {
                stop.cancel();
                active.relay = Relay::Off;
            }
            _ => {}
        }
    }
}

/// Gives what stops it.
fn start_relay(driver: &Driver, run: &RunKey, active: &ActiveRun) -> CancellationToken {
    let stop = active.give_up.child_token();
    let relay = relay::send(Arc::clone(&driver.store) as _, run.clone(), &active.subscribers);
    driver.followers.spawn(stop.clone().run_until_cancelled_owned(relay));
    stop
}
