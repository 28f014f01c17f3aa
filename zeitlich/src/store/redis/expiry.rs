//! Which keys have a time to live, and which threads have expired.
//!
//! Nothing expires that an open run needs. A thread's last run holds its settings, and so lives for
//! as long as the thread.

use std::collections::HashSet;
use std::time::SystemTime;

use super::fields::damaged;
use super::kept::PAGE;
use super::{Batch, Keys, RedisStore};
use crate::store::{Commit, Result, ThreadKey};
use crate::types::ThreadId;
use crate::util::time::{time, timestamp};

/// How long keys are to live from now on.
#[derive(Clone, Copy)]
pub(super) enum Life {
    Endless,
    Millis(u64),
    Unchanged,
}

impl Life {
    fn give(self, batch: &mut Batch<'_>, keys: impl IntoIterator<Item = String>) {
        for key in keys {
            match self {
                Self::Endless => batch.add(("PERSIST", key)),
                Self::Millis(millis) => batch.add(("PEXPIRE", key, millis)),
                Self::Unchanged => return,
            };
        }
    }
}

/// Some root runs with all runs below them.
#[derive(Default)]
struct Trees {
    keys: Vec<String>,
    threads: Vec<String>,
}

impl RedisStore {
    /// Starts the expiry of a root that ends, of all runs below it, and of their threads.
    pub(super) async fn expire_tree(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        commit: &Commit,
    ) -> Result<()> {
        let Some(expiry) = self.expiry else { return Ok(()) };
        if self.cold.is_some() {
            return self.expire_earlier_run(batch, keys, commit, expiry).await;
        }
        let tree = self.trees(keys, vec![commit.run.to_string()]).await?;
        self.start_expiry(batch, keys, tree.threads).await?;
        Life::Millis(expiry).give(batch, tree.keys);
        Ok(())
    }

    /// The thread stays, so the run that ends does too. The one before it is now free to go.
    async fn expire_earlier_run(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        commit: &Commit,
        expiry: u64,
    ) -> Result<()> {
        let Some(earlier) = self.run_from_end(keys, commit.thread.as_str(), -2).await? else {
            return Ok(());
        };
        let (ended,): (Option<i64>,) =
            self.batch(keys).add(("HGET", keys.run(&earlier), "ended")).read().await?;
        let Some(ended) = ended else { return Ok(()) };
        let age = u64::try_from(timestamp(commit.at) - ended).unwrap_or_default();
        let tree = self.trees(keys, vec![earlier]).await?;
        Life::Millis(expiry.saturating_sub(age)).give(batch, tree.keys);
        Ok(())
    }

