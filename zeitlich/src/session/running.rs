//! What is going on in a run: its steps under way, and the sandboxes that must not expire.

use super::{SandboxRef, Session, Step};

impl Session {
    /// The steps that were handed out and have neither a result nor stalled.
    #[cfg(any(feature = "temporal", test))]
    pub(crate) fn under_way(&self) -> impl Iterator<Item = super::Start> {
        use super::Status;

        self.pending.iter().filter_map(|(&id, pending)| {
            let cancelled = match pending.status {
                Status::Running => false,
                Status::Cancelling => true,
                Status::Due | Status::Waiting | Status::Stalled(_) => return None,
            };
            Some(pending.start(id, cancelled, &self.batch, &self.speaker))
        })
    }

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
