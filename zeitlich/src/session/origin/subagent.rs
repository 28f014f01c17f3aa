//! Where a subagent's call gets its sandbox.

use super::{LastSandbox, Origin, Origins, Past, ProviderOffer};
use crate::agent::Continuation;
use crate::agent::rules::SandboxSource;
use crate::session::{ResourceKind, SandboxResource};
use crate::types::SandboxId;

/// A subagent falls back to a new sandbox, and its model is told.
pub(crate) fn for_subagent(
    start: SandboxSource,
    offer: ProviderOffer<'_>,
    parent: Option<SandboxId>,
    base: Option<SandboxResource>,
    past: Option<&Past>,
) -> Origins {
    use Continuation::{Continue, Fork, Snapshot};

    let own = past.and_then(|past| match (start, &past.left) {
        (_, LastSandbox::Sandbox { provider, .. }) if provider != offer.provider => None,
        (
            SandboxSource::PerThread(Continue) | SandboxSource::Once(Continue),
            LastSandbox::Sandbox { id, .. },
        ) => {
            if past.forked && base.is_none() {
                offer.copy(id)
            } else {
                Some(Origin::Take(id.clone()))
            }
        }
        (SandboxSource::PerThread(Fork), LastSandbox::Sandbox { id, .. }) => {
            Some(Origin::Fork(id.clone()))
        }
        (SandboxSource::Once(Fork), LastSandbox::Sandbox { id, .. })
            if base.as_ref().is_some_and(|base| base.is_sandbox(id, offer.provider)) =>
        {
            Some(Origin::Fork(id.clone()))
        }
        (SandboxSource::Parent, LastSandbox::Sandbox { id, .. }) => {
            Some(Origin::Borrow(id.clone()))
        }
        (_, LastSandbox::Snapshot(snapshot)) if start.travels_by_snapshot() => {
            offer.restore(snapshot)
        }
        _ => None,
    });
    let shared = match (start, base.map(|base| base.item)) {
        (SandboxSource::Parent, _) => Some(parent.map_or(Origin::Skip, Origin::Borrow)),
        (SandboxSource::ForkOfParent, _) => Some(parent.map_or(Origin::Skip, Origin::Fork)),
        (SandboxSource::Once(Continue), Some(ResourceKind::Sandbox { id, .. })) => {
            Some(Origin::Take(id))
        }
        (SandboxSource::Once(Fork), Some(ResourceKind::Sandbox { id, .. })) => {
            Some(Origin::Fork(id))
        }
        (SandboxSource::Once(Snapshot), Some(ResourceKind::Snapshot { snapshot, .. })) => {
            offer.restore(&snapshot)
        }
        _ => None,
    };
    let mut candidates: Vec<_> = match (start, &shared) {
        // There is one sandbox for all threads, whichever this one saw last.
        (SandboxSource::Parent | SandboxSource::Once(Continue), Some(_)) => {
            shared.into_iter().collect()
        }
        _ => own.clone().into_iter().chain(shared).collect(),
    };
    candidates.dedup();
    let familiar = own.is_some() && candidates.first() == own.as_ref();
    if !matches!(start, SandboxSource::Parent | SandboxSource::ForkOfParent) {
        candidates.push(Origin::New);
    }
    let has_later_files = past.is_some_and(|past| past.has_changed_since);
    let unfamiliar_from = past.map(|_| usize::from(familiar));
    Origins { candidates, unfamiliar_from, has_later_files, options: (None, None), named: false }
}
