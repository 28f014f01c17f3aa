//! The list of what outlives runs at providers. It outlives their records too, so nothing that
//! costs money is forgotten when a run is deleted or expires.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::request::RESERVED_LABELS;
use crate::session::Keepsake;
use crate::{RunContext, RunId, ThreadId};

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
        let settings = run.metadata.iter().filter(|(label, _)| label.starts_with(RESERVED_LABELS));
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
