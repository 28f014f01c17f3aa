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

/// Reads a time that a person or a client has written.
#[cfg(feature = "server")]
pub(crate) fn parse(text: &str) -> Result<SystemTime, &'static str> {
    let time = text.trim().parse::<jiff::Timestamp>().ok().and_then(|time| time.try_into().ok());
    time.ok_or(
        "write a time with its offset, such as 2027-03-01T09:00:00+01:00 or 2027-03-01T08:00:00Z",
    )
}

/// Reads a day of UTC, and gives its start.
#[cfg(feature = "server")]
pub(crate) fn parse_day(text: &str) -> Result<SystemTime, &'static str> {
    parse(&format!("{}T00:00:00Z", text.trim())).map_err(|_| "write a day such as 2027-03-01")
}

/// The period from one day to another, both included.
#[cfg(feature = "server")]
pub(crate) fn days(
    first: Option<SystemTime>,
    last: Option<SystemTime>,
) -> Result<impl std::ops::RangeBounds<SystemTime>, &'static str> {
    use std::ops::Bound::{Included, Unbounded};

    if last.is_some() && first > last {
        return Err("the first day is after the last; swap `from` and `to`");
    }
    Ok((first.map_or(Unbounded, Included), last.map_or(Unbounded, Included)))
}

/// A time in the form of RFC 3339.
pub(crate) fn instant(time: SystemTime) -> String {
    // The format ends with the year 9999, and a deadline may not.
    let last = self::time(253_402_300_799_999);
    humantime::format_rfc3339_millis(time.clamp(SystemTime::UNIX_EPOCH, last)).to_string()
}
