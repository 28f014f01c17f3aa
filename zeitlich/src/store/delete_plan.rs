//! Which threads go when some are deleted.
//!
//! A thread holds the threads of its subagents, and a fork holds those that its copied messages
//! name. A subagent's thread goes with the last thread that holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use super::{Key, Result, Store};
use crate::types::{RunId, ThreadId};

/// What decides whether a thread can be deleted, and what goes with it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ThreadRefs {
    pub(crate) id: ThreadId,
    pub(crate) version: u64,
    /// Changes whenever `holders` does, in a store that cannot compare those.
    pub(crate) edition: u64,
    pub(crate) writer: Option<RunId>,
    /// When its last run ended, or it was made.
    pub(crate) rested_at: SystemTime,
    pub(crate) holds: BTreeSet<ThreadId>,
    pub(crate) holders: BTreeSet<ThreadId>,
}

/// Threads as they were read. A delete holds only while all of them are still so.
#[derive(Clone, Debug)]
pub(crate) struct DeletePlan {
    pub(crate) namespace: Arc<str>,
    pub(crate) to_delete: Vec<ThreadRefs>,
    /// Held by a doomed thread, and by one that stays.
    pub(crate) to_keep: Vec<ThreadRefs>,
}

impl DeletePlan {
    pub(crate) async fn of(
        store: &(impl Store + ?Sized),
        namespace: &Arc<str>,
        heads: Vec<ThreadRefs>,
    ) -> Result<Self> {
        let named: BTreeSet<_> = heads.iter().map(|head| head.id.clone()).collect();
        let (mut all, mut unread) = (BTreeMap::new(), heads);
        let mut seen = named.clone();
        while let Some(holder) = unread.pop() {
            for id in holder.holds.iter().filter(|id| seen.insert((*id).clone())) {
                let key = Key { namespace: Arc::clone(namespace), id: id.clone() };
                // A deleted thread's id may have gone to one that nobody holds.
                unread.extend(store.refs(&key).await?.filter(|it| !it.holders.is_empty()));
            }
            all.insert(holder.id.clone(), holder);
        }
        let is_held_outside = |it: &&ThreadRefs| it.holders.iter().any(|id| !all.contains_key(id));
        let mut needed: Vec<_> =
            all.values().filter(is_held_outside).map(|it| it.id.clone()).collect();
        let mut to_keep = Vec::new();
        while let Some(id) = needed.pop() {
            if !named.contains(&id)
                && let Some(refs) = all.remove(&id)
            {
                needed.extend(refs.holds.iter().cloned());
                to_keep.push(refs);
            }
        }
        Ok(Self {
            namespace: Arc::clone(namespace),
            to_delete: all.into_values().collect(),
            to_keep,
        })
    }
}
