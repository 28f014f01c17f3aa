//! The lists and deletes that a runtime asks its store for, of which the simulation uses few.

use std::time::SystemTime;

use serde_json::Value;

use super::Connection;
use crate::session::KeptId;
use crate::store::{
    Catalog, DeletePlan, KeptRecord, Result, Retention, RunKey, RunQuery, RunRecord, StateRepair,
    StoredCheckpoint, ThreadKey, ThreadRefs,
};
use crate::types::journal::Entry;
use crate::types::message::Message;
use crate::types::{Kept, RunId, ThreadId};

/// Implements a trait, with a panic for each operation that is given only by its signature.
macro_rules! implement {
    (
        $trait:ident { $(async fn $name:ident(&self $(, $argument:ident: $type:ty)*) -> $out:ty;)* }
        $($used:tt)*
    ) => {
        #[async_trait::async_trait]
        impl $trait for Connection {
            $(async fn $name(&self $(, _: $type)*) -> $out {
                unreachable!("nothing in the simulation calls `{}`", stringify!($name))
            })*
            $($used)*
        }
    };
}

implement! {
    Catalog {
        async fn journal(&self, root: &RunKey, after: u32, limit: u32) -> Result<Vec<Entry>>;
        async fn threads(&self, namespace: &str, after: &str, limit: u32) -> Result<Vec<ThreadId>>;
        async fn import(&self, thread: &ThreadKey, all: &[Message], state: Option<&Value>) -> Result<bool>;
        async fn truncate(&self, thread: &ThreadKey, version: u64, length: u32) -> Result<bool>;
        async fn namespaces(&self) -> Result<Vec<String>>;
        async fn repair_state(&self, repair: &StateRepair) -> Result<bool>;
    }

    #[cfg(feature = "schedules")]
    async fn last_tick(&self, _: &crate::store::Key<String>) -> Result<Option<SystemTime>> {
        unreachable!("the simulation has no schedule")
    }

    #[cfg(feature = "schedules")]
    async fn swap_tick(&self, _: &crate::store::Key<String>, _: Option<SystemTime>, _: SystemTime) -> Result<bool> {
        unreachable!("the simulation has no schedule")
    }

    /// Only the open runs are asked for.
    async fn runs(&self, _: &str, query: RunQuery) -> Result<Vec<RunRecord>> {
        self.read(|world| {
            let records = world.stored.runs.iter().map(|run| &run.record);
            records.filter(|it| it.parent == query.parent && !it.session.has_ended()).cloned().collect()
        })
        .await
    }

    async fn recipient(&self, thread: &ThreadKey, key: &str) -> Result<Option<RunId>> {
        self.read(|world| {
            let mut runs = world.stored.runs.iter().filter(|run| run.record.thread() == *thread);
            let found = runs.find(|run| run.inbox.iter().any(|entry| entry.key() == key));
            found.map(|run| run.record.key.id.clone())
        })
        .await
    }

    /// Only an outcome lists these, and the promises read the store itself.
    async fn checkpoints_by(&self, _: &RunKey) -> Result<Vec<Kept>> {
        self.read(|_| Vec::new()).await
    }
}

implement! {
    Retention {
        async fn refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>>;
        async fn delete_threads(&self, plan: &DeletePlan) -> Result<bool>;
        async fn idle_threads(&self, namespace: &str, since: SystemTime) -> Result<Vec<ThreadId>>;
        async fn ended_runs(&self, namespace: &str, by: SystemTime) -> Result<Vec<RunId>>;
        async fn delete_runs(&self, namespace: &str, runs: &[RunId], by: SystemTime) -> Result<()>;
        async fn reclaim(&self, namespace: &str) -> Result<()>;
        async fn forget_checkpoint(&self, namespace: &str, number: i64) -> Result<()>;
        async fn last_sandboxes(&self, namespace: &str) -> Result<Vec<(ThreadId, KeptId)>>;
    }

    async fn stored_checkpoints(&self, _: &str, _: bool) -> Result<Vec<StoredCheckpoint>> {
        let stored = |record| StoredCheckpoint { number: 0, record, users: Vec::new() };
        self.read(|world| world.stored.checkpoints.iter().cloned().map(stored).collect()).await
    }

    async fn kept(&self, _: &str) -> Result<Vec<KeptRecord>> {
        self.read(|world| world.stored.kept.values().cloned().collect()).await
    }

    async fn forget_kept(&self, _: &str, id: &KeptId) -> Result<()> {
        self.write(|world| drop(world.stored.kept.remove(&id.0))).await
    }
}
