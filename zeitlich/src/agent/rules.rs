//! The one table of what each sandbox setting does and needs.
//!
//! The macros evaluate it at compile time, the session follows it at run time, and the tables in
//! the docs are generated from it.

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Continuation, Init, Mode, SandboxSettings, Setting, Shutdown, Source};
use crate::sandbox::Capabilities as Caps;

/// What a valid sandbox block does and needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule {
    pub(crate) lifecycle: Lifecycle,
    pub(crate) needs: [Option<Need>; 3],
}

/// The life of a run's sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lifecycle {
    pub(crate) start: SandboxSource,
    /// The end of a sandbox that the run created.
    pub(crate) if_created: Shutdown,
    /// The end of one that it continued, forked or restored.
    pub(crate) otherwise: Shutdown,
    pub(crate) checkpoint: Option<Checkpoint>,
    /// Whether no `shutdown` is named. What outlives a root then goes with its thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_default: bool,
    /// Whether the provider can pause a sandbox that is kept by default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pauses: bool,
}

impl Lifecycle {
    /// The life of an agent's sandbox at a provider with these capabilities.
    pub(crate) fn on(mut self, provider: Caps) -> Self {
        self.pauses = self.is_default && provider.contains(Caps::PAUSE);
        if self.is_default && self.if_created == Shutdown::Keep {
            [self.if_created, self.otherwise] = [self.keeping(); 2];
        }
        self
    }

    /// How a sandbox is kept for its thread.
    pub(crate) fn keeping(self) -> Shutdown {
        if self.pauses { Shutdown::Pause } else { Shutdown::Keep }
    }
}

/// Where a run's sandbox comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SandboxSource {
    Agent(Mode),
    Parent,
    ForkOfParent,
    Fresh,
    PerThread(Continuation),
    Once(Continuation),
}

impl SandboxSource {
    /// Whether the snapshots that a call leaves are the library's, not the user's.
    pub(crate) fn travels_by_snapshot(self) -> bool {
        matches!(self, Self::PerThread(Continuation::Snapshot) | Self::Once(Continuation::Snapshot))
    }
}

/// Capabilities that one setting asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub(crate) setting: Setting,
    pub(crate) capabilities: Caps,
    pub(crate) reason: &'static str,
    /// What to write so that this need goes away.
    pub(crate) instead: &'static str,
}

/// Settings that no provider could run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contradiction {
    pub(crate) setting: Setting,
    pub(crate) problem: &'static str,
    pub(crate) help: &'static str,
}

impl Rule {
    pub(crate) const fn capabilities(&self) -> Caps {
        let mut all = Caps::NONE;
        let mut at = 0;
        while at < self.needs.len() {
            if let Some(need) = self.needs[at] {
                all = all.and(need.capabilities);
            }
            at += 1;
        }
        all
    }
}

/// The rule for the sandbox block of an `agent!`.
pub(crate) const fn agent(settings: SandboxSettings) -> Result<Rule, Contradiction> {
    let mode = or(settings.mode, Mode::New);
    let continues = matches!(mode, Mode::Continue);
    let shutdown =
        or(settings.shutdown, if continues { Shutdown::Keep } else { Shutdown::Destroy });
    let start = match (mode, shutdown) {
        (_, Shutdown::KeepUntilParentClose) => {
            return never(Setting::Shutdown, NO_PARENT, "write `shutdown: keep`");
        }
        (_, Shutdown::PauseUntilParentClose) => {
            return never(Setting::Shutdown, NO_PARENT, "write `shutdown: pause`");
        }
        (Mode::Inherit, _) => return borrowed(SandboxSource::Agent(mode), settings),
        (Mode::New | Mode::Continue, _) => None,
        (Mode::Fork, _) => need(
            Setting::Mode,
            Caps::FORK,
            "`mode: fork` starts the run in a copy of a sandbox",
            "write `mode: continue` to work in the sandbox itself",
        ),
        (Mode::FromSnapshot, _) => need(
            Setting::Mode,
            Caps::RESTORE,
            "`mode: from_snapshot` restores a sandbox from a snapshot",
            "write `mode: continue` to go on in a sandbox that was kept",
        ),
    };
    owned(SandboxSource::Agent(mode), [shutdown; 2], [start, exit(shutdown)], settings)
}

