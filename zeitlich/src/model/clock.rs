use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::util::sync::lock;

/// A run's clock, which stands still while the run is in a model's queue.
///
/// Budgets and time-outs go by it, so that one run does not pay for the load of the others.
pub(crate) struct WorkClock(Mutex<ClockState>);

struct ClockState {
    /// What it read at `since`.
    before: Duration,
    since: Instant,
    queued: usize,
}

/// Keeps a [`WorkClock`] still until it is dropped.
pub(super) struct Queued<'a>(&'a WorkClock);

impl WorkClock {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(ClockState { before: Duration::ZERO, since: Instant::now(), queued: 0 }))
    }

    pub(crate) fn read(&self) -> Duration {
        lock(&self.0).read()
    }

    pub(crate) fn since(&self, reading: Duration) -> Duration {
        self.read().saturating_sub(reading)
    }

    pub(super) fn stop(&self) -> Queued<'_> {
        let mut state = lock(&self.0);
        state.before = state.read();
        state.queued += 1;
        Queued(self)
    }
}

impl ClockState {
    fn read(&self) -> Duration {
        if self.queued == 0 { self.before + self.since.elapsed() } else { self.before }
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        state.since = Instant::now();
        state.queued -= 1;
    }
}
