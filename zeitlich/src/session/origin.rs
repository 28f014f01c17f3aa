//! Which sandbox a run starts in, given its settings and what its thread's last run left.

use serde::{Deserialize, Serialize};

use super::{KeptId, Note, ResourceKind, SandboxResource};
use crate::agent::rules::{Lifecycle, SandboxSource};
use crate::agent::{Continuation, Mode};
use crate::types::{Capabilities, RequestError, RequestErrorKind, SandboxId, SandboxSnapshot};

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
        /// The agent whose run was stopped short in it, and whose next run goes on in it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        spared_for: Option<String>,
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
    /// Whether they may have changes from after the end of a fork.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_later_files: bool,
    /// Whether the request names the origin, whose absence then says nothing about the thread's files.
    pub(super) named: bool,
}

impl Origins {
    /// What the model must be told of the sandbox that the origin at `used` gave.
    pub(super) fn note(&self, used: usize, is_lent: bool) -> Option<Note> {
        let lacks_files = !is_lent && self.unfamiliar_from.is_some_and(|from| used >= from);
        lacks_files.then_some(Note::NewSandbox).or(self.has_later_files.then_some(Note::LaterFiles))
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
        Self {
            candidates: vec![origin],
            unfamiliar_from: None,
            has_later_files: false,
            named: false,
        }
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
    /// Whether `left` may differ from the files as they were where the copy ends.
    pub(crate) has_changed_since: bool,
    /// The files as they were where the thread, or its copy, ends.
    pub(crate) checkpoint: Option<SandboxSnapshot>,
}

/// What the start of a run names.
#[derive(Clone, Debug)]
pub(crate) enum Given {
    Sandbox(SandboxId),
    Snapshot(SandboxSnapshot),
}

/// What the start of an agent's run says about its sandbox.
pub(crate) struct Wish<'a> {
    pub(crate) agent: &'a str,
    pub(crate) given: Option<Given>,
    /// Whether it brings initial files, which only a new sandbox gets.
    pub(crate) has_files: bool,
    pub(crate) is_inexact: bool,
}

impl Wish<'_> {
    /// Whether the run goes on in the sandbox in which the one before was stopped short.
    pub(crate) fn takes_up(&self, past: Option<&Past>) -> bool {
        let left = past.map(|past| &past.left);
        !self.has_files
            && matches!(left, Some(LastSandbox::Sandbox { spared_for: Some(it), .. }) if it == self.agent)
    }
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

/// An agent that names its `shutdown` falls back only to a checkpoint. The model is told whenever
/// the files are not those that it remembers.
pub(crate) fn for_agent(
    mode: Mode,
    lifecycle: Lifecycle,
    offer: ProviderOffer<'_>,
    wish: Wish<'_>,
    past: Option<&Past>,
) -> Result<Origins, RequestError> {
    let takes_up = wish.takes_up(past);
    if let Some(given) = wish.given {
        let is_familiar = past.is_none_or(|past| past.knows(&given, offer));
        let origin = from_given(mode, offer, given).map_err(mismatch)?;
        let unfamiliar_from = (!is_familiar).then_some(0);
        return Ok(Origins { named: true, unfamiliar_from, ..Origins::only(origin) });
    }
    let Some(past) = past else {
        return if mode == Mode::Inherit {
            Err(none_named())
        } else {
            Ok(Origins::only(Origin::New))
        };
    };
    let checkpoint = past.checkpoint.as_ref().and_then(|checkpoint| offer.restore(checkpoint));
    let carries_files =
        lifecycle.checkpoint.is_some() || !matches!(mode, Mode::New | Mode::Inherit);
    if let Some(checkpoint) = checkpoint.clone().filter(|_| carries_files && past.forked) {
        return Ok(Origins::only(checkpoint));
    }
    let inexact = |why: &str| {
        let why = format!("{why}, or accept other files with the option `inexact`");
        Err(RequestError::new(RequestErrorKind::InexactFork, why))
    };
    if past.has_changed_since && !wish.is_inexact {
        return inexact(
            "the files have changed since that turn, which has no checkpoint; give the agent \
             `checkpoint: every_turn` for its next runs",
        );
    }
    let mode = if takes_up { Mode::Continue } else { mode };
    let origin = match (mode, &past.left) {
        (Mode::New, _) => None,
        (
            _,
            LastSandbox::Sandbox { provider, .. }
            | LastSandbox::Snapshot(SandboxSnapshot { provider, .. }),
        ) if provider != offer.provider => {
            return Err(mismatch(format!(
                "the thread's files are with the provider `{provider}`, and the agent runs on `{}`; \
                 use that provider, or start a new thread",
                offer.provider
            )));
        }
        (Mode::Inherit, LastSandbox::Sandbox { id, .. }) => Some(Origin::Borrow(id.clone())),
        (Mode::Inherit, _) => return Err(none_named()),
        (Mode::Continue, LastSandbox::Sandbox { id, borrowed: false, .. }) if !past.forked => {
            Some(Origin::Take(id.clone()))
        }
        (_, LastSandbox::Sandbox { id, .. }) => offer.copy(id),
        (_, LastSandbox::Snapshot(snapshot)) => offer.restore(snapshot),
        (_, LastSandbox::Nothing) => None,
        (_, LastSandbox::Lost) => checkpoint.clone(),
    };
    let needs_copy = past.forked && mode != Mode::New && past.left.id().is_some();
    if needs_copy && origin.is_none() && !wish.is_inexact {
        return inexact(&format!(
            "a forked thread needs a copy of its source's files, which takes `fork`, or `snapshot` \
             and `restore`, and the provider `{}` cannot make one; continue the thread instead",
            offer.provider
        ));
    }
    let mut origins = origin.map_or_else(Origins::afresh, Origins::only);
    origins.has_later_files = past.has_changed_since;
    let has_sandbox = matches!(past.left, LastSandbox::Sandbox { .. });
    if has_sandbox && origins.unfamiliar_from.is_none() && mode != Mode::Inherit {
        origins.candidates.extend(checkpoint);
        // Nobody asked for this sandbox to last, so a provider that let it expire fails no run.
        if mode == Mode::Continue && lifecycle.is_default {
            origins.unfamiliar_from = Some(origins.candidates.len());
            origins.candidates.push(Origin::New);
        }
    }
    Ok(origins)
}

impl Past {
    /// Whether `given` has the files that the thread tells of.
    fn knows(&self, given: &Given, offer: ProviderOffer<'_>) -> bool {
        let id = match given {
            Given::Snapshot(snapshot) if self.checkpoint.as_ref() == Some(snapshot) => return true,
            Given::Snapshot(snapshot) => KeptId::of_snapshot(snapshot),
            Given::Sandbox(id) => KeptId::of_sandbox(offer.provider, id),
        };
        self.left.id() == Some(id) && !self.has_changed_since
    }
}

fn mismatch(why: String) -> RequestError {
    RequestError::new(RequestErrorKind::SandboxMismatch, why)
}

fn none_named() -> RequestError {
    let why = "`mode: inherit` works in somebody else's sandbox, and none is named; pass its id \
        with `RunRequest::sandbox`";
    mismatch(why.to_owned())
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
    let has_later_files = past.is_some_and(|past| past.has_changed_since);
    let unfamiliar_from = past.map(|_| usize::from(familiar));
    Origins { candidates, unfamiliar_from, has_later_files, named: false }
}
