//! The rules of ignore files, taken from their text, since a sandbox may not be a disk.

use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::file;

/// In one directory, the later overrides the earlier.
pub(super) const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
pub(super) const MAX_IGNORE_FILE_BYTES: u64 = 1_000_000;

/// The ignore files that hold in a directory, from the outermost to its own.
#[derive(Clone, Default)]
pub(super) struct Ignores(Vec<Arc<IgnoreFile>>);

pub(super) struct IgnoreFile {
    /// What the paths in its directory start with.
    prefix: String,
    rules: Gitignore,
}

impl IgnoreFile {
    pub(super) fn parse(prefix: String, bytes: &[u8]) -> Result<Self, ignore::Error> {
        // With the root `.` the crate strips nothing from a path.
        let mut rules = GitignoreBuilder::new(".");
        for line in file::text(bytes).lines() {
            // As in Git, a malformed line matches nothing and the others still hold.
            let _ = rules.add_line(None, line);
        }
        Ok(Self { prefix, rules: rules.build()? })
    }
}

impl Ignores {
    pub(super) fn push(&mut self, file: IgnoreFile) {
        self.0.push(Arc::new(file));
    }

    /// Whether the directory of this prefix is ignored, lies in one that is, or has a rule such as
    /// `build/*` for whatever it holds.
    pub(super) fn hide_all_in(&self, prefix: &str) -> bool {
        // No file has this name, so only a rule for every name matches it.
        let anything = format!("{prefix}\0");
        prefix.match_indices('/').any(|(end, _)| self.hide(&prefix[..end], true))
            || self.hide(&anything, true) && self.hide(&anything, false)
    }

    /// The innermost file that has a rule for `path` decides.
    pub(super) fn hide(&self, path: &str, is_directory: bool) -> bool {
        let mut verdicts = self.0.iter().rev().filter_map(|file| {
            Some(file.rules.matched(path.strip_prefix(&file.prefix)?, is_directory))
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