/// The rule for the sandbox block of a `subagent!`, whose thread may be one that can go on.
pub(crate) const fn subagent(
    settings: SandboxSettings,
    thread_goes_on: bool,
) -> Result<Rule, Contradiction> {
    use Continuation::{Continue, Fork, Snapshot};

    let shutdown = or(settings.shutdown, Shutdown::Destroy);
    if let Some(Source::Inherit) = settings.source {
        return match (or(settings.continuation, Continue), settings.init) {
            (Snapshot, _) => never(
                Setting::Continuation,
                "`continuation: snapshot` is for a subagent's own sandbox, not its parent's",
                "write `continuation: fork` to work in a copy of the parent's",
            ),
            (_, Some(_)) => never(
                Setting::Init,
                "`init` is for a subagent's own sandbox, and the parent's is already set up",
                "remove `init`",
            ),
            (Continue, None) => borrowed(SandboxSource::Parent, settings),
            (Fork, None) => owned(
                SandboxSource::ForkOfParent,
                [shutdown; 2],
                [FORK_PARENT, exit(shutdown)],
                settings,
            ),
        };
    }

    let once = matches!(settings.init, Some(Init::Once));
    let Some(continuation) = settings.continuation else {
        if once {
            return never(
                Setting::Init,
                "`init: once` shares one set-up between calls, but nothing says how",
                "add `continuation: continue`, `fork` or `snapshot`, or remove `init`",
            );
        }
        return owned(SandboxSource::Fresh, [shutdown; 2], [None, exit(shutdown)], settings);
    };
    let start = if once {
        SandboxSource::Once(continuation)
    } else {
        SandboxSource::PerThread(continuation)
    };
    // A sandbox that must outlive its call is paused, unless `shutdown` keeps it anyway.
    let ends_it = matches!(shutdown, Shutdown::Destroy | Shutdown::Snapshot);
    let outliving = if ends_it { Shutdown::PauseUntilParentClose } else { shutdown };
    let (ends, needs) = match continuation {
        Snapshot => ([Shutdown::Snapshot; 2], [SNAPSHOT_BETWEEN, None]),
        Continue => match shutdown {
            _ if ends_it => ([outliving; 2], [PAUSE_BETWEEN, None]),
            Shutdown::PauseUntilParentClose => ([shutdown; 2], [None, PAUSE_AND_RESUME]),
            _ => ([shutdown; 2], [None, exit(shutdown)]),
        },
        Fork if once && ends_it => ([outliving, Shutdown::Destroy], [FORK_OWN, PAUSE_BASE]),
        Fork if !once && thread_goes_on && settings.shutdown.is_none() => {
            ([Shutdown::KeepUntilParentClose; 2], [FORK_OWN, None])
        }
        Fork => ([shutdown; 2], [FORK_OWN, exit(shutdown)]),
    };
    owned(start, ends, needs, settings)
}

const fn exit(shutdown: Shutdown) -> Option<Need> {
    let (capabilities, reason, instead) = match shutdown {
        Shutdown::Destroy | Shutdown::Keep | Shutdown::KeepUntilParentClose => return None,
        Shutdown::Pause => (
            Caps::PAUSE,
            "`shutdown: pause` pauses the sandbox at the end of the run",
            "write `shutdown: keep` to leave it running",
        ),
        Shutdown::PauseUntilParentClose => (
            Caps::PAUSE,
            "`shutdown: pause_until_parent_close` pauses the sandbox after each call",
            KEEP_RUNNING,
        ),
        Shutdown::Snapshot => (
            Caps::SNAPSHOT,
            "`shutdown: snapshot` takes a snapshot at the end of the run",
            "write `shutdown: keep` to keep the sandbox itself",
        ),
    };
    need(Setting::Shutdown, capabilities, reason, instead)
}

