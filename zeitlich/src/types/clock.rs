//! The time that deadlines are measured by.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::Instant;

/// A sleep does not count while the machine is suspended, so a long one reads the clock again.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// The time of a runtime's deadlines, which a test can move ahead.
///
/// ```
/// # use std::time::Duration;
/// let clock = zeitlich::testing::Clock::new();
/// let builder = zeitlich::Runtime::builder().clock(&clock);
/// // … an approval has a deadline of three days …
/// clock.advance(Duration::from_secs(3 * 86_400));
/// ```
///
/// It moves the deadlines of pending items and of stalls, and the ages that `prune` measures, in this
/// process. Time-outs count the time that a step works, and follow tokio's clock.
#[derive(Clone, Debug)]
pub struct Clock(Option<Movable>);

#[derive(Clone, Debug)]
struct Movable {
    began: Instant,
    /// What the clock says for that instant.
    origin: watch::Sender<SystemTime>,
}

impl Clock {
    pub(crate) const SYSTEM: Self = Self(None);

    /// A clock that starts at the system's time and runs with tokio's clock. Clones share it.
    #[cfg(any(feature = "testing", test))]
    #[expect(clippy::new_without_default, reason = "the default is the system's clock")]
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    /// [`new`](Self::new), at another time.
    #[cfg(any(feature = "testing", test))]
    pub fn starting_at(time: SystemTime) -> Self {
        Self(Some(Movable { began: Instant::now(), origin: watch::Sender::new(time) }))
    }

    /// This clock, or a new one in place of the system's.
    #[cfg(all(feature = "testing", feature = "sqlite"))]
    pub(crate) fn movable(self) -> Self {
        if self.0.is_some() { self } else { Self::new() }
    }

    /// Moves it ahead, and so wakes what has become due.
    #[cfg(any(feature = "testing", test))]
    pub fn advance(&self, by: Duration) {
        if let Some(Movable { origin, .. }) = &self.0 {
            origin.send_modify(|time| *time = time.checked_add(by).unwrap_or(*time));
        }
    }

    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        let Some(Movable { began, origin }) = &self.0 else { return SystemTime::now() };
        let origin = *origin.borrow();
        origin.checked_add(began.elapsed()).unwrap_or(origin)
    }

    /// Without a time, this never returns.
    pub(crate) async fn sleep_until(&self, time: Option<SystemTime>) {
        let Some(time) = time else { return std::future::pending().await };
        let mut moves = self.0.as_ref().map(|clock| clock.origin.subscribe());
        loop {
            let left = time.duration_since(self.now()).unwrap_or_default().min(LONGEST_SLEEP);
            match &mut moves {
                _ if left.is_zero() => return,
                Some(moves) => _ = tokio::time::timeout(left, moves.changed()).await,
                None => tokio::time::sleep(left).await,
            }
        }
    }
}
