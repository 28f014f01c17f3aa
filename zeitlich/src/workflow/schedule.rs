//! When a schedule starts its runs.

use std::time::{Duration, SystemTime};

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;

/// Starts a run at each tick of a cron line. Give it to the
/// [builder](crate::RuntimeBuilder::schedule).
///
/// ```
/// # use zeitlich::workflow::Schedule;
/// let weekdays = Schedule::new("digest", "30 7 * * MON-FRI", "Europe/Berlin");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    pub(crate) id: String,
    pub(crate) namespace: String,
    pub(crate) cron: String,
    pub(crate) zone: String,
}

impl Schedule {
    /// A schedule whose runs have ids such as `digest@2027-03-01T06:30:00Z`.
    ///
    /// `cron` has five fields, or six with the seconds first. `zone` is a name from the IANA
    /// database, such as `Europe/Berlin` or `UTC`.
    pub fn new(id: impl Into<String>, cron: impl Into<String>, zone: impl Into<String>) -> Self {
        Self { id: id.into(), namespace: String::new(), cron: cron.into(), zone: zone.into() }
    }

    /// Has its runs start in the namespace with this [full name](crate::Runtime::any_namespace).
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Reads the cron line and the zone.
    pub(crate) fn ticks(&self) -> Result<Ticks, String> {
        let Self { id, cron, zone, .. } = self;
        // As in Vixie cron, a line with no `*` in its time fires once when the clock changes.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let ticks = Ticks {
            cron: parser.parse(cron.trim()).map_err(|why| {
                format!("the schedule `{id}` has the cron line `{cron}`, which is not valid: {why}")
            })?,
            zone: TimeZone::get(zone.trim()).map_err(|_| {
                format!("the schedule `{id}` has the unknown time zone `{zone}`; write one such as `Europe/Berlin`")
            })?,
        };
        match ticks.after(SystemTime::UNIX_EPOCH) {
            Some(_) => Ok(ticks),
            None => Err(format!(
                "the cron line `{cron}` of the schedule `{id}` names no day that exists"
            )),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Ticks {
    cron: Cron,
    zone: TimeZone,
}

impl Ticks {
    pub(crate) fn after(&self, time: SystemTime) -> Option<SystemTime> {
        let second = jiff::Timestamp::try_from(time).ok()?.as_second();
        let start = jiff::Timestamp::from_second(second).ok()?.to_zoned_datetime(self.zone.clone());
        self.cron.find_next_occurrence(&start, false).ok()?.timestamp().try_into().ok()
    }

    /// The last tick that came after `last` and by `now`. It looks back no further than it must.
    pub(crate) fn latest(&self, last: SystemTime, now: SystemTime) -> Option<SystemTime> {
        let mut span = Duration::from_secs(60);
        loop {
            let from = now.checked_sub(span).map_or(last, |from| from.max(last));
            let ticks = std::iter::successors(self.after(from), |tick| self.after(*tick));
            let latest = ticks.take_while(|tick| *tick <= now).last();
            if latest.is_some() || from == last {
                return latest;
            }
            span = span.saturating_mul(2);
        }
    }
}

/// The tick as it stands in a run's id.
pub(crate) fn spelling(tick: SystemTime) -> String {
    jiff::Timestamp::try_from(tick).unwrap_or_default().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> SystemTime {
        text.parse::<jiff::Timestamp>().unwrap().try_into().unwrap()
    }

    fn first(count: usize, cron: &str, from: &str) -> Vec<String> {
        let ticks = Schedule::new("s", cron, "Europe/Berlin").ticks().unwrap();
        let all = std::iter::successors(ticks.after(time(from)), |tick| ticks.after(*tick));
        all.take(count).map(spelling).collect()
    }

    #[test]
    fn a_time_that_the_clock_skips_or_repeats_has_one_tick() {
        let spring = ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"];
        assert_eq!(first(3, "30 2 * * *", "2027-03-27T00:00:00Z"), spring);
        let autumn = ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"];
        assert_eq!(first(3, "30 2 * * *", "2027-10-30T00:00:00Z"), autumn);
        assert_eq!(first(1, "30 2 * * *", "2027-10-31T01:10:00Z"), autumn[2..]);
        assert_eq!(
            first(4, "0 2,3 * * *", "2027-10-30T12:00:00Z")[..2],
            ["2027-10-31T00:00:00Z", "2027-10-31T02:00:00Z"]
        );
    }

    #[test]
    fn an_hourly_line_ticks_each_real_hour_through_both_changes() {
        for day in ["2027-03-28", "2027-10-31"] {
            let hours = [0, 1, 2].map(|hour| format!("{day}T0{hour}:15:00Z"));
            assert_eq!(first(3, "15 * * * *", &format!("{day}T00:00:00Z")), hours);
        }
    }

    #[test]
    fn the_latest_tick_is_the_one_that_counting_them_all_finds() {
        let mut random = fastrand::Rng::with_seed(5);
        let lines = [
            "30 2 * * *",
            "*/20 * * * *",
            "*/30 2 * * *",
            "0 0 1 * *",
            "0 9 * * MON-FRI",
            "0 1-3 * * *",
        ];
        for _ in 0..600 {
            let cron = lines[random.usize(..lines.len())];
            let ticks = Schedule::new("s", cron, "Europe/Berlin").ticks().unwrap();
            let change = time(["2027-03-28T01:00:00Z", "2027-10-31T01:00:00Z"][random.usize(..2)]);
            let last = change - Duration::from_secs(random.u64(..200_000));
            let now = change + Duration::from_secs(random.u64(..9000));
            let all = std::iter::successors(ticks.after(last), |tick| ticks.after(*tick));
            let counted = all.take_while(|tick| *tick <= now).last();
            assert_eq!(
                ticks.latest(last, now).map(spelling),
                counted.map(spelling),
                "{cron} at {}",
                spelling(now)
            );
        }
    }

    #[test]
    fn a_wrong_line_or_zone_is_named() {
        for (cron, zone, word) in [
            ("61 * * * *", "UTC", "not valid"),
            ("", "UTC", "not valid"),
            ("0 0 30 2 *", "UTC", "no day"),
            ("* * * * *", "Berlin", "time zone"),
        ] {
            let why = Schedule::new("s", cron, zone).ticks().err().unwrap();
            assert!(why.contains(word), "{why}");
        }
        assert!(Schedule::new("s", " 0 9 * * mon-fri\r\n", "europe/berlin ").ticks().is_ok());
    }
}
