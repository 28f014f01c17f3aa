//! What must hold of time: that runs move, timers fire and sandboxes are renewed.
//!
//! A fault may hold all of that up. So a delay counts only from [`World::calm_from`].

use std::time::Duration;

use crate::engine::simulation::model::number;
use crate::engine::simulation::provider::SANDBOX_LIFE;
use crate::engine::simulation::store::Run;
use crate::engine::simulation::world::{EngineKind, Shared, World, since_start};
use crate::store::Parked;
use crate::types::inbox::InboxEntry;
use crate::types::{Failure, PendingItem};

/// How late a timer may be, for polls and for the commits that it takes.
const LATENESS: Duration = Duration::from_millis(750);
/// How long a run that has work may do none. Nobody may have told a driver, so one has to look.
const IDLENESS: Duration = Duration::from_secs(2);
/// A process's clock is up to a tick behind the world's, at both ends of each step.
const CLOCK_ERROR: Duration = Duration::from_millis(60);

/// A reply or a call that is under way.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine::simulation) struct Work {
    pub(in crate::engine::simulation) process: usize,
    pub(super) run: usize,
    /// None for a reply.
    call: Option<usize>,
    began: Duration,
}

/// Lists its work until it is dropped.
struct Listed<'a>(&'a Shared, Work);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let work = &mut self.0.world().work;
        if let Some(at) = work.iter().position(|work| *work == self.1) {
            work.remove(at);
        }
    }
}

impl Shared {
    /// [`slowly`](Self::slowly), for a reply or a call, which may also take seconds.
    pub(in crate::engine::simulation) async fn work<T>(
        &self,
        run: usize,
        call: Option<usize>,
        effect: impl FnOnce(&mut World) -> T,
    ) -> T {
        let (work, length) = self.world().begin_work(run, call);
        let _listed = Listed(self, work);
        let value = self.slowly(effect).await;
        if let Some(length) = length {
            tokio::time::sleep(length).await;
        }
        value
    }
}

impl World {
    fn begin_work(&mut self, run: usize, call: Option<usize>) -> (Work, Option<Duration>) {
        let is_doubled = self.current_work().any(|other| other.run == run && other.call == call);
        self.check(!is_doubled || self.is_late(), "a step has one attempt at a time");
        let work = Work { process: self.process, run, call, began: self.now };
        self.work.push(work);
        (work, self.one_in(self.odds.slow).then(|| self.millis(100..3500)))
    }

    /// The work of the processes that are not late.
    pub(super) fn current_work(&self) -> impl Iterator<Item = &Work> {
        self.work.iter().filter(|work| !self.processes[work.process].is_late)
    }

    pub(in crate::engine::simulation) fn count_working_time(&mut self, passed: Duration) {
        for run in 0..self.stored.runs.len() {
            let stored = &self.stored.runs[run];
            if stored.observed.has_steps && self.may_work(stored.root) {
                self.stored.runs[run].observed.worked_at_most += passed;
            }
        }
    }

    /// Whether a process that lives, or that nobody can know to be dead, has a step of this tree.
    fn may_work(&self, root: usize) -> bool {
        match self.engine {
            EngineKind::Embedded => {
                let driver = self.stored.runs[root].record.driver.as_deref();
                driver.is_some_and(|driver| !self.processes[number(driver)].is_dead)
            }
            #[cfg(feature = "temporal")]
            EngineKind::Temporal => self.has_live_attempt(),
        }
    }

    pub(super) fn check_working_time(&mut self, run: usize) {
        let Run { record, observed, .. } = &self.stored.runs[run];
        let is_true = record.session.worked() <= observed.worked_at_most + CLOCK_ERROR;
        self.check(is_true, "time counts once, and only while a process works");
    }

