//! What an engine needs whose workers share a session through the store.

use std::time::SystemTime;

use super::{Session, StepId};

impl Session {
    /// Makes `attempt` the one that may finish a step. An earlier one then counts as interrupted.
    /// False if the step is not under way.
    pub(crate) fn claim(&mut self, step: StepId, attempt: u64) -> bool {
        let now = self.now();
        let Some(pending) = self.pending.get_mut(&step).filter(|it| it.is_under_way()) else {
            return false;
        };
        let earlier = pending.claim.replace(attempt);
        if earlier != Some(attempt) {
            pending.interrupted |= earlier.is_some();
            pending.claimed_at = now;
            pending.worked_before = self.timers.worked;
        }
        true
    }

    /// Whether a step is to end soon.
    pub(crate) fn is_cancelled(&self, step: StepId) -> bool {
        self.pending.get(&step).is_some_and(|it| self.stopped_steps()(it))
    }

    /// When the attempt that has the claim began.
    pub(crate) fn claimed_at(&self, step: StepId) -> Option<SystemTime> {
        self.pending.get(&step)?.claimed_at
    }

    /// Rises whenever messages leave the thread.
    pub(crate) fn cuts(&self) -> u32 {
        self.progress.cuts
    }

    pub(crate) fn claim_on(&self, step: StepId) -> Option<u64> {
        self.pending.get(&step)?.claim
    }

    /// Fills in the provider that a client without providers could not know, by its slot's name.
    pub(crate) fn bind_provider(&mut self, behind: impl FnOnce(&str) -> Option<String>) {
        if let Some(plan) = self.plan.sandbox.as_mut().filter(|it| it.provider.id.is_empty()) {
            plan.provider.id = behind(&plan.provider.name).unwrap_or_default();
        }
    }
}
