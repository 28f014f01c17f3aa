//! When to try again.

use std::time::Duration;

/// How transient errors of models, tools and providers are retried.
///
/// By default there are 8 attempts. The wait starts at half a second and doubles up to 30 seconds,
/// each less up to a quarter at random. A service's `Retry-After` replaces it; if that is over two
/// minutes, the retries count as spent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RetryPolicy {
    attempts: u32,
    first_wait: Duration,
    longest_wait: Duration,
}

pub(crate) const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(120);

impl RetryPolicy {
    /// The default policy.
    pub const fn new() -> Self {
        Self {
            attempts: 8,
            first_wait: Duration::from_millis(500),
            longest_wait: Duration::from_secs(30),
        }
    }

    /// Sets the number of attempts, the first included.
    #[must_use]
    pub const fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// Sets the first wait, and the longest that doubling may reach.
    #[must_use]
    pub const fn waits(self, first: Duration, longest: Duration) -> Self {
        Self { first_wait: first, longest_wait: longest, ..self }
    }

    /// The wait after `failed` attempts, or none if the retries are spent. `jitter` is in `0..1`.
    pub(crate) fn wait(
        &self,
        failed: u32,
        asked: Option<Duration>,
        jitter: f64,
    ) -> Option<Duration> {
        if failed >= self.attempts {
            return None;
        }
        if let Some(asked) = asked {
            return (asked <= LONGEST_RETRY_AFTER).then_some(asked);
        }
        let doubled =
            self.first_wait.saturating_mul(2_u32.saturating_pow(failed.saturating_sub(1)));
        let wait = doubled.min(self.longest_wait);
        Some(wait - wait.mul_f64(jitter / 4.0))
    }
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest_and_then_end() {
        let waits = (1..=8).map(|failed| RetryPolicy::new().wait(failed, None, 0.0));
        let millis: Vec<_> = waits.map(|wait| wait.map(|wait| wait.as_millis())).collect();
        let expected = [500, 1000, 2000, 4000, 8000, 16_000, 30_000].map(Some);
        assert_eq!(millis, [&expected[..], &[None]].concat());
    }

    #[test]
    fn the_wait_that_a_service_asks_for_is_kept_unless_it_is_long() {
        let wait = |seconds| RetryPolicy::new().wait(1, Some(Duration::from_secs(seconds)), 0.9);
        assert_eq!(wait(90), Some(Duration::from_secs(90)));
        assert_eq!(wait(3600), None);
    }

    #[test]
    fn extreme_settings_do_not_overflow() {
        let policy = RetryPolicy::new().attempts(u32::MAX).waits(Duration::MAX, Duration::MAX);
        assert!(policy.wait(u32::MAX - 1, None, 0.999).unwrap() > Duration::MAX / 2);
    }
}
