//! The processes of one seed: which of them runs next, and which crash or freeze.

use std::sync::Arc;
use std::time::Duration;

use super::process::{Process, TICK};
use super::store::Connection;
use super::tree::Tree;
use super::world::{EngineKind, World};
use crate::engine::Engine;
use crate::engine::embedded::Driver;
use crate::execution::registry::Registries;
use crate::runtime::{Recovery, Runtime};
use crate::types::Clock;

/// The longest that a process is left alone, and so how late its timers may fire.
const IDLE_TICK: Duration = Duration::from_millis(50);

pub(super) struct Cluster<'a> {
    pub(super) tree: &'a Tree,
    programs: Vec<Program>,
    /// When each program that has crashed starts again.
    restarts: Vec<Duration>,
    #[cfg(feature = "temporal")]
    temporal: Option<(Process, Arc<super::temporal::Server>)>,
}

/// A process with the library in it.
pub(super) struct Program {
    pub(super) process: Process,
    pub(super) runtime: Runtime,
    pub(super) registries: Arc<Registries>,
    pub(super) store: Arc<Connection>,
    _recovery: Option<Recovery>,
}

impl<'a> Cluster<'a> {
    pub(super) fn new(tree: &'a Tree) -> Self {
        let mut world = tree.shared.world();
        #[cfg(feature = "temporal")]
        let temporal = (world.engine == EngineKind::Temporal).then(|| {
            let process = Process::start(&mut world);
            let server = super::temporal::Server::new(&tree.shared, &process);
            (process, server)
        });
        let count = world.dice.usize(1..=3);
        drop(world);
        let mut cluster = Self {
            tree,
            programs: Vec::new(),
            restarts: Vec::new(),
            #[cfg(feature = "temporal")]
            temporal,
        };
        for _ in 0..count {
            cluster.start_program();
        }
        cluster
    }

    fn start_program(&mut self) {
        let shared = &self.tree.shared;
        let process = Process::start(&mut shared.world());
        let in_process = process.tokio.enter();
        let clock = Clock::starting_at(shared.world().clock());
        let registries = self.tree.registries(clock);
        let store = Arc::new(Connection::new(shared, process.number));
        let kind = shared.world().engine;
        let engine: Arc<dyn Engine> = match kind {
            EngineKind::Embedded => {
                Driver::new(store.clone(), Arc::clone(&registries), Default::default())
            }
            #[cfg(feature = "temporal")]
            EngineKind::Temporal => {
                self.temporal.as_ref().unwrap().1.connect(&process, &store, &registries)
            }
        };
        let runtime = Runtime::new(Arc::clone(&registries), store.clone(), engine);
        let _recovery = (kind == EngineKind::Embedded).then(|| runtime.recover());
        drop(in_process);
        self.programs.push(Program { process, runtime, registries, store, _recovery });
    }

    /// A program that can take a request now.
    pub(super) fn any_program(&self, world: &mut World) -> Option<&Program> {
        let awake = self.programs.iter().filter(|it| world.is_awake(it.process.number));
        let awake = Vec::from_iter(awake);
        world.dice.choice(awake)
    }

    /// Resumes one paused task, or else lets time pass. False once the seed has broken a promise.
    pub(super) fn step(&mut self) -> bool {
        let shared = &self.tree.shared;
        let resumed = shared.world().resume_a_task();
        let programs = self.programs.iter().map(|program| &program.process);
        #[cfg(feature = "temporal")]
        let programs = programs.chain(self.temporal.iter().map(|(process, _)| process));
        for process in programs {
            let is_due = shared.world().is_due(process.number);
            if is_due {
                process.run(shared);
            }
        }
        self.restart_what_is_due();
        self.cause_faults(resumed);
        let mut world = shared.world();
        world.wake_watchers();
        if !world.has_gone_back() {
            world.check_timers();
        }
        world.broken.is_none()
    }

    fn restart_what_is_due(&mut self) {
        let now = self.tree.shared.world().now;
        let due = self.restarts.extract_if(.., |at| *at <= now).count();
        for _ in 0..due {
            self.start_program();
        }
    }

    /// A fault hits the process that was just `resumed`, since that is likely to be at work.
    fn cause_faults(&mut self, resumed: Option<usize>) {
        let mut world = self.tree.shared.world();
        let odds = world.odds;
        if world.one_in(odds.loss) {
            world.lose_a_sandbox();
        }
        let victim = resumed.or(world.work.first().map(|work| work.process));
        let at = self.programs.iter().position(|it| Some(it.process.number) == victim);
        let (Some(victim), Some(at)) = (victim, at) else { return };
        if world.process_faults_left == 0 || !world.is_awake(victim) {
            return;
        }
        world.process = victim;
        if world.one_in(odds.freeze) {
            let length = world.millis(100..4000);
            world.meet("freeze");
            world.process_faults_left -= 1;
            world.processes[victim].frozen_until = world.now + length;
            world.disturb(length);
        } else if world.one_in(odds.crash) {
            let downtime = if world.one_in(4) { world.millis(0..3000) } else { Duration::ZERO };
            world.meet("crash");
            world.process_faults_left -= 1;
            world.processes[victim].is_dead = true;
            world.disturb(downtime);
            self.restarts.push(world.now + downtime);
            // Its tasks reach for the world as they are dropped.
            drop(world);
            self.programs.remove(at);
            #[cfg(feature = "temporal")]
            if let Some((_, server)) = &self.temporal {
                server.disconnect(victim);
            }
        }
    }
}

impl World {
    /// Moves the clock on, and gives the process of the task that was chosen, if any.
    fn resume_a_task(&mut self) -> Option<usize> {
        self.paused.retain(|task| !task.resume.is_closed());
        let ready = (0..self.paused.len()).filter(|at| self.is_awake(self.paused[*at].process));
        let ready = Vec::from_iter(ready);
        let resumed = self.dice.choice(ready).map(|at| {
            let task = self.paused.remove(at);
            task.resume.send(()).unwrap();
            self.processes[task.process].has_new_task = true;
            task.process
        });
        let has_task = |at: usize| self.processes[at].has_new_task && self.is_awake(at);
        let passed = if (0..self.processes.len()).any(has_task) { TICK } else { IDLE_TICK };
        self.now += passed;
        self.count_working_time(passed);
        resumed
    }

    fn is_due(&self, process: usize) -> bool {
        let has_task = self.processes[process].has_new_task;
        let lag = self.silence_of(process);
        self.is_awake(process) && !lag.is_zero() && (has_task || lag >= IDLE_TICK)
    }
}
