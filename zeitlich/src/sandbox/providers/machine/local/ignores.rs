//! What git would ignore.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::sandbox::providers::machine::open;

pub(super) const IGNORE_FILE: &str = ".gitignore";
const MAX_FILE_BYTES: u64 = 1_000_000;

/// The rules that hold in one directory of a tree.
#[derive(Clone)]
pub(super) struct Ignores {
    /// Where the tree's top is, to the rules.
    top: Arc<Path>,
    /// From the weakest to the strongest.
    files: Vec<Arc<Gitignore>>,
    /// Whether the directory is ignored itself, and so all that it holds.
    hides_all: bool,
}

impl Ignores {
    /// No rules but those that are in the tree at `top`.
    pub(super) fn within(top: &Path) -> Self {
        Self { top: top.into(), files: Vec::new(), hides_all: false }
    }

    /// The rules that reach into the canonical directory `top` from the repository that it is in.
    pub(super) fn around(top: &Path) -> Self {
        let none = Self::within(top);
        let Some(repository) = top.ancestors().find(|ancestor| ancestor.join(".git").exists())
        else {
            return none;
        };
        let mut parents: Vec<_> = top
            .ancestors()
            .skip(1)
            .take_while(|ancestor| ancestor.starts_with(repository))
            .collect();
        parents.reverse();
        let mut around = none.clone();
        around.files.push(GitignoreBuilder::new(repository).build_global().0.into());
        let exclude = git_directory(repository).join("info/exclude");
        let files = parents.iter().map(|parent| (*parent, parent.join(IGNORE_FILE)));
        for (directory, file) in [(repository, exclude)].into_iter().chain(files) {
            around.add(directory, &read(&file).unwrap_or_default());
        }
        // A directory that the repository ignores is no part of it, and its rules would hide all.
        let mut below = top.ancestors().take_while(|ancestor| *ancestor != repository);
        if below.any(|it| around.matches(it, true)) { none } else { around }
    }

    /// These rules, and those of the ignore file in `directory`, which is at `path` in the tree.
    pub(super) fn with_file_in(&self, directory: &Dir, path: &Path) -> Self {
        let mut inner = self.clone();
        let mut bytes = Vec::new();
        // As in git, a file that cannot be read has no rules.
        _ = open::for_reading(directory, IGNORE_FILE.as_ref())
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
        inner.add(&self.top.join(path), &bytes);
        inner
    }

    /// Goes into the directory at `path`, even if it is ignored.
    pub(super) fn enter(&mut self, path: &Path) {
        self.hides_all = self.hide(path, true);
    }

    pub(super) fn hide(&self, path: &Path, is_directory: bool) -> bool {
        self.hides_all
            || path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
            || !self.files.is_empty() && self.matches(&self.top.join(path), is_directory)
    }

    fn matches(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts = self.files.iter().rev().map(|file| file.matched(path, is_directory));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    fn add(&mut self, directory: &Path, bytes: &[u8]) {
        let mut rules = GitignoreBuilder::new(directory);
        for line in String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').lines() {
            // As in git, a malformed line matches nothing and the others still hold.
            _ = rules.add_line(None, line);
        }
        self.files.extend(rules.build().ok().filter(|it| !it.is_empty()).map(Arc::new));
    }
}

/// To read anything but a regular file could take for ever.
fn read(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    std::fs::read(path).ok()
}

/// In a linked worktree or a submodule, `.git` is a file that names the directory.
fn git_directory(repository: &Path) -> PathBuf {
    let follow = |from: &Path, file, prefix| {
        let text = String::from_utf8(read(&from.join(file))?).ok()?;
        Some(from.join(text.strip_prefix(prefix)?.trim()))
    };
    let own = follow(repository, ".git", "gitdir:").unwrap_or_else(|| repository.join(".git"));
    follow(&own, "commondir", "").unwrap_or(own)
}
