//! Which process drives a tree of runs. A driver's id is `p` and the number of its process.

use std::time::SystemTime;

use super::{Connection, Run};
use crate::engine::simulation::model::number;
use crate::engine::simulation::process::LEASE;
use crate::engine::simulation::world::World;
use crate::store::{
    DriverState, Fence, Loss, Ownership, Result, RunKey, RunRecord, RunSignals, TakeOver,
};
use crate::types::StoreError;

impl World {
    pub(super) fn is_gone(&self, process: usize) -> bool {
        self.processes[process].is_dead || self.silence_of(process) > LEASE
    }

    fn open_roots(&self) -> impl Iterator<Item = &Run> {
        let runs = self.stored.runs.iter();
        runs.filter(|run| run.parent.is_none() && !run.record.session.has_ended())
    }

    fn take_over(&mut self, run: usize, fence: &Fence, driver: &str) -> Option<RunRecord> {
        if !self.stored.holds(fence) || self.stored.runs[run].record.session.has_ended() {
            return None;
        }
        let stored = &mut self.stored.runs[run];
        stored.record.fence += 1;
        stored.parked = None;
        stored.observed.active_at = self.now;
        let earlier = stored.record.driver.replace(driver.to_owned());
        self.processes[number(driver)].lost_asleep.retain(|root| *root != fence.run.id);
        if let Some(earlier) = earlier.filter(|earlier| earlier != driver).as_deref().map(number) {
            // It may have woken since the taker asked after it.
            let was_away = self.processes[earlier].is_dead || self.has_met("freeze");
            self.check(was_away, "a run is not taken from a driver that works");
            self.meet("take-over");
            if !self.processes[earlier].is_dead {
                self.meet("take-over-from-frozen");
                self.processes[earlier].is_late = true;
                if self.is_gone(earlier) {
                    self.processes[earlier].lost_asleep.push(fence.run.id.clone());
                }
            }
        }
        Some(self.stored.runs[run].record.clone())
    }
}

impl Run {
    fn has_unread(&self) -> bool {
        self.record.inbox_len > self.record.session.inbox_read()
    }
}

#[async_trait::async_trait]
impl Ownership for Connection {
    fn driver_id(&self) -> &str {
        &self.driver_id
    }

    async fn driver_state(&self, driver: &str) -> Result<DriverState> {
        let is_gone = self.read(|world| world.is_gone(number(driver))).await?;
        Ok(if is_gone { DriverState::Gone } else { DriverState::Working })
    }

    fn lapses(&self) -> u64 {
        self.shared.world().processes[number(&self.driver_id)].lapses
    }

    /// Only a run's status shows this, and nobody here reads that.
    fn report_store_error(&self, _: Option<&StoreError>) {}

    /// No process here has limits.
    async fn take_over(&self, fence: &Fence, _: Option<u32>) -> Result<TakeOver> {
        let taken =
            self.write_run(&fence.run, |world, run| world.take_over(run, fence, &self.driver_id));
        Ok(taken.await?.map_or(TakeOver::TooLate, |run| TakeOver::Taken(run.into(), Loss::None)))
    }

    async fn release(&self, fence: &Fence) -> Result<()> {
        self.write(|world| {
            // A start that has failed may or may not have stored its run.
            if let Some(run) = world.stored.find_run(&fence.run.id)
                && world.stored.holds(fence)
            {
                world.stored.runs[run].record.driver.take_if(|it| *it == self.driver_id);
            }
        })
        .await
    }

    async fn queue(&self, _: &Fence) -> Result<()> {
        unreachable!("no process here has limits")
    }

    async fn queued(&self, _: u32) -> Result<Vec<RunKey>> {
        Ok(Vec::new())
    }

    async fn signals(&self) -> Result<Vec<RunSignals>> {
        let signals = |run: &Run| RunSignals {
            run: run.record.key.clone(),
            cancel_requested: run.record.cancel_requested,
            has_unread: run.has_unread(),
            is_followed: run.is_followed,
        };
        let is_own = |run: &&Run| run.record.driver.as_ref() == Some(&self.driver_id);
        self.read(|world| world.open_roots().filter(is_own).map(signals).collect()).await
    }

    async fn timers_due(&self, now: SystemTime) -> Result<Vec<RunKey>> {
        let is_due = |run: &&Run| run.wake_at.is_some_and(|at| at <= now);
        let key = |run: &Run| run.record.key.clone();
        self.read(|world| world.open_roots().filter(is_due).map(key).collect()).await
    }

    async fn unparked(&self) -> Result<Vec<(RunKey, Option<String>)>> {
        let goes_on =
            |run: &&Run| run.parked.is_none() || run.record.cancel_requested || run.has_unread();
        let with_driver = |run: &Run| (run.record.key.clone(), run.record.driver.clone());
        self.read(|world| world.open_roots().filter(goes_on).map(with_driver).collect()).await
    }
}
