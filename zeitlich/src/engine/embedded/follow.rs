//! Sees a root through until it stops: here if nobody else drives it, and otherwise by waiting.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::drive::{Tree, drive};
use super::interceptor::Halt;
use super::relay::Receiver;
use super::{Driver, RunGuard};
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::execution::step::{Events, Subscribers};
use crate::session::Input;
use crate::store::{
    DriverState, Fence, FenceWatch, Inherited, Intent, Need, RunKey, RunRecord, StoreRetry, Watch,
};
use crate::types::{EventKind, Exit, RunContext, StoreError};

/// About how often a driver tries a store that fails.
const STORE_RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn new_run(
    guard: RunGuard,
    registry: Arc<Registry>,
    run: Box<RunRecord>,
    events: Events,
) -> Result<RunRecord, Error> {
    let (driver, key) = (Arc::clone(&guard.driver), run.key.clone());
    match work(guard, registry, run, Vec::new()).await? {
        Some(run) if run.session.has_ended() => Ok(*run),
        _ => Box::pin(stored_run(driver, key, Intent::Recover, events)).await,
    }
}

pub(super) async fn stored_run(
    driver: Arc<Driver>,
    key: RunKey,
    intent: Intent,
    events: Events,
) -> Result<RunRecord, Error> {
    let mut follower = Follower {
        driver,
        key,
        intent,
        may_lose_to_timer: false,
        events,
        context: None,
        watch: None,
        relay: None,
        other_driver: DriverState::Gone,
    };
    loop {
        let run = follower.read().await?;
        let need = run.need(follower.driver.registries.base().limits.clock.now());
        if !need.goes_on(follower.intent) {
            if let (Some(relay), Some(watch)) = (follower.relay, &mut follower.watch) {
                relay.finish(watch).await;
            }
            return Ok(run);
        }
        follower.advance(run, need).await?;
    }
}

struct Follower {
    driver: Arc<Driver>,
    key: RunKey,
    intent: Intent,
    /// Whether it has seen the run stalled with a deadline due.
    may_lose_to_timer: bool,
    events: Events,
    /// The run's, once it has been read.
    context: Option<RunContext>,
    /// Set once the run has had to be waited for.
    watch: Option<Watch>,
    relay: Option<Receiver>,
    /// As it was last seen.
    other_driver: DriverState,
}

impl Follower {
    async fn read(&mut self) -> Result<RunRecord, Error> {
        let run =
            self.retry(&CancellationToken::new(), || self.driver.store.run(&self.key)).await?;
        let run = run.ok_or_else(|| Error::UnknownRun(self.key.id.clone()))?;
        self.context.get_or_insert_with(|| run.input.context.clone());
        Ok(run)
    }

    /// Drives the run, or waits for whoever does. Afterwards it has to be read again.
    async fn advance(&mut self, run: RunRecord, need: Need) -> Result<(), Error> {
        let intent = self.intent;
        // Whoever drives it next tries again, so one stall is resumed once. But one who came for a
        // deadline does not.
        self.may_lose_to_timer |= matches!(need, Need::Timer(Exit::Stalled(_)));
        if intent == Intent::Resume && !self.may_lose_to_timer {
            self.intent = Intent::Recover;
        }
        let other = || self.driver.other_driver(run.driver.as_deref());
        let state = self.retry(&CancellationToken::new(), other).await?;
        let before = std::mem::replace(&mut self.other_driver, state.clone());
        // That driver cannot write its own events down now.
        if let DriverState::WaitingForStore(error) = &state
            && state != before
        {
            self.tell_of_wait(error, STORE_RETRY_INTERVAL);
        }
        if state != DriverState::Gone {
            self.wait_for_change().await;
            return Ok(());
        }
        if intent == Intent::Watch || self.driver.draining.is_cancelled() {
            match self.driver.active_run(&self.key) {
                None => self.wait_for_change().await,
                Some(active) => {
                    self.relay = None;
                    active.subscribers.join(self.events.clone());
                    let done = active.done.clone();
                    drop(active);
                    done.cancelled().await;
                }
            }
            return Ok(());
        }
        self.relay = None;
        match self.driver.guard(&self.key, &self.events) {
            Ok(guard) => {
                // A deadline alone does not try the root's stalled steps again.
                let retries = intent == Intent::Resume || need == Need::Driver;
                self.take_over(guard, run, retries.then_some(Input::Retry)).await
            }
            Err(done) => {
                done.cancelled().await;
                Ok(())
            }
        }
    }

