//! The history of a thread's state, and its repair.

use super::fields::{json, parse};
use super::{Batch, Keys, RedisStore};
use crate::store::{Result, StateRepair, ThreadKey};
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
    pub(super) async fn write_repair(&self, repair: &StateRepair) -> Result<bool> {
        let StateRepair { thread, version, state_version, fences, state, change } = repair;
        let Some(head) = self.head_at(thread, *version).await? else { return Ok(false) };
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let (key, mut batch) = (keys.thread(id), self.batch(&keys));
        batch.expect(&key, "version", version).expect(&key, "state_version", state_version);
        for fence in fences {
            batch.expect(&keys.run(&fence.run.id), "fence", fence.value);
        }
        batch.add(("HSET", &key, "state", json(state)?)).add(("HINCRBY", &key, "state_version", 1));
        add_change(&mut batch, &keys, id, change)?;
        if head.record.writer.is_some() {
            return batch.write().await;
        }
        // An archive holds the state of its version.
        batch.add(("HINCRBY", &key, "version", 1));
        self.warm(&mut batch, &key, thread, &head, head.record.length).await?;
        self.restart_expiry(&mut batch, &keys, id).await?;
        let written = batch.write().await?;
        if written && let Err(error) = self.move_to_cold_tier(thread).await {
            tracing::warn!(thread = id, %error, "the thread stays in Redis until its next run ends");
        }
        Ok(written)
    }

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
