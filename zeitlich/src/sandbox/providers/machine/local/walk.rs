//! Listing a whole directory, while commands may be changing it. No link is followed.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, DirEntry};
use tokio_util::sync::CancellationToken;

use super::entry::{EntryKind, Stamp, TreeEntry};
use super::ignores::{IGNORE_FILE, Ignores};
use super::parallel;
use crate::sandbox::providers::machine::platform;

/// How to read a tree.
#[derive(Default)]
pub(super) struct Walk {
    /// Paths that are left out.
    pub(super) skip: Vec<PathBuf>,
    pub(super) ignores: Option<Ignores>,
    /// An earlier list. What that held is listed even if it is ignored by now.
    pub(super) watched: Vec<TreeEntry>,
    /// Whether what cannot be read is an error. Otherwise it is omitted.
    pub(super) is_strict: bool,
    pub(super) stop: CancellationToken,
}

impl Walk {
    /// The sorted entries of a tree, without pipes, sockets, devices and this process's databases.
    pub(super) fn list(&self, root: &Dir) -> io::Result<Vec<TreeEntry>> {
        let mut entries = Vec::new();
        let mut level = Vec::new();
        let mut listed = vec![self.children(root, Path::new(""), self.ignores.clone())?];
        while !listed.is_empty() {
            for (children, ignores) in listed {
                for child in children {
                    if child.kind == EntryKind::Directory {
                        level.push((entries.len(), ignores.clone()));
                    }
                    entries.push(child);
                }
            }
            let results = parallel::map(level.drain(..), |(at, ignores)| {
                check_not_stopped(&self.stop)?;
                let path = &entries[at].path;
                Ok((at, root.open_dir(path).and_then(|it| self.children(&it, path, ignores))))
            })?;
            listed = Vec::new();
            for (at, result) in results {
                match result {
                    Ok(children) => listed.push(children),
                    Err(error) => entries[at].kind = self.omit(&entries[at].path, error)?,
                }
            }
        }
        entries.sort_by(|a, b| a.key().cmp(b.key()));
        Ok(entries)
    }

    /// What `directory` holds, and the rules that hold in it.
    fn children(
        &self,
        directory: &Dir,
        path: &Path,
        mut ignores: Option<Ignores>,
    ) -> io::Result<(Vec<TreeEntry>, Option<Ignores>)> {
        let mut children = Vec::new();
        let mut has_rules = false;
        for found in directory.entries()? {
            let found = found?;
            let name = found.file_name();
            has_rules |= name == IGNORE_FILE;
            let path = path.join(name);
            match describe(directory, &found) {
                _ if self.skip.contains(&path) => {}
                Ok(None) => {}
                Ok(Some((mode, kind))) => children.push(TreeEntry { path, mode, kind }),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    children.push(TreeEntry { kind: self.omit(&path, error)?, path, mode: 0 })
                }
            }
        }
        if let Some(ignores) = &mut ignores {
            if self.is_watched(path) {
                ignores.enter(path);
            }
            if has_rules {
                *ignores = ignores.with_file_in(directory, path);
            }
            for child in &mut children {
                // New rules may hide their own file.
                let is_rules = || {
                    child.path.ends_with(IGNORE_FILE)
                        && (self.is_watched(path)
                            || path.as_os_str().is_empty() && !self.watched.is_empty())
                };
                if ignores.hide(&child.path, child.kind == EntryKind::Directory)
                    && !self.is_watched(&child.path)
                    && !is_rules()
                {
                    child.mode = 0;
                    child.kind = EntryKind::Omitted;
                }
            }
        }
        // The sort of the whole list then only has to merge.
        children.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        Ok((children, ignores))
    }

    fn is_watched(&self, path: &Path) -> bool {
        let key = path.as_os_str().as_encoded_bytes();
        let found = self.watched.binary_search_by(|entry| entry.key().cmp(key));
        found.is_ok_and(|at| self.watched[at].kind != EntryKind::Omitted)
    }

    /// What stands for a thing that could not be read, unless any other would fail as well.
    pub(super) fn omit(&self, path: &Path, error: io::Error) -> io::Result<EntryKind> {
        use ErrorKind::{Interrupted, OutOfMemory, QuotaExceeded, StorageFull};
        let is_general = crate::util::descriptors::are_used_up(&error)
            || matches!(error.kind(), Interrupted | OutOfMemory | QuotaExceeded | StorageFull);
        if error.kind() != ErrorKind::NotFound {
            if is_general || self.is_strict {
                return Err(cannot_copy(path, &error));
            }
            tracing::warn!(path = %path.display(), %error, "left out a file that cannot be read");
        }
        Ok(EntryKind::Omitted)
    }
}

fn describe(directory: &Dir, found: &DirEntry) -> io::Result<Option<(u32, EntryKind)>> {
    let metadata = found.metadata()?;
    let kind = if platform::is_reserved(&metadata) {
        return Ok(None);
    } else if metadata.is_file() {
        EntryKind::File(Stamp::of(&metadata), None)
    } else if metadata.is_dir() {
        EntryKind::Directory
    } else if metadata.is_symlink() {
        EntryKind::Link(directory.read_link_contents(found.file_name())?)
    } else {
        return Ok(None);
    };
    Ok(Some((platform::mode(&metadata), kind)))
}

/// Fails once the work is no longer wanted.
pub(super) fn check_not_stopped(stop: &CancellationToken) -> io::Result<()> {
    if stop.is_cancelled() { Err(ErrorKind::Interrupted.into()) } else { Ok(()) }
}

pub(super) fn cannot_copy(path: &Path, error: &io::Error) -> io::Error {
    crate::util::descriptors::reworded(error, format!("cannot copy `{}`: {error}", path.display()))
}
