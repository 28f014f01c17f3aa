use std::fmt;
use std::str::FromStr;

use crate::util::text::excerpt;

/// How [`Local`](crate::sandbox::Local) and [`Workspace`](crate::sandbox::Workspace) run commands.
///
/// As text it is `virtual`, `isolated` or `host`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShellKind {
    /// An interpreter in this process with the usual text tools. It needs nothing installed, and
    /// cannot start a program or reach the network.
    Virtual,
    /// Real processes that can read the system's programs and write only to the workspace, with no
    /// network unless it is allowed. It needs bubblewrap on Linux and uses `sandbox-exec` on macOS.
    Isolated,
    /// Real processes that can do whatever this process can. Of its environment they get only a
    /// few variables such as `PATH` and `HOME`.
    Host,
}

/// A text names no [`ShellKind`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a shell; use `virtual`, `isolated` or `host`")]
pub struct ParseShellKindError(String);

impl ShellKind {
    fn name(self) -> &'static str {
        match self {
            Self::Virtual => "virtual",
            Self::Isolated => "isolated",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for ShellKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for ShellKind {
    type Err = ParseShellKindError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut kinds = [Self::Virtual, Self::Isolated, Self::Host].into_iter();
        let kind = kinds.find(|kind| kind.name() == text);
        kind.ok_or_else(|| ParseShellKindError(excerpt(text, 80).into_owned()))
    }
}
