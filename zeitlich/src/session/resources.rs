//! Who cleans up: the sandboxes and snapshots that a run answers for, beside the one it works in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Fork, KeptId, ProviderRef, SandboxRef};
use crate::types::{Failure, Kept, SandboxId, SandboxSnapshot, ThreadId};

/// A sandbox or a snapshot that exists at a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SandboxResource {
    pub(crate) agent: String,
    pub(crate) provider: ProviderRef,
    pub(crate) item: ResourceKind,
    /// Whether it has a subagent's work, which a parent that is stopped short must not remove.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_work: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ResourceKind {
    Sandbox {
        id: SandboxId,
        paused: bool,
    },
    /// `latest_of` is set if a later snapshot of that thread makes this one useless.
    Snapshot {
        snapshot: SandboxSnapshot,
        latest_of: Option<ThreadId>,
    },
}

impl ResourceKind {
    pub(crate) fn sandbox(id: &SandboxId) -> Self {
        Self::Sandbox { id: id.clone(), paused: false }
    }

    pub(crate) fn snapshot(snapshot: &SandboxSnapshot) -> Self {
        Self::Snapshot { snapshot: snapshot.clone(), latest_of: None }
    }

    pub(crate) fn id(&self, provider: &str) -> KeptId {
        match self {
            Self::Sandbox { id, .. } => KeptId::of_sandbox(provider, id),
            Self::Snapshot { snapshot, .. } => KeptId::of_snapshot(snapshot),
        }
    }
}

impl SandboxResource {
    pub(super) fn is_sandbox(&self, taken: &SandboxId, provider: &str) -> bool {
        self.provider.id == provider
            && matches!(&self.item, ResourceKind::Sandbox { id, .. } if id == taken)
    }

    fn sandbox_id(&self) -> Option<&SandboxId> {
        match &self.item {
            ResourceKind::Sandbox { id, .. } => Some(id),
            ResourceKind::Snapshot { .. } => None,
        }
    }

    fn latest_of(&self) -> Option<&ThreadId> {
        match &self.item {
            ResourceKind::Snapshot { latest_of, .. } => latest_of.as_ref(),
            ResourceKind::Sandbox { .. } => None,
        }
    }
}

impl From<SandboxResource> for KeptResource {
    fn from(SandboxResource { agent, provider, item, .. }: SandboxResource) -> Self {
        let kept = match item {
            ResourceKind::Sandbox { id, paused } => {
                Kept::Sandbox { agent, provider: provider.id.clone(), id, paused }
            }
            ResourceKind::Snapshot { snapshot, .. } => Kept::Snapshot { agent, snapshot },
        };
        Self::new(kept, provider)
    }
}

/// Something that outlives a run, with where to remove it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptResource {
    pub(crate) kept: Kept,
    pub(crate) provider: ProviderRef,
    /// Whether it is kept for its thread alone, since nobody asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) goes_with_thread: bool,
}

impl KeptResource {
    pub(crate) fn new(kept: Kept, provider: ProviderRef) -> Self {
        Self { kept, provider, goes_with_thread: false }
    }

    /// None for a request.
    pub(crate) fn item(&self) -> Option<ResourceKind> {
        match &self.kept {
            Kept::Sandbox { id, paused, .. } => {
                Some(ResourceKind::Sandbox { id: id.clone(), paused: *paused })
            }
            other => other.snapshot().map(ResourceKind::snapshot),
        }
    }

    pub(crate) fn id(&self) -> KeptId {
        match &self.kept {
            Kept::Sandbox { id, .. } => KeptId::of_sandbox(&self.provider.id, id),
            Kept::Snapshot { snapshot, .. }
            | Kept::BaseSnapshot { snapshot, .. }
            | Kept::Checkpoint { snapshot, .. } => KeptId::of_snapshot(snapshot),
            Kept::Request { request, .. } => KeptId::of_request(&self.provider.id, &request.key),
        }
    }
}

/// What a child that has ended passes to its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChildResources {
    /// Sandboxes of earlier calls, each with its provider's id, that the child or a run below it
    /// took over or found gone. The lists below say what is left of them.
    pub(super) taken: Vec<(String, SandboxId)>,
    /// To remove when the parent ends.
    pub(super) held: Vec<SandboxResource>,
    /// What later calls with `init: once` start from.
    pub(super) base: Option<SandboxResource>,
    pub(super) kept: Vec<KeptResource>,
    pub(super) later_failures: Vec<Failure>,
}