    async fn take_over(
        &mut self,
        guard: RunGuard,
        run: RunRecord,
        retry: Option<Input>,
    ) -> Result<(), Error> {
        let registry = self.driver.registries.for_run(&run);
        // After a cancel the run is read again, and gets a registry that only cleans up.
        let Some(registry) = guard.active.signals.cancel.run_until_cancelled(registry).await else {
            return Ok(());
        };
        let registry = registry?;
        registry.check_run(&run.session)?;
        let expires = retry.is_none() && run.session.is_stall_overdue(registry.limits.clock.now());
        // Without its model this process would only stall the run, which another can work on.
        if !(expires || run.only_cleans_up()) {
            registry.check_models(run.session.agent())?;
        }
        let inherited = || self.driver.store.inherited(&run.input.nonce);
        if let Some(inherited) = self.retry(&guard.active.give_up, inherited).await? {
            check_shares_no_sandbox(&registry, &run, &inherited)?;
        }
        let fence = run.fence();
        let take_over = || self.driver.store.take_over(&fence);
        if let Some(run) = self.retry(&guard.active.give_up, take_over).await? {
            self.intent = Intent::Recover;
            let inputs = [Input::Interrupted].into_iter().chain(retry).collect();
            work(guard, registry, Box::new(run), inputs).await?;
        }
        Ok(())
    }

    async fn wait_for_change(&mut self) {
        match (&mut self.relay, &self.events) {
            (Some(relay), _) => relay.pass_on().await,
            (None, Some(to)) => {
                // Events are for show, so an error does not end the wait.
                let store = Arc::clone(&self.driver.store);
                self.relay = Receiver::new(store, self.key.clone(), to.clone()).await.ok();
            }
            (None, None) => {}
        }
        match &mut self.watch {
            Some(watch) => watch.changed().await,
            // The run is read again first, since it may have changed before this.
            None => self.watch = Some(Arc::clone(&self.driver.store).watch(&self.key)),
        }
    }

    async fn retry<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        give_up: &CancellationToken,
        operation: impl FnMut() -> F,
    ) -> Result<T, StoreError> {
        let retry =
            StoreRetry { waits: Arc::clone(&self.driver.store_waits), give_up: give_up.clone() };
        retry.run(operation, |error, wait| self.tell_of_wait(error, wait)).await
    }

    fn tell_of_wait(&self, error: &StoreError, wait: Duration) {
        if let Some(context) = &self.context {
            let retrying = || EventKind::Retrying { cause: error.to_string(), wait };
            Subscribers::from(self.events.clone()).emit(context, 0, retrying);
        }
    }
}

/// The run would work in its original's sandboxes, find what that has made under the same keys, and
/// remove it all at its end.
fn check_shares_no_sandbox(
    registry: &Registry,
    run: &RunRecord,
    inherited: &Inherited,
) -> Result<(), Error> {
    for agent in registry.tree_of(run.session.agent()) {
        let named = agent.definition.outline.provider();
        let provider = named.and_then(|named| registry.providers.get(named.info.id));
        if provider.is_some_and(|it| inherited.shares_files_at(it.manager.as_ref())) {
            let problem = format_args!("the run `{}` has the original's sandboxes", run.key.id);
            return Err(Error::Setup(Inherited::refusal(problem)));
        }
    }
    Ok(())
}

/// Drives a run that names this driver. None if it is left to another.
async fn work(
    guard: RunGuard,
    registry: Arc<Registry>,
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
        interceptor: driver.interceptor.clone(),
        fence: run.fence(),
        subscribers: active.subscribers.clone(),
        draining: driver.draining.clone(),
        registry,
    });
    match drive(Arc::clone(&tree), run, inputs, active.signals.clone()).await {
        Ok(run) => Ok(Some(run)),
        Err(Halt::FenceMoved) => {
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
    if driver.store.release(&fence).await.is_ok() {
        return;
    }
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
