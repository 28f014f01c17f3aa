//! Which sandbox a run starts in, given its settings and what its thread's last run left.

use serde::{Deserialize, Serialize};

use super::{ResourceKind, SandboxResource};
use crate::agent::rules::{Lifecycle, SandboxSource};
use crate::agent::{Checkpoint, Continuation, Mode};
use crate::types::{Capabilities, SandboxId, SandboxSnapshot};

/// What a thread's last run left of its sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LastSandbox {
    #[default]
    Nothing,
    /// Its files were meant to last and did not.
    Lost,
    Sandbox {
        provider: String,
        id: SandboxId,
        borrowed: bool,
    },
    Snapshot(SandboxSnapshot),
}

/// A way to get a sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    New,
    /// Work in it and answer for it.
    Take(SandboxId),
    /// Work in it and leave it alone.
    Borrow(SandboxId),
    Fork(SandboxId),
    /// A fork by way of a snapshot, on a provider that has no other.
    Copy(SandboxId),
    Restore(SandboxSnapshot),
    /// The parent's sandbox was skipped.
    Skip,
}

/// The ways to try, in order, until one does not turn out to be gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origins {
    pub(crate) candidates: Vec<Origin>,
    /// The index from which on they lack the files that the model remembers.
    unfamiliar_from: Option<usize>,
    /// Whether the request names the origin, whose absence then says nothing about the thread's files.
    pub(super) named: bool,
}

impl Origins {
    pub(super) fn lacks_files(&self, used: usize) -> bool {
        self.unfamiliar_from.is_some_and(|from| used >= from)
    }

    /// The sandboxes that turned out to be gone, and the one that was taken over.
    pub(super) fn used_up(&self, used: usize) -> impl Iterator<Item = &SandboxId> {
        self.candidates.iter().enumerate().filter_map(move |(at, origin)| match origin {
            Origin::Take(id) if at <= used => Some(id),
            Origin::Fork(id) | Origin::Copy(id) if at < used => Some(id),
            _ => None,
        })
    }

    fn only(origin: Origin) -> Self {
        Self { candidates: vec![origin], unfamiliar_from: None, named: false }
    }

    /// A new sandbox for a model that remembers other files.
    fn afresh() -> Self {
        Self { unfamiliar_from: Some(0), ..Self::only(Origin::New) }
    }
}

/// The thread that a run goes on from.
#[derive(Debug)]
pub(crate) struct Past {
    pub(crate) left: LastSandbox,
    /// Whether the run works on a copy of it.
    pub(crate) forked: bool,
    /// The files as they were where the thread, or its copy, ends.
    pub(crate) checkpoint: Option<SandboxSnapshot>,
}

/// What the start of a run names.
#[derive(Clone, Debug)]
pub(crate) enum Given {
    Sandbox(SandboxId),
    Snapshot(SandboxSnapshot),
}

/// The provider that a run gets its sandbox from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProviderOffer<'a> {
    pub(crate) provider: &'a str,
    pub(crate) capabilities: Capabilities,
}

impl ProviderOffer<'_> {
    pub(crate) fn can_pause(self) -> bool {
        self.capabilities.contains(Capabilities::PAUSE.and(Capabilities::RESUME))
    }

    fn copy(self, id: &SandboxId) -> Option<Origin> {
        let by_snapshot = Capabilities::SNAPSHOT.and(Capabilities::RESTORE);
        if self.capabilities.contains(Capabilities::FORK) {
            return Some(Origin::Fork(id.clone()));
        }
        self.capabilities.contains(by_snapshot).then(|| Origin::Copy(id.clone()))
    }

    fn restore(self, snapshot: &SandboxSnapshot) -> Option<Origin> {
        let able = self.capabilities.contains(Capabilities::RESTORE);
        (able && snapshot.provider == self.provider).then(|| Origin::Restore(snapshot.clone()))
    }
}

