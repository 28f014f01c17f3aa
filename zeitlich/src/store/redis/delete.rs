//! Deleting runs, and threads from every tier.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use super::{Batch, Keys, RedisStore, checkpoints};
use crate::store::{DeletePlan, Key, Result, ThreadKey, ThreadRefs};
use crate::types::{RunId, ThreadId};
use crate::util::time::{millis, time, timestamp};

/// How long after a delete an upload that began before it is still known to be void.
const GRAVE_LIFE: Duration = Duration::from_secs(7 * 86_400);
/// How many entries of an index one request reads.
const PAGE: usize = 500;
/// The version in the references of an expired thread. No thread has it.
const EXPIRED: u64 = 0;

impl RedisStore {
    pub(super) async fn read_refs(&self, thread: &ThreadKey) -> Result<Option<ThreadRefs>> {
        let Some(head) = self.head(thread).await? else {
            // Deleting what an expired thread left frees its id.
            return Ok(self.expired_at(thread).await?.map(|rested_at| ThreadRefs {
                id: thread.id.clone(),
                version: EXPIRED,
                edition: 0,
                writer: None,
                rested_at,
                holds: BTreeSet::new(),
                holders: BTreeSet::new(),
            }));
        };
        let (keys, id) = (self.keys(&thread.namespace), thread.id.as_str());
        let mut batch = self.batch(&keys);
        batch.add(("HMGET", keys.thread(id), "edition", "rested"));
        batch
            .add(("SMEMBERS", keys.thread_children(id)))
            .add(("SMEMBERS", keys.thread_holders(id)));
        type Numbers = (Option<u64>, Option<i64>);
        let ((edition, rested), holds, named): (Numbers, Vec<String>, Vec<String>) =
            batch.read().await?;
        let named: BTreeSet<_> =
            named.into_iter().map(ThreadId::from).chain(head.record.owner).collect();
        // A holder may have expired, or its id may be another thread's by now.
        for holder in &named {
            batch.add(("SISMEMBER", keys.thread_children(holder), id));
        }
        let holders = named.into_iter().zip(batch.read::<Vec<bool>>().await?);
        Ok(Some(ThreadRefs {
            id: thread.id.clone(),
            version: head.record.version,
            edition: edition.unwrap_or_default(),
            writer: head.record.writer,
            rested_at: time(rested.unwrap_or_default()),
            holds: holds.into_iter().map(ThreadId::from).collect(),
            holders: holders.filter_map(|(holder, holds)| holds.then_some(holder)).collect(),
        }))
    }

    pub(super) async fn threads_idle_since(
        &self,
        namespace: &str,
        since: SystemTime,
    ) -> Result<Vec<ThreadId>> {
        let keys = self.keys(namespace);
        self.adopt_all(&keys).await?;
        let mut idle = self.expired_by(&keys, since).await?;
        for page in self.list_threads(namespace, "", u32::MAX).await?.chunks(PAGE) {
            let mut batch = self.batch(&keys);
            for id in page {
                batch.add(("HGET", keys.thread(id), "rested")).add((
                    "HEXISTS",
                    keys.thread(id),
                    "writer",
                ));
            }
            let found = page.iter().zip(batch.read::<Vec<(Option<i64>, bool)>>().await?);
            let found = found.filter(|(_, (rested, busy))| !busy && is_by(*rested, since));
            idle.extend(found.map(|(id, _)| id.clone()));
        }
        Ok(idle)
    }

    pub(super) async fn runs_ended_by(
        &self,
        namespace: &str,
        by: SystemTime,
    ) -> Result<Vec<RunId>> {
        let (keys, mut ended, mut after) = (self.keys(namespace), Vec::new(), 0);
        loop {
            let mut batch = self.batch(&keys);
            let range = (format!("({after}"), "+inf", "WITHSCORES", "LIMIT", 0, PAGE);
            let (page,): (Vec<(String, i64)>,) =
                batch.add(("ZRANGEBYSCORE", keys.runs("", false), range)).read().await?;
            let Some((_, last)) = page.last() else { return Ok(ended) };
            after = *last;
            for (id, _) in &page {
                batch.add(("HGET", keys.run(id), "ended"));
            }
            let found = page.into_iter().zip(batch.read::<Vec<Option<i64>>>().await?);
            ended.extend(found.filter(|(_, at)| is_by(*at, by)).map(|((id, _), _)| id.into()));
        }
    }

    pub(super) async fn remove_runs(
        &self,
        namespace: &str,
        runs: &[RunId],
        by: SystemTime,
    ) -> Result<()> {
        let keys = self.keys(namespace);
        loop {
            let (mut batch, ids) = (self.batch(&keys), runs.iter().map(ToString::to_string));
            let mut found = self.locate(&keys, ids.collect()).await?;
            found.retain(|run| is_by(run.ended, by));
            self.drop_trees(&mut batch, &keys, found).await?;
            if batch.write().await? {
                return Ok(());
            }
        }
    }

    pub(super) async fn remove_threads(&self, plan: &DeletePlan) -> Result<bool> {
        let keys = self.keys(&plan.namespace);
        let mut batch = self.batch(&keys);
        for ThreadRefs { id, version, edition, .. } in plan.to_delete.iter().chain(&plan.to_keep) {
            let key = keys.thread(id);
            match *version {
                EXPIRED => batch.expect_none(&key, "version"),
                _ => batch.expect(&key, "version", version).expect(&key, "edition", edition),
            };
        }
        for to_keep in &plan.to_keep {
            batch.add(("HINCRBY", keys.thread(&to_keep.id), "edition", 1));
        }
        for to_delete in &plan.to_delete {
            self.drop_thread(&mut batch, &keys, to_delete).await?;
        }
        let deleted = batch.write().await?;
        self.purge(&plan.namespace).await?;
        Ok(deleted)
    }

