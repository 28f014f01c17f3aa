//! Which sandbox a run starts in, given its settings and what its thread's last run left.

mod agent;
mod subagent;

pub(crate) use agent::{Wish, for_agent};
use serde::{Deserialize, Serialize};
pub(crate) use subagent::for_subagent;

use super::Note;
use crate::types::{Capabilities, SandboxId, SandboxSnapshot};
use crate::util::json::is_default;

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
        /// The digest of the options that it was made with, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        options: Option<String>,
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
    /// The digests of the options of a new sandbox, and of one that goes on from the thread's.
    #[serde(default, skip_serializing_if = "is_default")]
    options: (Option<String>, Option<String>),
    /// Whether the request names the origin, whose absence then says nothing about the thread's files.
    pub(super) named: bool,
}

impl Origins {
    /// What the model must be told of the sandbox that the origin at `used` gave.
    pub(super) fn note(&self, used: usize, is_lent: bool) -> Option<Note> {
        let lacks_files = !is_lent && self.unfamiliar_from.is_some_and(|from| used >= from);
        lacks_files.then_some(Note::NewSandbox).or(self.has_later_files.then_some(Note::LaterFiles))
    }

    pub(super) fn options_of(&self, is_new: bool) -> Option<String> {
        let (of_new, of_earlier) = &self.options;
        if is_new { of_new } else { of_earlier }.clone()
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
            options: (None, None),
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
