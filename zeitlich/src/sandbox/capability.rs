//! What a provider can do, as values and as the marker types of [`Declares`](super::Declares).
//!
#![doc = include_str!("../../docs/capabilities.md")]

use std::fmt;

/// Stands for `pause` in a provider's `caps`.
#[derive(Debug)]
pub enum Pause {}

/// Stands for `resume` in a provider's `caps`.
#[derive(Debug)]
pub enum Resume {}

/// Stands for `snapshot` in a provider's `caps`.
#[derive(Debug)]
pub enum Snapshot {}

/// Stands for `restore` in a provider's `caps`.
#[derive(Debug)]
pub enum Restore {}

/// Stands for `fork` in a provider's `caps`.
#[derive(Debug)]
pub enum Fork {}

/// Declares a small set that can be worked with at compile time.
macro_rules! set {
    ($(#[$doc:meta])* $set:ident { $($(#[$member_doc:meta])* $member:ident = $bit:literal $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $set(u8);

        impl $set {
            /// The empty set.
            pub const NONE: Self = Self(0);
            $($(#[$member_doc])* pub const $member: Self = Self(1 << $bit);)*

            pub(crate) const MEMBERS: &[(Self, &'static str)] = &[$((Self::$member, $word)),*];

            /// The members of either set.
            #[must_use]
            pub const fn and(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }

            /// The members of this set that `other` lacks.
            #[must_use]
            pub const fn without(self, other: Self) -> Self {
                Self(self.0 & !other.0)
            }

            /// Whether every member of `other` is in this set.
            pub const fn contains(self, other: Self) -> bool {
                other.without(self).is_empty()
            }

            /// Whether the set has no member.
            pub const fn is_empty(self) -> bool {
                self.0 == 0
            }

            /// The members, spelt as in `#[sandbox_provider]`.
            pub fn names(self) -> impl Iterator<Item = &'static str> {
                let members = Self::MEMBERS.iter();
                members.filter(move |(member, _)| self.contains(*member)).map(|(_, name)| *name)
            }
        }

        impl fmt::Display for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let names = self.names().collect::<Vec<_>>().join(", ");
                f.pad(if self.is_empty() { "none" } else { &names })
            }
        }

        impl fmt::Debug for $set {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_set().entries(self.names()).finish()
            }
        }
    };
}

set! {
    /// A set of the optional operations. Every provider can create, get and destroy.
    Capabilities {
        /// Stopping a sandbox without losing it.
        PAUSE = 0 "pause",
        /// Waking a paused sandbox.
        RESUME = 1 "resume",
        /// Saving a sandbox as a snapshot, and deleting one.
        SNAPSHOT = 2 "snapshot",
        /// Making a new sandbox from a snapshot.
        RESTORE = 3 "restore",
        /// Making a new sandbox that starts as a copy of another.
        FORK = 4 "fork",
    }
}

set! {
    /// A set of the things that a provider's sandboxes offer.
    Features {
        /// A file system.
        FILES = 0 "files",
        /// Command execution.
        EXEC = 1 "exec",
        /// A life beyond the process that made them.
        PERSISTENT = 2 "persistent",
        /// Commands that run in the background.
        JOBS = 3 "jobs",
    }
}

/// A row of a provider's activity table: one durable sandbox operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    provider: &'static str,
    operation: &'static str,
}

impl Activity {
    pub(crate) const CREATE: &str = "CreateSandbox";
    pub(crate) const DESTROY: &str = "DestroySandbox";
    pub(crate) const PAUSE: &str = "PauseSandbox";
    pub(crate) const RESUME: &str = "ResumeSandbox";
    pub(crate) const SNAPSHOT: &str = "SnapshotSandbox";
    pub(crate) const DELETE_SNAPSHOT: &str = "DeleteSandboxSnapshot";
    pub(crate) const RESTORE: &str = "RestoreSandbox";
    pub(crate) const FORK: &str = "ForkSandbox";

    const TABLE: [(Capabilities, &'static str); 8] = [
        (Capabilities::NONE, Self::CREATE),
        (Capabilities::NONE, Self::DESTROY),
        (Capabilities::PAUSE, Self::PAUSE),
        (Capabilities::RESUME, Self::RESUME),
        (Capabilities::SNAPSHOT, Self::SNAPSHOT),
        (Capabilities::SNAPSHOT, Self::DELETE_SNAPSHOT),
        (Capabilities::RESTORE, Self::RESTORE),
        (Capabilities::FORK, Self::FORK),
    ];

    pub(super) fn table(provider: &'static str, declared: Capabilities) -> Vec<Self> {
        let rows = Self::TABLE.into_iter().filter(|(needs, _)| declared.contains(*needs));
        rows.map(|(_, operation)| Self { provider, operation }).collect()
    }

    /// The operation, such as `CreateSandbox`.
    pub fn operation(&self) -> &'static str {
        self.operation
    }

    /// The full name in an agent's scope, such as `daytonaCodingAgentCreateSandbox`.
    pub fn name(&self, scope: &str) -> String {
        let mut letters = scope.chars();
        let first: String = letters.next().into_iter().flat_map(char::to_uppercase).collect();
        format!("{}{first}{}{}", self.provider, letters.as_str(), self.operation)
    }
}
