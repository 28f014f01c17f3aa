//! A simulated process, which is a tokio runtime of its own with a paused clock.
//!
//! Its tasks move only while the simulation runs it. So to freeze it is not to run it, and to crash
//! it is to drop it.

use std::time::Duration;

use super::world::{EngineKind, Shared, World};
use crate::types::RunId;

/// How long it takes to run a process once.
pub(super) const TICK: Duration = Duration::from_millis(1);
/// That of the embedded engine.
pub(super) const LEASE: Duration = Duration::from_secs(1);

/// What the world knows of a process.
#[derive(Default)]
pub(super) struct ProcessState {
    pub(super) is_dead: bool,
    /// When it was last run.
    pub(super) ran_at: Duration,
    pub(super) frozen_until: Duration,
    /// Somebody has given it a task, so it is to be run at once.
    pub(super) has_new_task: bool,
    /// A run or a step was taken from it while it lived. A fence keeps it from the store, but
    /// nothing can keep what it had begun from a tool or a provider.
    pub(super) is_late: bool,
    /// How often it has been frozen for longer than its lease.
    pub(super) lapses: u64,
    /// The roots that were taken from it during such a freeze, and that it has not taken back.
    pub(super) lost_asleep: Vec<RunId>,
}

impl World {
    pub(super) fn is_awake(&self, process: usize) -> bool {
        let process = &self.processes[process];
        !process.is_dead && process.frozen_until <= self.now
    }

    pub(super) fn silence_of(&self, process: usize) -> Duration {
        self.now - self.processes[process].ran_at
    }

    /// Whether the process whose code is running [is late](ProcessState::is_late).
    pub(super) fn is_late(&self) -> bool {
        self.processes[self.process].is_late
    }

    /// Before the running process has an effect on behalf of a run.
    pub(super) fn check_has_not_lost(&mut self, run: usize) {
        let root = &self.stored.runs[run].record.root;
        let has_lost = self.processes[self.process].lost_asleep.contains(root);
        self.check(!has_lost, "a process that wakes after a take-over finishes no call");
    }

    /// Notes a fault that lasts for `length`, and that may hold timers up.
    pub(super) fn disturb(&mut self, length: Duration) {
        let recovery = match self.engine {
            // A lease, the search for orphans and a wait for the store take a second each.
            EngineKind::Embedded => Duration::from_secs(3),
            #[cfg(feature = "temporal")]
            EngineKind::Temporal => super::temporal::CONTROL_HEARTBEAT + Duration::from_secs(2),
        };
        self.calm_from = self.calm_from.max(self.now + length + recovery);
    }
}

pub(super) struct Process {
    pub(super) number: usize,
    pub(super) tokio: tokio::runtime::Runtime,
}

impl Process {
    pub(super) fn start(world: &mut World) -> Self {
        world.processes.push(ProcessState { ran_at: world.now, ..ProcessState::default() });
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let tokio = builder.enable_time().start_paused(true).build().unwrap();
        Self { number: world.processes.len() - 1, tokio }
    }

    /// Brings its clock up to the world's, and runs its tasks until all of them wait.
    pub(super) fn run(&self, shared: &Shared) {
        let lag = {
            let mut world = shared.world();
            let lag = world.silence_of(self.number);
            world.process = self.number;
            world.processes[self.number].ran_at += lag;
            world.processes[self.number].lapses += u64::from(lag > LEASE);
            world.processes[self.number].has_new_task = false;
            lag
        };
        self.tokio.block_on(async {
            if lag > TICK {
                tokio::time::advance(lag - TICK).await;
            }
            // A paused clock moves by itself only once no task can.
            tokio::time::sleep(TICK).await;
        });
    }
}
