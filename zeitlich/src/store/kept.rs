//! The list of what outlives runs at providers. It outlives their records too, so nothing that
//! costs money is forgotten when a run is deleted or expires.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::sandbox::SandboxSnapshot;
use crate::session::Keepsake;
use crate::{RunContext, RunId, SandboxId, ThreadId};

/// The start of the labels in which the command line stores a run's settings.
const SETTINGS: &str = "zeitlich.";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptRecord {
    pub(crate) item: Keepsake,
    pub(crate) run: RunId,
    pub(crate) thread: ThreadId,
    pub(crate) at: SystemTime,
    /// What the command line needs to make the provider again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) settings: BTreeMap<String, String>,
}

impl KeptRecord {
    pub(crate) fn new(item: Keepsake, run: &RunContext) -> Self {
        let settings = run.metadata.iter().filter(|(label, _)| label.starts_with(SETTINGS));
        Self {
            item,
            run: run.run_id.clone(),
            thread: run.thread_id.clone(),
            at: SystemTime::now(),
            settings: settings.map(|(label, value)| (label.clone(), value.clone())).collect(),
        }
    }
}

/// A snapshot of `checkpoint: every_turn`.
#[derive(Clone, Debug)]
pub(crate) struct StoredCheckpoint {
    /// What to forget it by.
    pub(crate) number: i64,
    pub(crate) record: KeptRecord,
    pub(crate) users: Vec<ThreadId>,
}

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
