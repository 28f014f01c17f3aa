//! Which sandboxes and snapshots must not be removed from under a run or a thread.

use super::origin::{LastSandbox, Origin};
use super::{KeptId, KeptResource, Session};

impl Session {
    /// What the run starts from or works in, and what its subagents have passed up to it.
    pub(crate) fn needs(&self) -> Vec<KeptId> {
        let mut needs: Vec<_> = self.owned.kept.iter().map(KeptResource::id).collect();
        let Some(plan) = &self.plan.sandbox else { return needs };
        let provider = &plan.provider.id;
        needs.extend(plan.origins.candidates.iter().filter_map(|origin| match origin {
            Origin::Take(id) | Origin::Borrow(id) | Origin::Fork(id) | Origin::Copy(id) => {
                Some(KeptId::of_sandbox(provider, id))
            }
            Origin::Restore(snapshot) => Some(KeptId::of_snapshot(snapshot)),
            Origin::New | Origin::Skip => None,
        }));
        needs.extend(self.live_sandbox().map(|live| KeptId::of_sandbox(provider, &live.id)));
        needs
    }
}

impl LastSandbox {
    /// What the thread's next run may start from.
    pub(crate) fn id(&self) -> Option<KeptId> {
        match self {
            Self::Sandbox { provider, id, .. } => Some(KeptId::of_sandbox(provider, id)),
            Self::Snapshot(snapshot) => Some(KeptId::of_snapshot(snapshot)),
            Self::Nothing | Self::Lost => None,
        }
    }
}
