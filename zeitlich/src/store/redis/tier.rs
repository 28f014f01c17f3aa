//! What the store needs of a cold tier, and what it keeps there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::damaged;
use crate::session::origin::LastSandbox;
use crate::store::{Result, ThreadKey};
use crate::types::state_history::StateChange;
use crate::types::{RunId, StoreError, StoreErrorKind, ThreadId};

pub(super) const ARCHIVE_FORMAT: u32 = 1;

#[async_trait::async_trait]
pub(super) trait ColdTier: Send + Sync {
    fn url(&self) -> &str;
    fn folder(&self, thread: &ThreadKey) -> Folder;

    async fn put(&self, folder: &Folder, version: u64, json: Vec<u8>) -> Result<()>;
    async fn get(&self, folder: &Folder, version: u64) -> Result<Option<Vec<u8>>>;
    async fn versions(&self, folder: &Folder) -> Result<Vec<Version>>;
    /// Deleting what is gone succeeds.
    async fn delete(&self, folder: &Folder, version: u64) -> Result<()>;
    /// Every archive of a namespace.
    async fn list(&self, namespace: &Arc<str>) -> Result<Vec<(Folder, Version)>>;

    /// The id of the store that a namespace's archives belong to.
    async fn owner(&self, namespace: &str) -> Result<Option<String>>;
    async fn set_owner(&self, namespace: &str, id: &str) -> Result<()>;
}

/// Where the archives of one thread are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Folder {
    pub(super) namespace: Arc<str>,
    /// `t-` and the thread's id, or `t.` and a hash of that.
    pub(super) name: String,
}

impl Folder {
    pub(super) fn thread(&self) -> Option<ThreadId> {
        self.name.strip_prefix("t-").map(ThreadId::from)
    }
}

/// One archive in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    /// The version of the thread that it holds.
    pub(super) number: u64,
    pub(super) written_at: SystemTime,
}

/// The first release did not write `id`, `state_changes`, `rested` and `last_run`.
#[derive(Serialize, Deserialize)]
pub(super) struct Archived {
    pub(super) format: u32,
    pub(super) id: Option<ThreadId>,
    pub(super) owner: Option<ThreadId>,
    pub(super) children: Vec<String>,
    pub(super) state: Option<Value>,
    pub(super) state_version: u64,
    #[serde(default)]
    pub(super) state_changes: Vec<StateChange>,
    pub(super) left: LastSandbox,
    pub(super) rested: Option<i64>,
    pub(super) last_run: Option<ArchivedRun>,
    pub(super) messages: Vec<Box<RawValue>>,
}

/// A thread's last run, whose metadata holds the thread's settings.
#[derive(Serialize, Deserialize)]
pub(super) struct ArchivedRun {
    pub(super) id: RunId,
    /// Those of its hash in Redis.
    pub(super) fields: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Versioned {
    format: u32,
}

impl Archived {
    pub(super) async fn read(
        cold: &dyn ColdTier,
        folder: &Folder,
        version: u64,
    ) -> Result<Option<Self>> {
        let Some(json) = cold.get(folder, version).await? else { return Ok(None) };
        if serde_json::from_slice::<Versioned>(&json).map_err(damaged)?.format > ARCHIVE_FORMAT {
            let message = format!("a newer zeitlich wrote the archive `{}`; upgrade", folder.name);
            return Err(StoreError::new(StoreErrorKind::TooNew, message));
        }
        serde_json::from_slice(&json).map(Some).map_err(damaged)
    }

    pub(super) async fn write(
        &self,
        cold: &dyn ColdTier,
        folder: &Folder,
        version: u64,
    ) -> Result<()> {
        cold.put(folder, version, serde_json::to_vec(self).map_err(damaged)?).await
    }

    pub(super) fn has_same_messages(&self, other: &Self) -> bool {
        self.messages.iter().map(|it| it.get()).eq(other.messages.iter().map(|it| it.get()))
    }
}