impl ChildResources {
    /// The sandbox that the child has worked in, if it stays until the parent ends.
    pub(super) fn held_sandbox(&self) -> Option<&SandboxId> {
        self.held.iter().rev().find_map(SandboxResource::sandbox_id)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct OwnedResources {
    /// To remove when this run ends.
    held: Vec<SandboxResource>,
    /// To remove now.
    trash: Vec<SandboxResource>,
    /// By subagent.
    bases: BTreeMap<String, SandboxResource>,
    pub(super) kept: Vec<KeptResource>,
    pub(super) later_failures: Vec<Failure>,
    #[serde(rename = "handover")]
    pub(super) for_parent: ChildResources,
}

impl OwnedResources {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The base of the subagent that has or had one of these names.
    pub(super) fn base<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Option<&SandboxResource> {
        names.find_map(|name| self.bases.get(name))
    }

    pub(super) fn running(&self) -> impl Iterator<Item = SandboxRef> {
        self.held.iter().filter_map(|SandboxResource { provider, item, .. }| match item {
            ResourceKind::Sandbox { id, paused: false } => {
                Some(SandboxRef { provider: provider.clone(), id: id.clone() })
            }
            _ => None,
        })
    }

    /// All that its subagents may start from.
    pub(super) fn all(&self) -> impl Iterator<Item = KeptResource> {
        let held = self.held.iter().chain(self.bases.values()).cloned();
        held.map(KeptResource::from).chain(self.kept.iter().cloned())
    }

    pub(super) fn hold(&mut self, resource: SandboxResource) {
        self.held.push(resource);
    }

    pub(super) fn discard(&mut self, resource: SandboxResource) {
        self.trash.push(resource);
    }

    /// Removes now what a child has passed up, apart from what its later calls start from.
    pub(super) fn discard_held_by(&mut self, child: &mut ChildResources) {
        let ChildResources { held, base, .. } = child;
        let is_base = |it: &SandboxResource| base.as_ref().is_some_and(|base| base.item == it.item);
        self.trash.extend(held.extract_if(.., |it| !is_base(it)));
    }

    pub(super) fn fork(&self, id: &SandboxId) -> Option<Fork> {
        let held = self.held.iter().find(|it| it.sandbox_id() == Some(id))?;
        let sandbox = SandboxRef { provider: held.provider.clone(), id: id.clone() };
        Some(Fork {
            sandbox,
            paused: matches!(held.item, ResourceKind::Sandbox { paused: true, .. }),
        })
    }

    pub(super) fn release(&mut self, id: &SandboxId) -> Option<SandboxResource> {
        self.held.extract_if(.., |it| it.sandbox_id() == Some(id)).next()
    }

    /// Takes the subagents' work out of what is removed at the end.
    pub(super) fn take_work(&mut self) -> Vec<SandboxResource> {
        self.held.extract_if(.., |resource| resource.has_work).collect()
    }

    pub(super) fn take_trash(&mut self) -> Vec<SandboxResource> {
        std::mem::take(&mut self.trash)
    }

    /// What to remove next of all that was held until the run's end. Sandboxes go first, since they
    /// may be using the snapshots.
    pub(super) fn take_held(&mut self) -> Vec<SandboxResource> {
        self.bases.clear();
        let is_sandbox =
            |resource: &SandboxResource| matches!(resource.item, ResourceKind::Sandbox { .. });
        let sandboxes = self.held.iter().any(is_sandbox);
        self.held.extract_if(.., |it| is_sandbox(it) == sandboxes).collect()
    }

    pub(super) fn take_over(&mut self, subagent: &str, child: ChildResources) {
        for (provider, id) in child.taken {
            // One that this run does not know is from before it, and a run above may list it.
            if !self.forget(&provider, &id) {
                self.for_parent.taken.push((provider, id));
            }
        }
        for thread in child.held.iter().filter_map(SandboxResource::latest_of) {
            self.trash.extend(self.held.extract_if(.., |older| older.latest_of() == Some(thread)));
        }
        self.held.extend(child.held);
        self.bases.extend(child.base.map(|base| (subagent.to_owned(), base)));
        self.kept.extend(child.kept);
        self.later_failures.extend(child.later_failures);
    }

    /// Stops answering for a sandbox, and says whether this run did.
    pub(super) fn forget(&mut self, from: &str, taken: &SandboxId) -> bool {
        let before = self.held.len() + self.kept.len();
        self.held.retain(|resource| !resource.is_sandbox(taken, from));
        self.bases.retain(|_, resource| !resource.is_sandbox(taken, from));
        self.kept.retain(|KeptResource { kept, .. }| {
            !matches!(kept, Kept::Sandbox { id, provider, .. } if id == taken && provider == from)
        });
        self.held.len() + self.kept.len() < before
    }
}
