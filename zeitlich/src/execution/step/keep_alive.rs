//! Keeps sandboxes from expiring while a run works.
//!
//! Each step renews what is due, so that this needs nothing of an engine between steps.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::execution::registry::Registry;
use crate::sandbox::AnyManager;
use crate::session::SandboxRef;
use crate::store::FenceWatch;
use crate::types::SandboxId;
use crate::util::sync::lock;

/// A step does not end before its renewal has, so this is the most that one can hold it up.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(10);
const AFTER_A_FAILURE: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Renewals {
    /// When each sandbox is next due, by its provider's id and its own. None is never.
    due: Mutex<BTreeMap<(String, SandboxId), Option<Instant>>>,
    fence_watch: Option<Arc<FenceWatch>>,
}

impl Renewals {
    pub(super) fn under(fence_watch: Arc<FenceWatch>) -> Self {
        Self { fence_watch: Some(fence_watch), ..Self::default() }
    }

    /// Does `work`, and meanwhile renews `sandboxes` whenever a third of their time has passed.
    pub(super) async fn during<T>(
        self: &Arc<Self>,
        registry: &Registry,
        sandboxes: Vec<SandboxRef>,
        work: impl Future<Output = T>,
    ) -> T {
        // Tasks of their own, so that a tool that blocks its thread does not stop them.
        let (mut renewers, done) = (JoinSet::new(), CancellationToken::new());
        for SandboxRef { provider, id } in sandboxes {
            let Ok(found) = registry.provider(&provider) else { continue };
            let key = (provider.id, id);
            if lock(&self.due).get(&key) != Some(&None) {
                let (renewals, manager) = (Arc::clone(self), Arc::clone(&found.manager));
                let renewer = AssertUnwindSafe(renewals.keep(manager, key, done.clone()));
                let mut renewer = Box::pin(renewer.catch_unwind());
                // A provider whose sandboxes never expire says so at once, and needs no task.
                if renewer.as_mut().now_or_never().is_none() {
                    renewers.spawn(renewer);
                }
            }
        }
        let result = work.await;
        // A renewal that is dropped may never be made, and one that goes on may undo a pause.
        done.cancel();
        while renewers.join_next().await.is_some() {}
        result
    }

    async fn keep(
        self: Arc<Self>,
        manager: Arc<dyn AnyManager>,
        key: (String, SandboxId),
        done: CancellationToken,
    ) {
        loop {
            let now = Instant::now();
            let mut due = {
                let mut all = lock(&self.due);
                let due = all.entry(key.clone()).or_insert(Some(now));
                // The steps beside this one leave it to this one.
                let reserved = due.map(|due| if due <= now { now + RENEWAL_TIMEOUT } else { due });
                std::mem::replace(due, reserved)
            };
            if due.is_some_and(|due| due <= now) {
                let renewal = pin!(renew(manager.as_ref(), &key.1));
                due = match &self.fence_watch {
                    Some(watch) => watch.during(renewal).await.ok().flatten().flatten(),
                    None => renewal.await,
                };
                lock(&self.due).insert(key.clone(), due);
            }
            let Some(due) = due else { return };
            // Another step's reservation ends sooner than it says.
            let look_again = due.min(Instant::now() + AFTER_A_FAILURE);
            if done.run_until_cancelled(sleep_until(look_again)).await.is_none() {
                return;
            }
        }
    }
}

/// Gives the time of the next renewal.
async fn renew(manager: &dyn AnyManager, id: &SandboxId) -> Option<Instant> {
    let began = Instant::now();
    let cause = match timeout(RENEWAL_TIMEOUT, manager.keep_alive(id)).await {
        Ok(Ok(life)) => return life.map(|life| began + (life / 3).min(LONGEST_INTERVAL)),
        Ok(Err(error)) if error.is_gone() => return None,
        Ok(Err(error)) => error.to_string(),
        Err(late) => late.to_string(),
    };
    tracing::warn!(sandbox = %id, cause, "cannot keep a sandbox alive");
    Some(Instant::now() + AFTER_A_FAILURE)
}
