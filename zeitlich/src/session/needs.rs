//! Which sandboxes and snapshots must not be removed from under a run or a thread.

use super::origin::{LastSandbox, Origin};
use super::{KeptResource, Session};
use crate::types::{SandboxId, SandboxSnapshot};

/// A short name for a sandbox or a snapshot, which is the same whoever keeps it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeptId(pub(crate) String);

impl KeptId {
    pub(crate) fn of_sandbox(provider: &str, id: &SandboxId) -> Self {
        Self::of(["sandbox", provider, id.as_str()])
    }

    pub(crate) fn of_snapshot(snapshot: &SandboxSnapshot) -> Self {
        Self::of(["snapshot", &snapshot.provider, &snapshot.data])
    }

    /// FNV-1a, since the hashes of the standard library may change between releases.
    fn of(parts: [&str; 3]) -> Self {
        let bytes = parts.into_iter().flat_map(|part| part.bytes().chain([0xff]));
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        Self(format!("{hash:016x}"))
    }
}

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
