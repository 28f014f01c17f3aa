//! Comparing all of a namespace's archives with what Redis has.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::kept::PAGE;
use super::tier::{Archived, ColdTier, Folder, Version};
use super::{Keys, RedisStore};
use crate::store::{Key, Result, ThreadKey};
use crate::types::{StoreError, StoreErrorKind, ThreadId};

/// A thread's version in Redis, and whether its messages have left.
type InRedis = (Option<u64>, Option<u8>);

/// The archives in one folder, of which there is at least one.
struct Versions {
    newest: Version,
    all: Vec<u64>,
}

/// Whose archives a cold tier must have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Threads {
    All,
    /// One shows that it is the right place, and one that is damaged must not lock all others away.
    Any,
}

struct Comparison {
    /// The threads that Redis lists, or that one of those names as a subagent's.
    listed: Vec<(ThreadKey, InRedis, Option<Versions>)>,
    unlisted: HashMap<Folder, Versions>,
}

impl RedisStore {
    /// Refuses a cold tier, or the lack of one, that would cut threads off from their messages.
    pub(super) async fn check_has_archives(&self, keys: &Keys, of: Threads) -> Result<()> {
        let cold = match self.cold {
            Some(_) => Some(self.cold_tier(keys).await?),
            None => None,
        };
        let archived = self.compare(cold, keys).await?.listed.into_iter();
        let archived = archived.filter(|(_, (_, is_cold), _)| is_cold.is_some());
        let (there, lacking): (Vec<_>, Vec<_>) = archived.partition(|(_, (version, _), found)| {
            found.as_ref().map(|it| it.newest.number) >= *version
        });
        let Some((thread, ..)) = lacking.first().filter(|_| of == Threads::All || there.is_empty())
        else {
            return Ok(());
        };
        let message = format!(
            "the archive `{}` lacks the thread `{}`; name the archive that has it, or first copy all \
             objects of that one there",
            self.any_cold_tier()?.url(),
            thread.id
        );
        Err(StoreError::new(StoreErrorKind::Configuration, message))
    }

    /// Whether archives that name no owner, as those of format 1, can be this store's.
    pub(super) async fn may_claim(&self, cold: &dyn ColdTier, keys: &Keys) -> Result<bool> {
        let Comparison { listed, unlisted } = self.compare(Some(cold), keys).await?;
        Ok(unlisted.is_empty() || listed.iter().any(|(.., versions)| versions.is_some()))
    }

    /// Brings Redis up to date with every archive, so that it knows each thread and its age.
    pub(super) async fn adopt_all(&self, keys: &Keys) -> Result<()> {
        if self.cold.is_none() {
            return Ok(());
        }
        let (cold, mut tried) = (self.cold_tier(keys).await?, HashSet::new());
        // Each thread that comes back may lead to those of its subagents.
        loop {
            let mut behind = self.threads_behind(cold, keys).await?;
            behind.retain(|thread| tried.insert(thread.clone()));
            if behind.is_empty() {
                return Ok(());
            }
            for thread in behind {
                self.newest_head(&thread).await?;
            }
        }
    }

    async fn threads_behind(&self, cold: &dyn ColdTier, keys: &Keys) -> Result<Vec<ThreadKey>> {
        let Comparison { listed, unlisted } = self.compare(Some(cold), keys).await?;
        let mut behind = Vec::new();
        for (thread, (version, _), versions) in listed {
            let newer = versions.map(|it| it.newest).filter(|it| Some(it.number) > version);
            behind.extend(newer.map(|newer| (newer.written_at, thread)));
        }
        for (folder, Versions { newest, .. }) in unlisted {
            // A subagent's thread is found through its owner.
            let archived = read(cold, &folder, newest).await?.filter(|it| it.owner.is_none());
            let id = archived.and_then(|archived| archived.id.or(folder.thread()));
            behind.extend(id.map(|id| (newest.written_at, Key::new(keys.namespace(), id))));
        }
        // Runs are listed in the order in which they come back.
        behind.sort();
        Ok(behind.into_iter().map(|(_, thread)| thread).collect())
    }

    /// Deletes the archives that were written `by` then, and that no thread leads to: those of
    /// subagents whose owners are lost, and those of the first release whose ids are hashed.
    pub(super) async fn remove_unlisted(&self, keys: &Keys, by: SystemTime) -> Result<()> {
        if self.cold.is_none() {
            return Ok(());
        }
        let cold = self.cold_tier(keys).await?;
        let key = |id: ThreadId| Key::new(keys.namespace(), id);
        let (mut due, mut staying) = (HashMap::new(), Vec::new());
        for (folder, versions) in self.compare(Some(cold), keys).await?.unlisted {
            let archived = read(cold, &folder, versions.newest).await?;
            let (id, children) = archived.map(|it| (it.id, it.children)).unwrap_or_default();
            let is_in_redis = match id.or(folder.thread()) {
                Some(id) => self.hot_head(&key(id)).await?.is_some(),
                None => false,
            };
            if is_in_redis || versions.newest.written_at > by {
                staying.extend(children);
            } else {
                due.insert(folder, (versions.all, children));
            }
        }
        while let Some(id) = staying.pop() {
            let held = due.remove(&cold.folder(&key(id.into())));
            staying.extend(held.into_iter().flat_map(|(_, children)| children));
        }
        for (folder, (versions, _)) in due {
            for version in versions {
                cold.delete(&folder, version).await?;
            }
        }
        Ok(())
    }

    /// The archives are listed first, so that none is of a thread that is too new for Redis's list.
    async fn compare(&self, cold: Option<&dyn ColdTier>, keys: &Keys) -> Result<Comparison> {
        let mut unlisted = HashMap::<Folder, Versions>::new();
        if let Some(cold) = cold {
            for (folder, version) in cold.list(keys.namespace()).await? {
                let found =
                    unlisted.entry(folder).or_insert(Versions { newest: version, all: vec![] });
                found.newest = found.newest.max(version);
                found.all.push(version.number);
            }
        }
        let mut listed = Vec::new();
        for page in self.all_threads(keys).await?.chunks(PAGE) {
            let mut batch = self.batch(keys);
            for id in page {
                batch.add(("HGET", keys.thread(id), "version")).add((
                    "HGET",
                    keys.thread(id),
                    "cold",
                ));
            }
            for (id, in_redis) in page.iter().zip(batch.read::<Vec<InRedis>>().await?) {
                let thread = Key::new(keys.namespace(), ThreadId::from(id));
                let versions = cold.and_then(|cold| unlisted.remove(&cold.folder(&thread)));
                listed.push((thread, in_redis, versions));
            }
        }
        Ok(Comparison { listed, unlisted })
    }
}

/// One damaged archive must not keep all others from being pruned.
async fn read(cold: &dyn ColdTier, folder: &Folder, version: Version) -> Result<Option<Archived>> {
    match Archived::read(cold, folder, version.number).await {
        Err(error) if error.kind() == StoreErrorKind::Corrupt => Ok(None),
        read => read,
    }
}
