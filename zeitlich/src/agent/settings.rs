//! The words of a `sandbox: Provider { … }` block, and of `thread`.

use serde::{Deserialize, Serialize};

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$word_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$word_doc])* $variant,)*
        }
    };
}

words! {
    /// Which sandbox an agent's run works in.
    Mode {
        /// A new one.
        New,
        /// An existing one, which the run then owns.
        Continue,
        /// A copy of an existing one.
        Fork,
        /// One restored from a snapshot.
        FromSnapshot,
        /// Somebody else's, which is left alone at the end.
        Inherit,
    }
}

words! {
    /// What happens to a sandbox at the end of its run.
    Shutdown {
        /// It is destroyed.
        Destroy,
        /// It is left running.
        Keep,
        /// It is paused.
        Pause,
        /// It is snapshotted, then destroyed.
        Snapshot,
        /// It is left running, and destroyed when the parent ends.
        KeepUntilParentClose,
        /// It is paused, and destroyed when the parent ends.
        PauseUntilParentClose,
    }
}

words! {
    /// Whose sandbox a subagent starts from.
    Source {
        /// Its own.
        Own,
        /// Its parent's.
        Inherit,
    }
}

words! {
    /// How a subagent's call gets the files of an earlier call, or of its parent.
    Continuation {
        /// It works in the same sandbox.
        Continue,
        /// It works in a fork.
        Fork,
        /// It restores a snapshot.
        Snapshot,
    }
}

words! {
    /// How often a subagent's sandbox is set up.
    Init {
        /// For each of its threads.
        PerCall,
        /// Once for all calls of one parent run.
        Once,
    }
}

words! {
    /// Which snapshots are kept of the turns that could have changed a sandbox.
    Checkpoint {
        /// The last one, until the run ends.
        Latest,
        /// All, for as long as a thread needs them.
        EveryTurn,
    }
}

words! {
    /// What a subagent does with the `thread_id` of an earlier call.
    ThreadMode {
        /// It takes none.
        New,
        /// It goes on in that thread.
        Continue,
        /// It goes on in a copy of that thread.
        Fork,
    }
}

words! {
    /// A field of the sandbox block, as the place of a [`Mistake`](super::Mistake).
    Setting {
        /// `mode`.
        Mode,
        /// `source`.
        Source,
        /// `continuation`.
        Continuation,
        /// `init`.
        Init,
        /// `shutdown`.
        Shutdown,
        /// `checkpoint`.
        Checkpoint,
    }
}

impl Setting {
    pub(super) const fn key(self) -> &'static str {
        match self {
            Self::Mode => "mode",
            Self::Source => "source",
            Self::Continuation => "continuation",
            Self::Init => "init",
            Self::Shutdown => "shutdown",
            Self::Checkpoint => "checkpoint",
        }
    }
}

/// The fields of a sandbox block, as they were written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SandboxSettings {
    pub(super) mode: Option<Mode>,
    pub(super) source: Option<Source>,
    pub(super) continuation: Option<Continuation>,
    pub(super) init: Option<Init>,
    pub(super) shutdown: Option<Shutdown>,
    pub(super) checkpoint: Option<Checkpoint>,
}

macro_rules! setters {
    ($($field:ident: $word:ty),*) => {$(
        #[doc = concat!("Sets `", stringify!($field), "`.")]
        #[must_use]
        pub const fn $field(self, $field: $word) -> Self {
            Self { $field: Some($field), ..self }
        }
    )*};
}

impl SandboxSettings {
    /// A block without fields.
    pub const fn new() -> Self {
        Self {
            mode: None,
            source: None,
            continuation: None,
            init: None,
            shutdown: None,
            checkpoint: None,
        }
    }

    setters! {
        mode: Mode,
        source: Source,
        continuation: Continuation,
        init: Init,
        shutdown: Shutdown,
        checkpoint: Checkpoint
    }
}