const NO_PARENT: &str = "it waits for a parent to end, and only a subagent has one";
const KEEP_RUNNING: &str = "write `shutdown: keep_until_parent_close` to leave it running";

const FORK_PARENT: Option<Need> = need(
    Setting::Continuation,
    Caps::FORK,
    "`continuation: fork` gives each call a copy of the parent's sandbox",
    "write `continuation: continue` to share the parent's sandbox",
);
const FORK_OWN: Option<Need> = need(
    Setting::Continuation,
    Caps::FORK,
    "`continuation: fork` starts a call in a copy of an earlier call's sandbox",
    "remove `continuation` (and `init`) for a new sandbox in every call",
);
const SNAPSHOT_BETWEEN: Option<Need> = need(
    Setting::Continuation,
    Caps::SNAPSHOT.and(Caps::RESTORE),
    "`continuation: snapshot` saves the sandbox after a call and restores it for the next",
    "remove `continuation` (and `init`) for a new sandbox in every call",
);
const PAUSE_BETWEEN: Option<Need> = need(
    Setting::Continuation,
    Caps::PAUSE.and(Caps::RESUME),
    "`continuation: continue` keeps the sandbox between calls by pausing it",
    KEEP_RUNNING,
);
const PAUSE_AND_RESUME: Option<Need> = need(
    Setting::Shutdown,
    Caps::PAUSE.and(Caps::RESUME),
    "`shutdown: pause_until_parent_close` pauses the sandbox, and the next call resumes it",
    KEEP_RUNNING,
);
const PAUSE_BASE: Option<Need> = need(
    Setting::Init,
    Caps::PAUSE,
    "`init: once` keeps the first call's sandbox for later forks by pausing it",
    KEEP_RUNNING,
);
const CHECKPOINTS: Option<Need> = need(
    Setting::Checkpoint,
    Caps::SNAPSHOT.and(Caps::RESTORE),
    "`checkpoint` snapshots the sandbox after a turn, so that it can be restored",
    "remove `checkpoint`",
);

const fn owned(
    start: SandboxSource,
    [if_created, otherwise]: [Shutdown; 2],
    [first, second]: [Option<Need>; 2],
    settings: SandboxSettings,
) -> Result<Rule, Contradiction> {
    let checkpoint = settings.checkpoint;
    let is_default = settings.shutdown.is_none();
    Ok(Rule {
        lifecycle: Lifecycle {
            start,
            if_created,
            otherwise,
            checkpoint,
            is_default,
            pauses: false,
        },
        needs: [first, second, if checkpoint.is_some() { CHECKPOINTS } else { None }],
    })
}

/// Somebody else's sandbox, to which `shutdown` does not apply.
const fn borrowed(start: SandboxSource, settings: SandboxSettings) -> Result<Rule, Contradiction> {
    if settings.checkpoint.is_some() {
        return never(
            Setting::Checkpoint,
            "`checkpoint` is for a sandbox that the run owns, and this one is inherited",
            "move `checkpoint` to the sandbox's owner",
        );
    }
    owned(start, [Shutdown::Keep; 2], [None; 2], settings)
}

const fn need(
    setting: Setting,
    capabilities: Caps,
    reason: &'static str,
    instead: &'static str,
) -> Option<Need> {
    Some(Need { setting, capabilities, reason, instead })
}

const fn never(
    setting: Setting,
    problem: &'static str,
    help: &'static str,
) -> Result<Rule, Contradiction> {
    Err(Contradiction { setting, problem, help })
}

/// `Option::unwrap_or`, which is not yet `const`.
const fn or<T: Copy>(value: Option<T>, default: T) -> T {
    match value {
        Some(value) => value,
        None => default,
    }
}
