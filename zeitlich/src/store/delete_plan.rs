//! Which threads go when some are deleted.
//!
//! A thread holds the threads of its subagents, and a fork holds those that its copied messages
//! name. A subagent's thread goes with the last thread that holds it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{DeletePlan, Key, Result, Retention, ThreadRefs};

impl DeletePlan {
    pub(crate) async fn of(
        store: &(impl Retention + ?Sized),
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
