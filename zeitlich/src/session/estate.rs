//! Who cleans up: the sandboxes and snapshots that a run answers for, beside the one it works in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{KeptId, ProviderRef, SandboxRef, Step};
use crate::sandbox::SandboxSnapshot;
use crate::{Failure, Kept, SandboxId, ThreadId};

/// A sandbox or a snapshot that exists at a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Asset {
    pub(crate) agent: String,
    pub(crate) provider: ProviderRef,
    pub(crate) item: Item,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Item {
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

impl Asset {
    pub(super) fn is_sandbox(&self, taken: &SandboxId, provider: &str) -> bool {
        self.provider.id == provider
            && matches!(&self.item, Item::Sandbox { id, .. } if id == taken)
    }

    fn latest_of(&self) -> Option<&ThreadId> {
        match &self.item {
            Item::Snapshot { latest_of, .. } => latest_of.as_ref(),
            Item::Sandbox { .. } => None,
        }
    }
}

impl From<Asset> for Keepsake {
    fn from(Asset { agent, provider, item }: Asset) -> Self {
        let kept = match item {
            Item::Sandbox { id, paused } => {
                Kept::Sandbox { agent, provider: provider.id.clone(), id, paused }
            }
            Item::Snapshot { snapshot, .. } => Kept::Snapshot { agent, snapshot },
        };
        Self { kept, provider }
    }
}

/// Something that outlives a run, with where to remove it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Keepsake {
    pub(crate) kept: Kept,
    pub(crate) provider: ProviderRef,
}

impl Keepsake {
    pub(crate) fn item(&self) -> Item {
        match self.kept.clone() {
            Kept::Sandbox { id, paused, .. } => Item::Sandbox { id, paused },
            Kept::Snapshot { snapshot, .. }
            | Kept::BaseSnapshot { snapshot, .. }
            | Kept::Checkpoint { snapshot, .. } => Item::Snapshot { snapshot, latest_of: None },
        }
    }

    pub(crate) fn id(&self) -> KeptId {
        match self.item() {
            Item::Sandbox { id, .. } => KeptId::of_sandbox(&self.provider.id, &id),
            Item::Snapshot { snapshot, .. } => KeptId::of_snapshot(&snapshot),
        }
    }
}

/// What a child that has ended passes to its parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Handover {
    /// Sandboxes of earlier calls, each with its provider's id, that the child or a run below it
    /// took over or found gone. The lists below say what is left of them.
    pub(super) taken: Vec<(String, SandboxId)>,
    /// To remove when the parent ends.
    pub(super) held: Vec<Asset>,
    /// What later calls with `init: once` start from.
    pub(super) base: Option<Asset>,
    pub(super) kept: Vec<Keepsake>,
    pub(super) later_failures: Vec<Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Estate {
    /// To remove when this run ends.
    held: Vec<Asset>,
    /// To remove now.
    trash: Vec<Asset>,
    /// By subagent.
    bases: BTreeMap<String, Asset>,
    pub(super) kept: Vec<Keepsake>,
    pub(super) later_failures: Vec<Failure>,
    pub(super) handover: Handover,
}

impl Estate {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn base(&self, subagent: &str) -> Option<&Asset> {
        self.bases.get(subagent)
    }

    pub(super) fn running(&self) -> impl Iterator<Item = SandboxRef> {
        self.held.iter().filter_map(|Asset { provider, item, .. }| match item {
            Item::Sandbox { id, paused: false } => {
                Some(SandboxRef { provider: provider.clone(), id: id.clone() })
            }
            _ => None,
        })
    }

    pub(super) fn hold(&mut self, asset: Asset) {
        self.held.push(asset);
    }

    pub(super) fn discard(&mut self, asset: Asset) {
        self.trash.push(asset);
    }

    pub(super) fn removals(&mut self) -> Vec<Step> {
        self.trash.drain(..).map(Step::Remove).collect()
    }

    /// The next steps that remove what was held until the run's end. Sandboxes go first, since they
    /// may be using the snapshots.
    pub(super) fn release(&mut self) -> Vec<Step> {
        self.bases.clear();
        let is_sandbox = |asset: &Asset| matches!(asset.item, Item::Sandbox { .. });
        let sandboxes = self.held.iter().any(is_sandbox);
        self.held.extract_if(.., |it| is_sandbox(it) == sandboxes).map(Step::Remove).collect()
    }

    pub(super) fn take_over(&mut self, subagent: &str, child: Handover) {
        for (provider, id) in child.taken {
            // One that this run does not know is from before it, and a run above may list it.
            if !self.forget(&provider, &id) {
                self.handover.taken.push((provider, id));
            }
        }
        for thread in child.held.iter().filter_map(Asset::latest_of) {
            self.trash.extend(self.held.extract_if(.., |older| older.latest_of() == Some(thread)));
        }
        self.held.extend(child.held);
        self.bases.extend(child.base.map(|base| (subagent.to_owned(), base)));
        self.kept.extend(child.kept);
        self.later_failures.extend(child.later_failures);
    }

    /// Stops answering for a sandbox, and says whether this run did.
    fn forget(&mut self, from: &str, taken: &SandboxId) -> bool {
        let before = self.held.len() + self.kept.len();
        self.held.retain(|asset| !asset.is_sandbox(taken, from));
        self.bases.retain(|_, asset| !asset.is_sandbox(taken, from));
        self.kept.retain(|Keepsake { kept, .. }| {
            !matches!(kept, Kept::Sandbox { id, provider, .. } if id == taken && provider == from)
        });
        self.held.len() + self.kept.len() < before
    }
}