    /// The situation that explains a time-out, if any does.
    pub(super) fn cause_of_time_out(&self, run: usize, failure: &Failure) -> Option<&'static str> {
        let Run { record, observed, .. } = &self.stored.runs[run];
        let message = failure.to_string();
        if message.starts_with("the run stalled") {
            let is_due = observed.stalled_at? + self.shape.stall_deadline <= self.now;
            is_due.then_some("expiry")
        } else if message.contains("no worker finished") {
            self.has_met("give-up").then_some("give-up")
        } else {
            let is_due = record.input.time_limit? <= observed.worked_at_most + CLOCK_ERROR;
            is_due.then_some("time-out")
        }
    }

    pub(in crate::engine::simulation) fn check_timers(&mut self) {
        for work in &self.work {
            let root = self.stored.runs[work.run].root;
            self.stored.runs[root].observed.active_at = self.now;
        }
        let Some(root) = self.stored.runs.last().map(|run| run.root) else { return };
        if self.now < self.calm_from || self.stored.runs[root].record.session.has_ended() {
            return;
        }
        self.check_root_moves(root);
        self.check_items_expire(root);
        for work in Vec::from_iter(self.current_work().copied()) {
            for run in Vec::from_iter(self.stored.upwards(work.run)) {
                self.check_during_work(run, work.began);
            }
        }
    }

    fn calm_since(&self, time: Duration) -> Duration {
        self.now.saturating_sub(time.max(self.calm_from))
    }

    fn check_root_moves(&mut self, root: usize) {
        let Run { record, observed, parked, .. } = &self.stored.runs[root];
        let has_work = parked.is_none() || record.inbox_len > record.session.inbox_read();
        let is_idle = has_work && self.calm_since(observed.active_at) > IDLENESS;

        let stands = parked.is_some() || record.session.inbox_is_open();
        let cancelled_at = observed.cancelled_at.map(|at| at.max(observed.parked_at));
        let ignores_cancel =
            stands && cancelled_at.is_some_and(|at| self.calm_since(at) > LATENESS);

        let deadline = observed.parked_at.max(observed.active_at) + self.shape.stall_deadline;
        let is_overdue = *parked == Some(Parked::Stalled) && self.calm_since(deadline) > LATENESS;

        self.check(!is_idle, "a run that has not stopped has a step under way");
        self.check(!ignores_cancel, "a cancelled run ends");
        self.check(!is_overdue, "a stall ends on time");
    }

    fn check_items_expire(&mut self, root: usize) {
        let tree = &self.stored.runs[root..];
        let is_late = |item: &PendingItem| {
            item.deadline.is_some_and(|at| self.calm_since(since_start(at)) > LATENESS) && {
                let key = InboxEntry::decision_key(&item.id);
                !tree.iter().flat_map(|run| &run.inbox).any(|entry| entry.key() == key)
            }
        };
        // A parked root keeps only the deadlines that it has been told of.
        let runs = if tree[0].parked.is_some() { &tree[..1] } else { tree };
        let is_any_late = runs.iter().flat_map(|run| run.record.session.items()).any(is_late);
        self.check(!is_any_late, "an item is denied on time, whatever its tree does");
    }

    /// For a run that has been at work, itself or below, since `began`.
    fn check_during_work(&mut self, run: usize, began: Duration) {
        let record = &self.stored.runs[run].record;
        let limit = record.input.time_limit.filter(|_| record.session.inbox_is_open());
        let overruns = limit.is_some_and(|limit| self.calm_since(began) > limit + LATENESS);

        let sandbox = record.session.sandbox_id().map(|id| &self.things[number(id.as_str())]);
        let sandbox =
            sandbox.filter(|it| self.shape.sandboxes_expire && !it.is_gone && !it.is_paused);
        let expires =
            sandbox.is_some_and(|it| self.calm_since(it.renewed_at.max(began)) > SANDBOX_LIFE);

        self.check(!overruns, "a subagent times out on time");
        self.check(!expires, "a sandbox is renewed while its run or one below it works");
    }
}
