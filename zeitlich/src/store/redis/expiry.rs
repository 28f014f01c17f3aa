//! Which keys have a time to live: those of threads and runs that no open run needs.

use std::collections::HashSet;

use super::{Batch, Keys, RedisStore};
use crate::store::{Commit, Result};

impl RedisStore {
    /// Starts the expiry of a root that ends, of all runs below it, and of their threads.
    pub(super) async fn expire_tree(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        commit: &Commit,
    ) -> Result<()> {
        let (Some(expiry), root) = (self.expiry, &commit.run) else { return Ok(()) };
        let mut read = self.batch(keys);
        let (mut runs,): (Vec<String>,) =
            read.add(("LRANGE", keys.descendants(root), 0, -1)).read().await?;
        runs.push(root.to_string());
        for id in &runs {
            read.add(("HGET", keys.run(id), "thread"));
            // Recent events have a shorter life of their own.
            for key in keys.of_run(id).into_iter().filter(|key| *key != keys.events(id)) {
                batch.add(("PEXPIRE", key, expiry));
            }
        }
        batch.add(("DEL", keys.descendants(root)));
        let threads: Vec<Option<String>> = read.read().await?;
        self.start_expiry(batch, keys, threads.into_iter().flatten().collect()).await
    }

    /// With a cold tier, what stays in Redis is small and is how threads are listed, so it stays.
    pub(super) async fn start_expiry(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        threads: Vec<String>,
    ) -> Result<()> {
        let (Some(expiry), None) = (self.expiry, &self.cold) else { return Ok(()) };
        for id in self.with_descendants(keys, threads).await? {
            // A subagent's thread can have a run of its own.
            let idle = (&*keys.thread(&id), "writer", "");
            for key in keys.of_thread(&id) {
                batch.add_if(idle, ("PEXPIRE", key, expiry));
            }
        }
        Ok(())
    }

    pub(super) async fn stop_expiry(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        threads: Vec<String>,
    ) -> Result<()> {
        let plan = self.with_descendants(keys, threads).await?;
        for key in plan.iter().flat_map(|id| keys.of_thread(id)) {
            batch.add(("PERSIST", key));
        }
        Ok(())
    }

    /// Some threads, and those of all subagents below them.
    async fn with_descendants(
        &self,
        keys: &Keys,
        mut level: Vec<String>,
    ) -> Result<HashSet<String>> {
        let mut found = HashSet::new();
        while !level.is_empty() {
            let mut batch = self.batch(keys);
            for id in &level {
                batch.add(("SMEMBERS", keys.thread_children(id)));
            }
            found.extend(level);
            let children = batch.read::<Vec<Vec<String>>>().await?.into_iter().flatten();
            level = children.filter(|id| !found.contains(id)).collect();
        }
        Ok(found)
    }
}
