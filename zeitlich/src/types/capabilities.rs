//! What a sandbox provider can do, and what its sandboxes offer.

use std::fmt;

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
