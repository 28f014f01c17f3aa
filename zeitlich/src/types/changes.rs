//! What a run did to files, and what became of taking that back or applying it.

use std::fmt;
use std::path::PathBuf;

/// What a run changed, from [`Runtime::diff`](crate::Runtime::diff).
///
/// Paths are relative to the directory that the run worked in, and each list is sorted by them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Diff {
    /// The run's changes. A file that somebody else changed between two of them is listed once
    /// for each side of that.
    pub files: Vec<FileChange>,
    /// The run's changes that were [undone](crate::Runtime::undo).
    pub undone: Vec<FileChange>,
    /// The files that a person or a background job changed between the run's calls.
    pub others: Vec<PathBuf>,
}

impl Diff {
    /// The patches of [`files`](Self::files), one after another.
    pub fn patch(&self) -> Vec<u8> {
        self.files.iter().flat_map(|file| &file.patch).copied().collect()
    }
}

/// A run's change to one file or link.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileChange {
    /// Its path.
    pub path: PathBuf,
    /// What became of it.
    pub kind: ChangeKind,
    /// The turns that changed it.
    pub turns: Vec<u32>,
    /// The change as `git diff --binary` would show it, with the file's own bytes.
    pub patch: Vec<u8>,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It has another content or mode.
    Modified,
    /// It is gone.
    Deleted,
}

impl ChangeKind {
    /// `added`, `modified` or `deleted`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

/// What [`Runtime::undo`](crate::Runtime::undo) or [`Runtime::apply`](crate::Runtime::apply) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use = "some files may have been left as conflicts"]
pub struct Applied {
    /// The directory that it worked in. The other paths are relative to it.
    pub directory: PathBuf,
    /// The files and links that it wrote or removed.
    pub changed: Vec<PathBuf>,
    /// Those of [`changed`](Self::changed) that it removed.
    pub removed: Vec<PathBuf>,
    /// The folder with a copy of each file that it removed or replaced, if there was any. It is
    /// deleted with the run's history.
    pub saved: Option<PathBuf>,
    /// What it had to leave as it is.
    pub conflicts: Vec<Conflict>,
    /// The files that a person or a background job changed between the run's calls. Those changes
    /// are not the run's.
    pub others: Vec<PathBuf>,
}

/// A path that was left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// The path.
    pub path: PathBuf,
    /// Why.
    pub reason: String,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.path.display(), self.reason)
    }
}
