//! The snapshots of `checkpoint: every_turn`, which forked threads share.

use super::fields::{damaged, json, parse};
use super::kept::PAGE;
use super::{Batch, Keys, RedisStore};
use crate::store::{Commit, KeptRecord, Result, RunKey, StoredCheckpoint, ThreadKey};
use crate::types::{Kept, SandboxSnapshot, ThreadId};

/// From a position on, the thread's files are those of the numbered snapshot, or are unknown.
type Checkpoint = (u32, Option<i64>);

pub(super) fn record(
    batch: &mut Batch<'_>,
    keys: &Keys,
    commit: &Commit,
    position: u32,
    taken: Option<&KeptRecord>,
) -> Result<()> {
    let number = taken.map(|_| uuid::Uuid::new_v4().as_u64_pair().1.cast_signed());
    if let (Some(number), Some(record)) = (number, taken) {
        batch.add(("HSET", keys.snapshots(), number, json(record)?));
        batch.add(("RPUSH", keys.snapshots_by(&commit.root), number));
        if commit.parent.is_some() {
            batch.add(("RPUSH", keys.snapshots_by(&commit.run), number));
        }
    }
    add_all(batch, keys, commit.thread.as_str(), &[(position, number)])
}

pub(super) fn add_all(
    batch: &mut Batch<'_>,
    keys: &Keys,
    thread: &str,
    all: &[Checkpoint],
) -> Result<()> {
    for checkpoint in all {
        batch.add(("RPUSH", keys.thread_checkpoints(thread), json(checkpoint)?));
        if let (_, Some(number)) = checkpoint {
            batch.add(("SADD", keys.snapshot_users(*number), thread));
        }
    }
    Ok(())
}

pub(super) fn remove_all(batch: &mut Batch<'_>, keys: &Keys, thread: &str, all: &[Checkpoint]) {
    batch.add(("DEL", keys.thread_checkpoints(thread)));
    for number in all.iter().filter_map(|(_, number)| *number) {
        batch.add(("SREM", keys.snapshot_users(number), thread));
    }
}

impl RedisStore {
    pub(super) async fn checkpoints(&self, keys: &Keys, thread: &str) -> Result<Vec<Checkpoint>> {
        let (all,): (Vec<String>,) =
            self.batch(keys).add(("LRANGE", keys.thread_checkpoints(thread), 0, -1)).read().await?;
        all.iter().map(|checkpoint| parse(checkpoint)).collect()
    }

    pub(super) async fn checkpoint_at(
        &self,
        thread: &ThreadKey,
        length: u32,
    ) -> Result<Option<SandboxSnapshot>> {
        let keys = self.keys(&thread.namespace);
        let all = self.checkpoints(&keys, thread.id.as_str()).await?;
        let newest = all.into_iter().rfind(|(position, _)| *position <= length);
        let taken =
            self.taken(&keys, newest.and_then(|(_, number)| number).as_slice()).await?.pop();
        Ok(taken.and_then(|taken| taken.item.kept.snapshot().cloned()))
    }

    pub(super) async fn checkpoints_taken_by(&self, run: &RunKey) -> Result<Vec<Kept>> {
        let keys = self.keys(&run.namespace);
        let (numbers,): (Vec<i64>,) =
            self.batch(&keys).add(("LRANGE", keys.snapshots_by(&run.id), 0, -1)).read().await?;
        let taken = self.taken(&keys, &numbers).await?;
        Ok(taken.into_iter().map(|it| it.item.kept).collect())
    }

    /// A thread that has expired is still among a snapshot's users, so each is looked up.
    pub(super) async fn list_checkpoints(
        &self,
        namespace: &str,
        only_unused: bool,
    ) -> Result<Vec<StoredCheckpoint>> {
        let (keys, mut found) = (self.keys(namespace), Vec::new());
        for page in self.scan(&keys, &keys.snapshots()).await?.chunks(PAGE) {
            let numbers = page.iter().map(|(number, _)| number.parse().map_err(damaged));
            let (numbers, mut batch) = (numbers.collect::<Result<Vec<i64>>>()?, self.batch(&keys));
            for number in &numbers {
                batch.add(("SMEMBERS", keys.snapshot_users(*number)));
            }
            let users: Vec<Vec<String>> = batch.read().await?;
            for thread in users.iter().flatten() {
                batch.add(("EXISTS", keys.thread(thread)));
            }
            let mut exist = batch.read::<Vec<bool>>().await?.into_iter();
            for ((number, (_, record)), mut users) in numbers.into_iter().zip(page).zip(users) {
                users.retain(|_| exist.next() == Some(true));
                if users.is_empty() || !only_unused {
                    let users = users.into_iter().map(ThreadId::from).collect();
                    found.push(StoredCheckpoint { number, record: parse(record)?, users });
                }
            }
        }
        Ok(found)
    }

    async fn taken(&self, keys: &Keys, numbers: &[i64]) -> Result<Vec<KeptRecord>> {
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        let mut batch = self.batch(keys);
        for number in numbers {
            batch.add(("HGET", keys.snapshots(), number));
        }
        batch.read::<Vec<Option<String>>>().await?.iter().flatten().map(|it| parse(it)).collect()
    }
}
