//! Drives a root that this driver has, and gives it up if that fails.

use std::sync::Arc;

use super::drive::{Tree, drive};
use super::interceptor::Halt;
use super::{Driver, RunGuard};
use crate::engine::Machine;
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::session::Input;
use crate::store::{Fence, FenceWatch, RunRecord, StoreRetry};

/// Drives a run that names this driver. None if it is left to another.
///
/// With a machine, the runs of the tree that have no home get theirs there.
pub(super) async fn work(
    guard: RunGuard,
    (registry, machine): (Arc<Registry>, Option<Machine>),
    run: Box<RunRecord>,
    inputs: Vec<Input>,
) -> Result<Option<Box<RunRecord>>, Error> {
    let RunGuard { driver, active, .. } = &guard;
    let store_retry =
        StoreRetry { waits: Arc::clone(&driver.store_waits), give_up: active.give_up.clone() };
    let fence_watch = active.fence_watch.get_or_init(|| {
        let (store, owner) = (Arc::clone(&driver.store), Arc::clone(&driver.store));
        Arc::new(FenceWatch::new(store, store_retry.clone(), run.fence(), move || owner.lapses()))
    });
    let tree = Arc::new(Tree {
        store: Arc::clone(&driver.store) as _,
        store_retry,
        fence_watch: Arc::clone(fence_watch),
        interceptor: driver.settings.interceptor.clone(),
        machine,
        fence: run.fence(),
        subscribers: active.subscribers.clone(),
        draining: driver.draining.clone(),
        registry,
    });
    match drive(Arc::clone(&tree), run, inputs, active.signals.clone()).await {
        Ok(run) => Ok(Some(run)),
        Err(Halt::FenceMoved) => {
            tracing::warn!("this process has lost the run `{}` to another", tree.fence.run.id);
            fence_watch.moved.cancel();
            Ok(None)
        }
        Err(Halt::Drained) => {
            release(driver, tree.fence.clone()).await;
            Ok(None)
        }
        Err(Halt::Error(error)) => {
            release(driver, tree.fence.clone()).await;
            Err(error)
        }
    }
}

/// Until this works, other processes take this one for the run's driver.
async fn release(driver: &Driver, fence: Fence) {
    if driver.store.release(&fence).await.is_err() {
        release_later(driver, fence);
    }
}

pub(super) fn release_later(driver: &Driver, fence: Fence) {
    let store = Arc::downgrade(&driver.store);
    tokio::spawn(async move {
        let release = || async {
            match store.upgrade() {
                Some(store) => store.release(&fence).await,
                None => Ok(()),
            }
        };
        StoreRetry::default().run(release, |_, _| {}).await
    });
}
