//! Where an agent's run gets its sandbox.

use super::{Given, LastSandbox, Origin, Origins, Past, ProviderOffer};
use crate::agent::rules::Lifecycle;
use crate::agent::{Mode, Outline};
use crate::session::KeptId;
use crate::types::{RequestError, RequestErrorKind, SandboxSnapshot};

/// What the start of an agent's run says about its sandbox.
pub(crate) struct Wish<'a> {
    pub(crate) agent: &'a Outline,
    pub(crate) given: Option<Given>,
    /// The digest of its sandbox options, which is empty if it has none.
    pub(crate) options: String,
    pub(crate) is_inexact: bool,
}

impl Wish<'_> {
    /// Whether the run goes on in the sandbox in which the one before was stopped short.
    pub(crate) fn takes_up(&self, past: Option<&Past>) -> bool {
        let Some(past) = past.filter(|past| !self.has_other_options(past)) else { return false };
        matches!(&past.left, LastSandbox::Sandbox { spared_for: Some(it), .. } if self.agent.is_called(it))
    }

    /// Whether it has options that the thread's sandbox was not made with, and cannot be given.
    fn has_other_options(&self, past: &Past) -> bool {
        !self.options.is_empty() && past.options().is_some_and(|made| *made != self.options)
    }
}

/// The ways for an agent's run to get its sandbox, or why it cannot start.
pub(crate) fn for_agent(
    mode: Mode,
    lifecycle: Lifecycle,
    offer: ProviderOffer<'_>,
    wish: Wish<'_>,
    past: Option<&Past>,
) -> Result<Origins, RequestError> {
    let own = past.filter(|past| wish.given.is_none() && (!past.forked || wish.options.is_empty()));
    let options = (Some(wish.options.clone()), own.and_then(Past::options).cloned());
    Ok(Origins { options, ..candidates(mode, lifecycle, offer, wish, past)? })
}

/// An agent that names its `shutdown` falls back only to a checkpoint. The model is told whenever
/// the files are not those that it remembers.
fn candidates(
    mode: Mode,
    lifecycle: Lifecycle,
    offer: ProviderOffer<'_>,
    wish: Wish<'_>,
    past: Option<&Past>,
) -> Result<Origins, RequestError> {
    let takes_up = wish.takes_up(past);
    if let Some(given) = wish.given.clone() {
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
            if lifecycle.is_default && wish.has_other_options(past) {
                let why = "the thread goes on in its sandbox, which was made with other \
                    `sandbox_options`; leave them out, or start a new thread";
                return Err(mismatch(why.to_owned()));
            }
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
    fn options(&self) -> Option<&String> {
        let LastSandbox::Sandbox { options, .. } = &self.left else { return None };
        options.as_ref()
    }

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