    async fn drop_thread(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        thread: &ThreadRefs,
    ) -> Result<()> {
        let (id, key, mut read) = (thread.id.as_str(), keys.thread(&thread.id), self.batch(keys));
        read.add(("HEXISTS", &key, "cold")).add(("LRANGE", keys.thread_runs(id), 0, -1));
        let (is_cold, runs): (bool, Vec<String>) = read.read().await?;
        if is_cold {
            self.cold_tier(keys).await?;
        }
        let mut runs = self.locate(keys, runs).await?;
        // The id of a run that has expired may have gone to a run on another thread.
        runs.retain(|run| run.thread == id);
        self.drop_trees(batch, keys, runs).await?;
        for holder in &thread.holders {
            batch.add(("SREM", keys.thread_children(holder), id));
        }
        for held in &thread.holds {
            batch.add(("SREM", keys.thread_holders(held), id));
        }
        checkpoints::remove_all(batch, keys, id, &self.checkpoints(keys, id).await?);
        batch.add(("DEL", &keys.of_thread(id))).add(("ZREM", keys.threads(), id));
        batch.add(("HDEL", keys.last_sandboxes(), id)).add(("HDEL", keys.expired(), id));
        if self.cold.is_some() {
            // Until its archive is gone too, this keeps the thread from being found there.
            batch.add(("HSET", &key, ("deleted", 1), ("version", thread.version + 1)));
            batch.add(("SADD", keys.deleted(), id));
            batch.add(("HSET", keys.tombstone(id), "version", thread.version));
            batch.add(("PEXPIRE", keys.tombstone(id), millis(GRAVE_LIFE)));
        }
        Ok(())
    }

    /// Adds what deletes runs with all runs below them.
    async fn drop_trees(
        &self,
        batch: &mut Batch<'_>,
        keys: &Keys,
        mut level: Vec<Located>,
    ) -> Result<()> {
        let mut recipients = BTreeSet::new();
        while !level.is_empty() {
            let mut read = self.batch(keys);
            for Located { id, number, parent, thread, .. } in level {
                batch.expect(&keys.run(&id), "number", number).add(("DEL", keys.of_run(&id)));
                batch.add(("LREM", keys.thread_runs(&thread), 0, &id));
                for only_open in [false, true] {
                    batch.add(("ZREM", keys.runs(&parent, only_open), &id));
                }
                read.add(("ZRANGE", keys.runs(&id, false), 0, -1));
                recipients.insert((thread, id));
            }
            level = self.locate(keys, read.read::<Vec<Vec<String>>>().await?.concat()).await?;
        }
        for thread in recipients.iter().map(|(thread, _)| thread).collect::<BTreeSet<_>>() {
            let key = keys.inbox_keys(thread);
            let (inbox,): (HashMap<String, String>,) =
                self.batch(keys).add(("HGETALL", &key)).read().await?;
            for (entry, run) in inbox {
                if recipients.contains(&(thread.clone(), run)) {
                    batch.add(("HDEL", &key, entry));
                }
            }
        }
        Ok(())
    }

    /// Those of the runs that exist.
    async fn locate(&self, keys: &Keys, ids: Vec<String>) -> Result<Vec<Located>> {
        let mut batch = self.batch(keys);
        for id in &ids {
            batch.add(("HMGET", keys.run(id), "number", "ended", "parent", "thread"));
        }
        let found: Vec<Vec<Option<String>>> = batch.read().await?;
        let located = ids.into_iter().zip(found).filter_map(|(id, fields)| {
            let [number, ended, parent, thread] = fields.try_into().ok()?;
            let ended = ended.and_then(|at| at.parse().ok());
            Some(Located {
                id,
                number: number?,
                ended,
                parent: parent.unwrap_or_default(),
                thread: thread?,
            })
        });
        Ok(located.collect())
    }

    /// The version up to which archives under this id are those of a deleted thread.
    pub(super) async fn buried(&self, thread: &ThreadKey) -> Result<Option<u64>> {
        let keys = self.keys(&thread.namespace);
        let (version,) =
            self.batch(&keys).add(("HGET", keys.tombstone(&thread.id), "version")).read().await?;
        Ok(version)
    }

    /// Finishes every delete in a namespace, also those that a crash interrupted.
    pub(super) async fn purge(&self, namespace: &str) -> Result<()> {
        let keys = self.keys(namespace);
        let (deleted,): (Vec<String>,) =
            self.batch(&keys).add(("SMEMBERS", keys.deleted())).read().await?;
        for id in deleted {
            let cold = self.cold_tier(&keys).await?;
            let thread = Key::new(keys.namespace(), ThreadId::from(&id));
            let folder = cold.folder(&thread);
            let versions = cold.versions(&folder).await?;
            // Listed before this check, the versions cannot be a new thread's of the same id.
            let Some(head) = self.hot_head(&thread).await?.filter(|head| head.deleted) else {
                continue;
            };
            for version in versions {
                cold.delete(&folder, version.number).await?;
            }
            let (key, mut batch) = (keys.thread(&id), self.batch(&keys));
            batch.expect(&key, "version", head.record.version).add(("DEL", &key));
            batch.add(("SREM", keys.deleted(), &id)).write().await?;
        }
        Ok(())
    }
}

/// A run, with what tells which indexes have it.
struct Located {
    id: String,
    number: String,
    ended: Option<i64>,
    /// Empty for a root.
    parent: String,
    thread: String,
}

fn is_by(at: Option<i64>, limit: SystemTime) -> bool {
    at.is_some_and(|at| at <= timestamp(limit))
}
