//! The list of what outlives runs at providers. It outlives their records too, so nothing that
//! costs money is forgotten when a run is deleted or expires.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::RunRecord;
use crate::session::{KeptResource, SandboxRef};
use crate::types::{Kept, RunContext, RunId, SandboxSnapshot, ThreadId, is_setting};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeptRecord {
    pub(crate) item: KeptResource,
    pub(crate) run: RunId,
    pub(crate) thread: ThreadId,
    pub(crate) at: SystemTime,
    /// The labels that chose the run's configuration, which makes the provider again.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) settings: BTreeMap<String, String>,
    /// Whether its snapshot stands for the history of the run's changes, which goes with the run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_history: bool,
}

impl KeptRecord {
    /// `setting_labels` are the keys of the labels that configurations read.
    pub(crate) fn new(item: KeptResource, run: &RunContext, setting_labels: &[&str]) -> Self {
        let settings = run.metadata.iter().filter(|(label, _)| is_setting(setting_labels, label));
        Self {
            item,
            run: run.run_id.clone(),
            thread: run.thread_id.clone(),
            at: SystemTime::now(),
            settings: settings.map(|(label, value)| (label.clone(), value.clone())).collect(),
            is_history: false,
        }
    }

    /// The entry for a run's history, whose key is the run's nonce. `thread` is that of its root.
    pub(crate) fn of_history(
        run: &RunRecord,
        sandbox: &SandboxRef,
        thread: ThreadId,
        setting_labels: &[&str],
    ) -> Self {
        let (SandboxRef { provider, id }, input) = (sandbox, &run.input);
        let snapshot = SandboxSnapshot::new(&provider.id, id, &input.nonce);
        let kept = Kept::Snapshot { agent: input.context.agent.clone(), snapshot };
        let item = KeptResource::new(kept, provider.clone());
        Self {
            thread,
            at: run.started_at,
            is_history: true,
            ..Self::new(item, &input.context, setting_labels)
        }
    }

    /// What names the history, if this is the entry for one.
    pub(crate) fn history(&self) -> Option<&SandboxSnapshot> {
        self.item.kept.snapshot().filter(|_| self.is_history)
    }

    pub(crate) fn is_history_of(&self, run: &RunRecord) -> bool {
        self.history().is_some_and(|history| history.data == run.input.nonce)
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
