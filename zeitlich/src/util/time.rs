//! Times and durations as they are stored and sent: in milliseconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

pub(crate) fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.unsigned_abs())
}

pub(crate) fn timestamp(time: SystemTime) -> i64 {
    millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())
}

pub(crate) fn time(timestamp: i64) -> SystemTime {
    UNIX_EPOCH.checked_add(duration(timestamp)).unwrap_or(UNIX_EPOCH)
}
