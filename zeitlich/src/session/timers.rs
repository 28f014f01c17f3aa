//! Time in a session: the deadlines of items and stalls, and how long the run has worked.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Session, StepId, Tick};
use crate::types::{Exit, Failure, FailureKind, PendingItem};
use crate::util::json::is_default;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Timers {
    /// The time in which a step was at work. So neither a wait nor an outage counts.
    pub(super) worked: Duration,
    /// `worked` when the run last went on after a stop.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) worked_at_stop: Duration,
    /// When a stalled root fails, unless it is resumed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stall_deadline: Option<SystemTime>,
    /// The items that the parent knows of. A person may have decided one there already, so its
    /// deadline is the parent's to keep.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reported: Vec<String>,
    #[serde(skip)]
    tick: Option<Tick>,
}

impl Session {
    /// When the session must next be told the time, whatever else happens.
    pub(crate) fn next_wake(&self) -> Option<SystemTime> {
        let is_stopped = self.stop_reason().is_some();
        if self.aborted || self.ended || (is_stopped && !self.is_root()) {
            return None;
        }
        let time_up = self.timers.tick.filter(|_| !is_stopped).and_then(|tick| {
            tick.now.checked_add(tick.time_limit?.saturating_sub(self.timers.worked))
        });
        let items = self.own_items().filter_map(|item| item.deadline);
        items.chain(self.timers.stall_deadline).chain(time_up).min()
    }

    /// The items to deny. That goes through the inbox, which takes one decision on each.
    /// The earliest comes first.
    pub(crate) fn overdue_items(&self) -> impl Iterator<Item = &PendingItem> {
        let is_overdue = |item: &&PendingItem| self.now().is_some_and(|now| item.is_overdue(now));
        let mut overdue = Vec::from_iter(self.own_items().filter(is_overdue));
        overdue.sort_by_key(|item| item.deadline);
        overdue.into_iter()
    }

    pub(crate) fn is_stall_overdue(&self, now: SystemTime) -> bool {
        self.timers.stall_deadline.is_some_and(|deadline| deadline <= now)
    }

    pub(crate) fn worked(&self) -> Duration {
        self.timers.worked
    }

    /// How long it has worked since it began, or last went on after a stop.
    pub(crate) fn last_worked(&self) -> Duration {
        self.timers.worked.saturating_sub(self.timers.worked_at_stop)
    }

    pub(super) fn now(&self) -> Option<SystemTime> {
        self.timers.tick.map(|tick| tick.now)
    }

    pub(super) fn tick(&mut self, tick: Tick) {
        self.timers.tick = Some(tick);
        if !self.is_root() && !self.ended && self.stop_reason().is_some() {
            self.timers.reported = self.items().map(|item| item.id.clone()).collect();
            self.timers.worked_at_stop = self.timers.worked;
        }
    }

    /// Steps that work side by side count once.
    pub(super) fn count_work(&mut self, step: StepId, took: Duration) {
        if let Some(pending) = self.pending.get(&step) {
            self.timers.worked = self.timers.worked.max(pending.worked_before.saturating_add(took));
        }
    }

    pub(super) fn fire_timers(&mut self) {
        let Some(tick) = self.timers.tick.filter(|_| !self.aborted && !self.ended) else { return };
        let message = match (tick.time_limit, self.stall()) {
            (Some(limit), _) if self.timers.worked >= limit => {
                format!("it passed its time-out of {limit:?}")
            }
            (_, Some(cause)) if self.is_stall_overdue(tick.now) => {
                format!("the run stalled, and nobody resumed it in time: {cause}")
            }
            _ => return,
        };
        self.aborted = true;
        self.stop_short(Exit::Failed(Failure::new(FailureKind::Timeout, message)));
    }

    /// The wait begins once a person can resume the run, and ends when nothing is stalled.
    pub(super) fn set_stall_deadline(&mut self) {
        if self.stall().is_none() {
            self.timers.stall_deadline = None;
        } else if let Some(tick) = self.timers.tick
            && self.is_root()
            && self.stop_reason().is_some()
        {
            let from_now = tick.now.checked_add(tick.stall_wait);
            self.timers.stall_deadline =
                self.timers.stall_deadline.into_iter().chain(from_now).min();
        }
    }

    fn own_items(&self) -> impl Iterator<Item = &PendingItem> {
        self.items().filter(|item| !self.timers.reported.contains(&item.id))
    }
}
