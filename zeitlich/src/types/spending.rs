//! What a namespace has spent, by day and by model.

use std::time::SystemTime;

use super::Usage;
use crate::util::time::{instant, time, timestamp};

const MILLIS_PER_DAY: i64 = 86_400_000;

/// What the runs of a namespace spent on one model in one day.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Spending {
    /// The start of the day, in UTC.
    pub day: SystemTime,
    /// The model's [name](crate::model::Model::name), or [`TOOLS`](Self::TOOLS).
    pub model: String,
    /// The tokens, and their cost.
    pub usage: Usage,
}

impl Spending {
    /// Stands for the model of the usage that tools report.
    pub const TOOLS: &str = "tools";

    #[cfg_attr(not(any(feature = "redis", feature = "sqlite")), allow(dead_code))]
    pub(crate) fn new(day: Day, model: String, counts: [u64; 8]) -> Self {
        Self { day: day.start(), model, usage: Usage::of_counts(counts) }
    }
}

/// A day of UTC, counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Day(pub(crate) i64);

impl Day {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const LAST: Self = Self(i64::MAX / MILLIS_PER_DAY);

    pub(crate) fn of(time: SystemTime) -> Self {
        Self(timestamp(time) / MILLIS_PER_DAY)
    }

    fn start(self) -> SystemTime {
        time(self.0.saturating_mul(MILLIS_PER_DAY))
    }

    pub(crate) fn first_of_month(self) -> Self {
        let of_month = instant(self.start()).get(8..10).and_then(|day| day.parse().ok());
        Self(self.0 + 1 - of_month.unwrap_or(1_i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_starts_on_its_first_day() {
        let day = |text| Day::of(humantime::parse_rfc3339(text).unwrap());
        for (within, first) in [
            ("2028-02-29T23:59:59Z", "2028-02-01T00:00:00Z"),
            ("2028-03-01T00:00:00Z", "2028-03-01T00:00:00Z"),
            ("1970-01-31T12:00:00Z", "1970-01-01T00:00:00Z"),
        ] {
            assert_eq!(day(within).first_of_month(), day(first));
        }
    }
}
