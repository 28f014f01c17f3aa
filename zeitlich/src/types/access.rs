//! Which calls may run beside each other.

use serde::{Deserialize, Serialize};

/// How a call uses something that it shares with the other calls of its reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Access {
    /// Not at all.
    #[default]
    None,
    /// It reads, and so runs beside other readers.
    Read,
    /// It may write, so it waits for earlier users, and later ones wait for it.
    Write,
}

impl Access {
    /// The stronger of the two.
    pub(crate) const fn and(self, other: Self) -> Self {
        if self as u8 >= other as u8 { self } else { other }
    }

    /// Whether two calls with these accesses must run one after the other.
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self.min(other) != Self::None && self.max(other) == Self::Write
    }
}
