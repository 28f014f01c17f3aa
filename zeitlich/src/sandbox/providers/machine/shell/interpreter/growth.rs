//! Watches how much the process grows while a script works.
//!
//! The interpreter collects the output of a pipeline or a redirected loop without a limit, and a
//! library cannot count one thread's allocations.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use super::memory::LIMIT;

const INTERVAL: Duration = Duration::from_millis(20);
/// The script goes on for a moment after this.
const GROWTH_LIMIT: u64 = LIMIT / 8 * 7;

/// How many scripts of this process are at work.
static WORKING: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub(super) struct MemoryGrowth {
    /// False while the script waits, as in `sleep`.
    is_working: AtomicBool,
}

struct Working<'a>(&'a MemoryGrowth);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.is_working.store(false, Ordering::Relaxed);
        WORKING.fetch_sub(1, Ordering::Relaxed);
    }
}

impl MemoryGrowth {
    /// Runs the script.
    pub(super) async fn during<T>(&self, script: impl Future<Output = T>) -> T {
        let mut script = pin!(script);
        poll_fn(|context| {
            WORKING.fetch_add(1, Ordering::Relaxed);
            self.is_working.store(true, Ordering::Relaxed);
            let _working = Working(self);
            script.as_mut().poll(context)
        })
        .await
    }

    /// Returns once the script has taken too much. Scripts that work at once share the blame.
    pub(super) async fn is_excessive(&self) {
        let resident = || memory_stats::memory_stats().map_or(0, |it| it.physical_mem as u64);
        let mut before = resident();
        let mut taken = 0_u64;
        while taken <= GROWTH_LIMIT {
            tokio::time::sleep(INTERVAL).await;
            let now = resident();
            taken = taken.saturating_sub(before.saturating_sub(now));
            if self.is_working.load(Ordering::Relaxed) {
                taken += now.saturating_sub(before) / WORKING.load(Ordering::Relaxed).max(1);
            }
            before = now;
        }
    }
}