/// An agent falls back only to a checkpoint, so a sandbox that is gone is never silently replaced.
///
/// The error says why the run cannot start.
pub(crate) fn for_agent(
    mode: Mode,
    lifecycle: Lifecycle,
    offer: ProviderOffer<'_>,
    given: Option<Given>,
    past: Option<&Past>,
) -> Result<Origins, String> {
    if let Some(given) = given {
        return from_given(mode, offer, given)
            .map(|it| Origins { named: true, ..Origins::only(it) });
    }
    let checkpoint = past.and_then(|past| offer.restore(past.checkpoint.as_ref()?));
    let carries_files =
        lifecycle.checkpoint.is_some() || !matches!(mode, Mode::New | Mode::Inherit);
    let (left, forked) =
        past.map_or((&LastSandbox::Nothing, false), |past| (&past.left, past.forked));
    if let Some(checkpoint) = checkpoint.clone().filter(|_| carries_files && forked) {
        return Ok(Origins::only(checkpoint));
    }
    let origin = match (mode, left) {
        (Mode::New, _) | (_, LastSandbox::Nothing)
            if forked && lifecycle.checkpoint == Some(Checkpoint::EveryTurn) =>
        {
            return Ok(Origins::afresh());
        }
        (Mode::New, _) => return Ok(Origins::only(Origin::New)),
        (
            _,
            LastSandbox::Sandbox { provider, .. }
            | LastSandbox::Snapshot(SandboxSnapshot { provider, .. }),
        ) if provider != offer.provider => {
            return Err(format!(
                "the thread's files are with the provider `{provider}`, and the agent runs on `{}`; \
                 use that provider, or start a new thread",
                offer.provider
            ));
        }
        (Mode::Inherit, LastSandbox::Sandbox { id, .. }) => Some(Origin::Borrow(id.clone())),
        (Mode::Inherit, _) => {
            return Err("`mode: inherit` works in somebody else's sandbox, and none is named; \
                pass its id with `RunRequest::sandbox`"
                .to_owned());
        }
        (Mode::Continue, LastSandbox::Sandbox { id, borrowed: false, .. }) if !forked => {
            Some(Origin::Take(id.clone()))
        }
        (_, LastSandbox::Sandbox { id, .. }) => offer.copy(id),
        (_, LastSandbox::Snapshot(snapshot)) => offer.restore(snapshot),
        (_, LastSandbox::Nothing) => Some(Origin::New),
        (_, LastSandbox::Lost) => return Ok(checkpoint.map_or_else(Origins::afresh, Origins::only)),
    };
    if forked && origin.is_none() {
        return Err(format!(
            "a forked thread needs a copy of its source's files, which takes `fork`, or `snapshot` \
             and `restore`, and the provider `{}` cannot make one; name a sandbox with \
             `RunRequest::sandbox`, or continue the thread instead",
            offer.provider
        ));
    }
    let mut origins = origin.map_or_else(Origins::afresh, Origins::only);
    origins.candidates.extend(
        checkpoint.filter(|_| matches!(left, LastSandbox::Sandbox { .. }) && mode != Mode::Inherit),
    );
    Ok(origins)
}

fn from_given(mode: Mode, offer: ProviderOffer<'_>, given: Given) -> Result<Origin, String> {
    match (mode, given) {
        (Mode::Continue, Given::Sandbox(id)) => Ok(Origin::Take(id)),
        (Mode::Fork, Given::Sandbox(id)) => Ok(Origin::Fork(id)),
        (Mode::Inherit, Given::Sandbox(id)) => Ok(Origin::Borrow(id)),
        (Mode::FromSnapshot, Given::Snapshot(snapshot)) => offer.restore(&snapshot).ok_or(format!(
            "the snapshot was taken by the provider `{}`, and the agent runs on `{}`",
            snapshot.provider, offer.provider
        )),
        (_, Given::Sandbox(_)) => Err("a sandbox is given, which only an agent with \
            `mode: continue`, `fork` or `inherit` starts from"
            .to_owned()),
        (_, Given::Snapshot(_)) => Err("a snapshot is given, which only an agent with \
            `mode: from_snapshot` starts from"
            .to_owned()),
    }
}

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
    Origins { candidates, unfamiliar_from: past.map(|_| usize::from(familiar)), named: false }
}
