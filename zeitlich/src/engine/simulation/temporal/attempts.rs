//! The store's step locks, and what must hold of the attempts that take them.

use std::time::Duration;

use crate::engine::simulation::store::Connection;
use crate::engine::simulation::world::World;
use crate::session::{Session, StepId};
use crate::store::{EventLog, Renewal, Result, RunKey, StepLock, StepLocks};
use crate::types::Event;

#[derive(Default)]
pub(in crate::engine::simulation) struct Attempts(Vec<Attempt>);

/// An attempt that has had its step's lock.
struct Attempt {
    id: u64,
    run: usize,
    step: StepId,
    process: usize,
    /// It takes its lock and makes its commits in this one task.
    task: tokio::task::Id,
    locked_at: Duration,
    lock_ends_at: Duration,
    claimed_at: Option<Duration>,
    is_over: bool,
}

impl World {
    fn lock_holder(&self, run: &RunKey, step: StepId) -> Option<u64> {
        let run = self.stored.find_run(&run.id)?;
        let mut on_step = self.attempts.0.iter().filter(|it| it.run == run && it.step == step);
        on_step.find(|attempt| attempt.lock_ends_at > self.now).map(|attempt| attempt.id)
    }

    fn attempt(&mut self, id: u64) -> Option<&mut Attempt> {
        self.attempts.0.iter_mut().find(|attempt| attempt.id == id)
    }

    fn lock_step(&mut self, lock: &StepLock) -> bool {
        if self.lock_holder(&lock.run, lock.step).is_some_and(|holder| holder != lock.attempt) {
            self.meet("waits-for-lock");
            return false;
        }
        let claimed_at = self.attempt(lock.attempt).and_then(|attempt| attempt.claimed_at);
        self.attempts.0.retain(|attempt| attempt.id != lock.attempt);
        self.attempts.0.push(Attempt {
            id: lock.attempt,
            run: self.stored.find_run(&lock.run.id).unwrap(),
            step: lock.step,
            process: self.process,
            task: tokio::task::id(),
            locked_at: self.now,
            lock_ends_at: self.now + lock.length,
            claimed_at,
            is_over: false,
        });
        true
    }

    fn renew_lock(&mut self, lock: &StepLock) -> Renewal {
        let is_held = self.lock_holder(&lock.run, lock.step) == Some(lock.attempt);
        if is_held {
            self.attempt(lock.attempt).unwrap().lock_ends_at = self.now + lock.length;
        }
        let record = &self.stored.runs[self.stored.find_run(&lock.run.id).unwrap()].record;
        Renewal { is_held, fence: Some(record.fence), cancel_requested: record.cancel_requested }
    }

    /// Whether an attempt that has claimed its step lives, or cannot yet be known to be dead.
    pub(in crate::engine::simulation) fn has_live_attempt(&self) -> bool {
        self.attempts.0.iter().filter(|attempt| attempt.claimed_at.is_some()).any(|attempt| {
            let lives = !attempt.is_over && !self.processes[attempt.process].is_dead;
            lives || attempt.lock_ends_at > self.now
        })
    }

    /// For a commit that has just replaced the session `before`.
    pub(in crate::engine::simulation) fn check_claims(&mut self, run: usize, before: &Session) {
        let (session, task) = (&self.stored.runs[run].record.session, tokio::task::id());
        let (mut is_allowed, mut has_passed) = (true, false);
        let attempts = &mut self.attempts.0;
        for at in 0..attempts.len() {
            let Attempt { id, step, process, locked_at, .. } = attempts[at];
            if attempts[at].run != run {
                continue;
            }
            let (had, has) =
                (before.claim_on(step) == Some(id), session.claim_on(step) == Some(id));
            let is_writer = attempts[at].task == task;
            if is_writer && has && !had {
                let earlier = attempts.iter().find(|it| Some(it.id) == before.claim_on(step));
                is_allowed &= earlier.is_none_or(|earlier| earlier.claimed_at < Some(locked_at));
                attempts[at].claimed_at = Some(self.now);
            } else if is_writer {
                is_allowed &= had;
            } else if had && !has {
                self.processes[process].is_late = true;
                has_passed = true;
            }
        }
        if has_passed {
            self.meet("claim-passed");
        }
        self.check(is_allowed, "a late attempt writes nothing");
    }
}

#[async_trait::async_trait]
impl StepLocks for Connection {
    async fn lock_step(&self, lock: &StepLock) -> Result<bool> {
        self.write(|world| world.lock_step(lock)).await
    }

    async fn renew_lock(&self, lock: &StepLock) -> Result<Renewal> {
        self.write(|world| world.renew_lock(lock)).await
    }

    async fn unlock_step(&self, lock: &StepLock) -> Result<()> {
        if let Some(attempt) = self.shared.world().attempt(lock.attempt) {
            attempt.is_over = true;
        }
        self.write(|world| {
            if let Some(attempt) = world.attempt(lock.attempt) {
                attempt.lock_ends_at = Duration::ZERO;
            }
        })
        .await
    }

    async fn lock_holder(&self, run: &RunKey, step: StepId) -> Result<Option<u64>> {
        self.read(|world| world.lock_holder(run, step)).await
    }

    /// Nobody here reads the events of a run on Temporal, so a late one does no harm.
    async fn publish_locked(&self, _: &StepLock, root: &RunKey, events: Vec<Event>) -> Result<()> {
        self.publish(root, events).await
    }
}
