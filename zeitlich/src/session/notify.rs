//! Telling the hooks of each item once.
//!
//! That is a step of the root's, after the commit that shows the item. So whoever is told can decide it.

use std::collections::BTreeSet;

use super::{Session, Step};
use crate::types::{PendingItem, PendingKind};

impl Session {
    pub(super) fn notifications(&mut self) -> Vec<Step> {
        if !(self.is_root() && (self.plan.has_hooks || self.plan.has_hooks_on_calls)) {
            return Vec::new();
        }
        let items = || self.items().filter(|item| item.kind != PendingKind::Sleep);
        let is_new = |item: &&PendingItem| !self.notified.contains(&item.id);
        let steps = items().filter(is_new).map(|item| Step::Notify(item.clone().into())).collect();
        let open = BTreeSet::from_iter(items().map(|item| item.id.clone()));
        // Nobody needs to hear of what has been decided.
        self.pending.retain(|_, it| {
            it.is_under_way() || !matches!(&it.step, Step::Notify(item) if !open.contains(&item.id))
        });
        self.notified = open;
        steps
    }
}
