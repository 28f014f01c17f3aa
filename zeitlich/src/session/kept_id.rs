//! Naming what outlives a run.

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

    pub(crate) fn of_request(provider: &str, key: &str) -> Self {
        Self::of(["request", provider, key])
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
