//! When to try again.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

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

/// Whether an error is worth another attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retry {
    No,
    /// After the policy's wait.
    Soon,
    /// After the wait that a service asked for.
    After(Duration),
}

impl Retry {
    pub(crate) fn when(is_transient: bool, asked: Option<Duration>) -> Self {
        match asked {
            _ if !is_transient => Self::No,
            None => Self::Soon,
            Some(wait) => Self::After(wait),
        }
    }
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

    /// Makes attempts until one works, `judge` refuses another, they are spent or `stop` ends a wait.
    ///
    /// `judge` also gets the number of failed attempts, and `on_wait` hears of each wait.
    pub(crate) async fn run<T, E, F: Future<Output = Result<T, E>>>(
        self,
        stop: Option<&CancellationToken>,
        mut attempt: impl FnMut() -> F,
        mut judge: impl FnMut(&E, u32) -> Retry,
        mut on_wait: impl FnMut(&E, Duration),
    ) -> Result<T, E> {
        let mut failed = 0_u32;
        loop {
            let error = match attempt().await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            failed = failed.saturating_add(1);
            let wait = match judge(&error, failed) {
                Retry::No => None,
                Retry::Soon => self.wait(failed, None, fastrand::f64()),
                Retry::After(asked) => self.wait(failed, Some(asked), 0.0),
            };
            let is_stopped = stop.is_some_and(CancellationToken::is_cancelled);
            let Some(wait) = wait.filter(|_| !is_stopped) else { return Err(error) };
            on_wait(&error, wait);
            let Some(stop) = stop else {
                tokio::time::sleep(wait).await;
                continue;
            };
            if stop.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                return Err(error);
            }
        }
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
