//! What an engine needs whose workers share a session through the store.

use super::{Session, Start, Status, StepId};

impl Session {
    /// The steps that were handed out and have neither a receipt nor stalled.
    pub(crate) fn under_way(&self) -> impl Iterator<Item = Start> {
        self.pending.iter().filter_map(|(&id, pending)| {
            let cancelled = match pending.status {
                Status::Running => false,
                Status::Cancelling => true,
                Status::Due | Status::Waiting | Status::Stalled(_) => return None,
            };
            Some(pending.start(id, cancelled))
        })
    }

    /// Makes `attempt` the one that may finish a step. An earlier one then counts as interrupted.
    /// False if the step is not under way.
    pub(crate) fn claim(&mut self, step: StepId, attempt: u64) -> bool {
        let pending = self.pending.get_mut(&step);
        let pending =
            pending.filter(|it| matches!(it.status, Status::Running | Status::Cancelling));
        let Some(pending) = pending else { return false };
        pending.interrupted |=
            pending.claim.replace(attempt).is_some_and(|earlier| earlier != attempt);
        true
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
