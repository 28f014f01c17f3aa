//! The history of a thread's state.

use super::fields::{json, parse};
use super::{Batch, Keys, RedisStore};
use crate::store::{Result, ThreadKey};
use crate::types::state_history::{StateChange, StateHistory};

pub(super) fn add_change(
    batch: &mut Batch<'_>,
    keys: &Keys,
    thread: &str,
    change: &StateChange,
) -> Result<()> {
    batch.add(("RPUSH", keys.thread_states(thread), json(change)?));
    Ok(())
}

impl RedisStore {
    pub(super) async fn read_state_history(&self, thread: &ThreadKey) -> Result<StateHistory> {
        let keys = self.keys(&thread.namespace);
        let mut batch = self.batch(&keys);
        batch.add(("HMGET", keys.thread(&thread.id), "state", "state_version"));
        batch.add(("LRANGE", keys.thread_states(&thread.id), 0, -1));
        let ((state, version), changes): ((Option<String>, Option<u64>), Vec<String>) =
            batch.read().await?;
        Ok(StateHistory {
            state: state.map(|state| parse(&state)).transpose()?,
            version: version.unwrap_or_default(),
            changes: changes.iter().map(|change| parse(change)).collect::<Result<_>>()?,
        })
    }
}
