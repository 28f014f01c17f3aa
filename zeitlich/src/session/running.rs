//! Which sandboxes must not expire while a run works.

use super::{SandboxRef, Session, Step};

impl Session {
    /// Its own, those that it holds for later calls, and those of the runs above it.
    pub(super) fn running_sandboxes(&self) -> impl Iterator<Item = SandboxRef> {
        let own =
            self.live_sandbox().filter(|own| !self.paused_for_wait && !self.above.contains(own));
        own.into_iter().chain(self.owned.running()).chain(self.above.iter().cloned())
    }

    /// The sandboxes to keep alive during `step`.
    pub(crate) fn kept_alive_by(&self, step: &Step) -> Vec<SandboxRef> {
        let is_paused = |it: &SandboxRef| matches!(step, Step::Pause(paused) | Step::PauseForWait(paused) if paused == it);
        self.running_sandboxes().filter(|it| !is_paused(it)).collect()
    }

    pub(crate) fn keep_alive_for_parent(&mut self, sandboxes: Vec<SandboxRef>) {
        self.above = sandboxes;
    }
}
