//! Passes what other processes want of this driver's runs to the tasks that drive them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Notify;

use super::{Driver, relay};
use crate::store::RunSignals;
use crate::util::sync::lock;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Asks the store about all active runs at once, until the driver is dropped.
pub(super) async fn pass_on(driver: Weak<Driver>, activated: Arc<Notify>) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let Some(driver) = driver.upgrade() else { return };
        if lock(&driver.active).is_empty() {
            drop(driver);
            activated.notified().await;
            continue;
        }
        // After an error the next round tries again. The runs meet it themselves, and report it.
        for signals in driver.store.signals().await.unwrap_or_default() {
            deliver(&driver, signals);
        }
    }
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
    if signals.is_followed && !active.is_relayed {
        active.is_relayed = true;
        let store = Arc::clone(&driver.store);
        driver.followers.spawn(relay::send(store, signals.run, &active.subscribers));
    }
}
