//! The one policy for a store's errors while a run is driven.
//!
//! Giving up would drop results that were paid for. So a driver waits for as long as time or a
//! person can mend the cause, and says so in its log, the run's events and the run's status.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Result;
use crate::types::retry::Retry;
use crate::types::{Remedy, RetryPolicy, StoreError};
use crate::util::sync::lock;

const POLICY: RetryPolicy =
    RetryPolicy::new().attempts(u32::MAX).waits(Duration::from_millis(50), Duration::from_secs(1));
/// How often a wait for one cause is told of again.
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(crate) struct StoreRetry {
    pub(crate) waits: Arc<StoreWaits>,
    /// Once this is cancelled, errors are returned.
    pub(crate) give_up: CancellationToken,
}

impl StoreRetry {
    /// Repeats `operation` until it works or never can. `tell` hears of the wait now and then.
    pub(crate) async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        operation: impl FnMut() -> F,
        mut tell: impl FnMut(&StoreError, Duration),
    ) -> Result<T> {
        let mut waiting = None::<Waiting<'_>>;
        let judge = |error: &StoreError, _| Retry::when(error.remedy() != Remedy::None, None);
        let on_wait = |error: &StoreError, wait| {
            if waiting.as_ref().is_some_and(|it| it.has_told(error)) {
                return;
            }
            match error.remedy() {
                Remedy::Time => tracing::warn!("waiting for the store: {error}"),
                Remedy::Person | Remedy::None => {
                    tracing::error!("waiting until somebody mends the store: {error}");
                }
            }
            tell(error, wait);
            waiting = Some(self.waits.begin(error));
        };
        let result = POLICY.run(Some(&self.give_up), operation, judge, on_wait).await;
        if waiting.is_some() && result.is_ok() {
            tracing::info!("the store works again");
        }
        result
    }
}

type Report = dyn Fn(Option<&StoreError>) + Send + Sync;

/// The errors that operations are waiting on.
#[derive(Default)]
pub(crate) struct StoreWaits {
    state: Mutex<Waits>,
    report: Option<Box<Report>>,
}

#[derive(Default)]
struct Waits {
    /// By the numbers of the waits.
    errors: BTreeMap<u64, StoreError>,
    count: u64,
    /// Since when there has been an error.
    since: Option<Instant>,
    /// How long there were errors before that.
    earlier: Duration,
}

impl StoreWaits {
    /// `report` is called whenever the [latest](Self::latest) error changes.
    #[cfg(any(feature = "sqlite", test))]
    pub(crate) fn reported_to(
        report: impl Fn(Option<&StoreError>) + Send + Sync + 'static,
    ) -> Self {
        Self { report: Some(Box::new(report)), ..Self::default() }
    }

    pub(crate) fn latest(&self) -> Option<StoreError> {
        lock(&self.state).errors.values().next_back().cloned()
    }

    pub(crate) fn stopwatch(self: &Arc<Self>) -> Stopwatch {
        Stopwatch { began: Instant::now(), waited_before: self.total(), waits: Arc::clone(self) }
    }

    /// For how long any operation has waited so far.
    fn total(&self) -> Duration {
        let waits = lock(&self.state);
        waits.earlier + waits.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn begin(&self, error: &StoreError) -> Waiting<'_> {
        let number = self.change(|waits| {
            waits.count += 1;
            waits.errors.insert(waits.count, error.clone());
            waits.since.get_or_insert_with(Instant::now);
            waits.count
        });
        Waiting { waits: self, number, error: error.clone(), since: Instant::now() }
    }

    fn end(&self, number: u64) {
        self.change(|waits| {
            waits.errors.remove(&number);
            if let Some(since) = waits.since.take_if(|_| waits.errors.is_empty()) {
                waits.earlier += since.elapsed();
            }
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut Waits) -> T) -> T {
        let mut waits = lock(&self.state);
        let before = waits.errors.values().next_back().cloned();
        let result = change(&mut waits);
        let after = waits.errors.values().next_back();
        if let Some(report) = self.report.as_ref().filter(|_| before.as_ref() != after) {
            report(after);
        }
        result
    }
}

/// Measures work. It stands still while an operation waits for the store.
#[derive(Clone)]
pub(crate) struct Stopwatch {
    began: Instant,
    waited_before: Duration,
    waits: Arc<StoreWaits>,
}

impl Stopwatch {
    pub(crate) fn elapsed(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.waited())
    }

    /// For how long it has stood still.
    pub(crate) fn waited(&self) -> Duration {
        self.waits.total().saturating_sub(self.waited_before)
    }
}

/// Lists an error until it is dropped.
struct Waiting<'a> {
    waits: &'a StoreWaits,
    number: u64,
    error: StoreError,
    since: Instant,
}

impl Waiting<'_> {
    fn has_told(&self, error: &StoreError) -> bool {
        self.error == *error && self.since.elapsed() < REMINDER_INTERVAL
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.waits.end(self.number);
    }
}
