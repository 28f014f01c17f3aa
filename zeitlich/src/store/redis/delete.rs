//! Deleting threads from every tier.

use std::time::Duration;

use super::threads::Head;
use super::{RedisStore, checkpoints};
use crate::ThreadId;
use crate::store::time::millis;
use crate::store::{Key, Result, ThreadKey};

/// How long after a delete an upload that began before it is still known to be void.
const GRAVE_LIFE: Duration = Duration::from_secs(7 * 86_400);

impl RedisStore {
    pub(super) async fn remove_thread(&self, thread: &ThreadKey, version: u64) -> Result<bool> {
        let Some(head) = self.head_at(thread, version).await? else { return Ok(false) };
        let keys = self.keys(&thread.namespace);
        let mut batch = self.batch(&keys);
        if let Some(owner) = &head.record.owner {
            batch.add(("SREM", keys.thread_children(owner), thread.id.as_str()));
        }
        for (id, Head { record, cold, .. }) in self.family(thread, head).await? {
            if cold {
                self.cold_tier()?;
            }
            let (id, key) = (id.as_str(), keys.thread(&id));
            batch.expect(&key, "version", record.version).expect_none(&key, "deleted");
            let (runs,): (Vec<String>,) =
                self.batch(&keys).add(("LRANGE", keys.thread_runs(id), 0, -1)).read().await?;
            for (run, letters) in runs.iter().map(|run| (keys.run(run), keys.letters(run))) {
                // The id of a run that has expired may have gone to a run on another thread.
                batch.add_if(
                    (&run, "thread", id),
                    ("HDEL", &run, "title", "prompt", "files", "text"),
                );
                batch.add_if((&run, "thread", id), ("DEL", letters));
            }
            checkpoints::remove_all(&mut batch, &keys, id, &self.checkpoints(&keys, id).await?);
            batch.add(("DEL", &keys.of_thread(id))).add(("ZREM", keys.threads(), id));
            if self.cold.is_some() {
                // Until its archive is gone too, this keeps the thread from being found there.
                batch.add(("HSET", &key, ("deleted", 1), ("version", record.version + 1)));
                batch.add(("SADD", keys.deleted(), id));
                batch.add(("HSET", keys.grave(id), "version", record.version));
                batch.add(("PEXPIRE", keys.grave(id), millis(GRAVE_LIFE)));
            }
        }
        let deleted = batch.write().await?;
        self.purge(&thread.namespace).await?;
        Ok(deleted)
    }

    /// A thread and those of all subagents below it, also those that only the cold tier knows.
    async fn family(&self, thread: &ThreadKey, head: Head) -> Result<Vec<(ThreadId, Head)>> {
        let keys = self.keys(&thread.namespace);
        let (mut family, mut next) = (vec![(thread.id.clone(), head)], 0);
        while let Some(owner) = family.get(next).map(|(id, _)| id.clone()) {
            let (children,): (Vec<String>,) =
                self.batch(&keys).add(("SMEMBERS", keys.thread_children(&owner))).read().await?;
            for id in children.into_iter().map(ThreadId::from).filter(|id| *id != thread.id) {
                let head = self.head(&thread.sibling(id.clone())).await?;
                let owned = head.filter(|head| head.record.owner.as_ref() == Some(&owner));
                family.extend(owned.map(|head| (id, head)));
            }
            next += 1;
        }
        Ok(family)
    }

    /// The version up to which archives under this id are those of a deleted thread.
    pub(super) async fn buried(&self, thread: &ThreadKey) -> Result<Option<u64>> {
        let keys = self.keys(&thread.namespace);
        let (version,) =
            self.batch(&keys).add(("HGET", keys.grave(&thread.id), "version")).read().await?;
        Ok(version)
    }

    /// Finishes every delete in a namespace, also those that a crash interrupted.
    pub(super) async fn purge(&self, namespace: &str) -> Result<()> {
        let keys = self.keys(namespace);
        let (deleted,): (Vec<String>,) =
            self.batch(&keys).add(("SMEMBERS", keys.deleted())).read().await?;
        for id in deleted {
            let (cold, thread) =
                (self.cold_tier()?, Key { namespace: namespace.into(), id: ThreadId::from(&id) });
            let versions = cold.versions(&thread).await?;
            // Listed before this check, the versions cannot be a new thread's of the same id.
            let Some(head) = self.hot_head(&thread).await?.filter(|head| head.deleted) else {
                continue;
            };
            for version in versions {
                cold.delete(&thread, version).await?;
            }
            let (key, mut batch) = (keys.thread(&id), self.batch(&keys));
            batch.expect(&key, "version", head.record.version).add(("DEL", &key));
            batch.add(("SREM", keys.deleted(), &id)).write().await?;
        }
        Ok(())
    }
}