    /// Starts the time of an idle thread anew, with that of its last run.
    pub(super) async fn restart_expiry(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        thread: &str,
    ) -> Result<()> {
        let (Some(expiry), None) = (self.expiry, &self.cold) else { return Ok(()) };
        self.start_expiry(batch, keys, vec![thread.to_owned()]).await?;
        let last = self.run_from_end(keys, thread, -1).await?;
        Life::Millis(expiry).give(batch, self.trees(keys, Vec::from_iter(last)).await?.keys);
        Ok(())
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

    /// Gives `life` to all that may expire in a namespace, and takes the time to live off the rest.
    pub(super) async fn set_all_lives(
        &self,
        keys: &Keys,
        life: Life,
        batch: &mut Batch<'_>,
    ) -> Result<()> {
        let open = self.index(keys, &keys.runs("", true)).await?;
        let busy = self.trees(keys, open.clone()).await?.threads;
        let busy = self.with_descendants(keys, busy).await?;
        let mut lasting_runs: HashSet<String> = open.into_iter().collect();
        for page in self.all_threads(keys).await?.chunks(PAGE) {
            let mut read = self.batch(keys);
            for id in page {
                read.add(("HEXISTS", keys.thread(id), "cold"));
                read.add(("LINDEX", keys.thread_runs(id), -1));
            }
            let found: Vec<(bool, Option<String>)> = read.read().await?;
            for (id, (is_cold, last_run)) in page.iter().zip(found) {
                if is_cold || self.cold.is_some() || busy.contains(id) {
                    lasting_runs.extend(last_run);
                    Life::Endless.give(batch, keys.of_thread(id));
                } else {
                    life.give(batch, keys.of_thread(id));
                }
            }
            batch.write().await?;
        }
        for page in self.index(keys, &keys.runs("", false)).await?.chunks(PAGE) {
            let (lasting, others) = page.iter().cloned().partition(|id| lasting_runs.contains(id));
            Life::Endless.give(batch, self.trees(keys, lasting).await?.keys);
            life.give(batch, self.trees(keys, others).await?.keys);
            batch.write().await?;
        }
        Ok(())
    }

    /// Since when a thread is known to be gone although nobody deleted it.
    pub(super) async fn expired_at(&self, thread: &ThreadKey) -> Result<Option<SystemTime>> {
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let mut batch = self.batch(&keys);
        batch.add(("EXISTS", keys.thread(id))).add(("ZSCORE", keys.threads(), id));
        let (exists, listed, since): (bool, Option<String>, Option<i64>) =
            batch.add(("HGET", keys.expired(), id)).read().await?;
        Ok(since.map(time).or(listed.map(|_| SystemTime::now())).filter(|_| !exists))
    }

    /// The threads that were known to have expired `by` then.
    pub(super) async fn expired_by(&self, keys: &Keys, by: SystemTime) -> Result<Vec<ThreadId>> {
        let mut all = self.scan(keys, &keys.expired()).await?;
        all.retain(|(_, since)| since.parse().is_ok_and(|since| time(since) <= by));
        Ok(all.into_iter().map(|(id, _)| id.into()).collect())
    }

    /// A thread's last run for -1, and the one before it for -2, if that still exists.
    pub(super) async fn run_from_end(
        &self,
        keys: &Keys,
        thread: &str,
        index: i8,
    ) -> Result<Option<String>> {
        let mut batch = self.batch(keys);
        let (id,): (Option<String>,) =
            batch.add(("LINDEX", keys.thread_runs(thread), index)).read().await?;
        let Some(id) = id else { return Ok(None) };
        // The id of a run that has expired may have gone to a run on another thread.
        let (on,): (Option<String>,) = batch.add(("HGET", keys.run(&id), "thread")).read().await?;
        Ok((on.as_deref() == Some(thread)).then_some(id))
    }

    async fn trees(&self, keys: &Keys, mut level: Vec<String>) -> Result<Trees> {
        let mut trees = Trees::default();
        while !level.is_empty() {
            let mut batch = self.batch(keys);
            for id in &level {
                batch.add(("HGET", keys.run(id), "thread"));
                batch.add(("ZRANGE", keys.runs(id, false), 0, -1));
                // Recent events have a shorter life of their own.
                trees
                    .keys
                    .extend(keys.of_run(id).into_iter().filter(|key| *key != keys.events(id)));
            }
            let replies: Vec<redis::Value> = batch.read().await?;
            level = Vec::new();
            for pair in replies.chunks(2) {
                let (thread, children): (Option<String>, Vec<String>) =
                    redis::from_redis_value(redis::Value::Array(pair.to_vec())).map_err(damaged)?;
                trees.threads.extend(thread);
                level.extend(children);
            }
        }
        Ok(trees)
    }

    /// The members of a sorted set that may be too large for one request.
    async fn index(&self, keys: &Keys, index: &str) -> Result<Vec<String>> {
        Ok(self.scan_with("ZSCAN", keys, index).await?.into_iter().map(|(id, _)| id).collect())
    }

    /// The ids of all threads, with those of subagents. Some may have expired.
    pub(super) async fn all_threads(&self, keys: &Keys) -> Result<Vec<String>> {
        let mut all = HashSet::new();
        for page in self.index(keys, &keys.threads()).await?.chunks(PAGE) {
            all.extend(self.with_descendants(keys, page.to_vec()).await?);
        }
        Ok(all.into_iter().collect())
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
