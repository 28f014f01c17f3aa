//! Noticing that a call moved a file in or out of what the history watches. Two scans alone show
//! that as a new file or a deleted one.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Metadata;

use super::super::entry::{EntryKind, Stamp, TreeEntry, nanos};
use super::version::{Version, body};
use crate::sandbox::providers::machine::platform;

/// How many ignored things are looked at in the search for a file that is gone.
const MOST_SEARCHED: usize = 20_000;

/// What one call did in a directory, which is still as the call left it.
pub(super) struct Moves<'a> {
    pub(super) directory: &'a Path,
    pub(super) began: u64,
    pub(super) changed: &'a [(PathBuf, Version, Version)],
}

impl Moves<'_> {
    /// The files that are older than the call, and were nowhere in the tree `before` it.
    pub(super) fn arrived(
        &self,
        before: impl FnOnce() -> io::Result<Vec<TreeEntry>>,
    ) -> io::Result<Vec<PathBuf>> {
        let is_other = |a: &Version, b: &Version| {
            let [a, b] = [a, b].map(|it| it.entry.as_ref().and_then(inode));
            a.is_none() || a != b
        };
        let put = self.changed.iter().filter(|(_, a, b)| b.is_file() && is_other(a, b));
        let mut old: Vec<_> = put.filter_map(|(.., after)| after.entry.as_ref()).collect();
        old.retain(|entry| self.is_old_and_alone(&entry.path));
        if !old.is_empty() {
            let before = before()?;
            let inodes: HashSet<_> = before.iter().filter_map(inode).collect();
            let bodies: HashSet<_> = before.iter().filter_map(body).collect();
            old.retain(|entry| !inode(entry).is_some_and(|inode| inodes.contains(&inode)));
            old.retain(|entry| !body(entry).is_some_and(|body| bodies.contains(&body)));
        }
        Ok(old.into_iter().map(|entry| entry.path.clone()).collect())
    }

    /// The files that are gone, and are now in something that the tree `after` the call omits.
    pub(super) fn departed(
        &self,
        after: impl FnOnce() -> io::Result<Vec<TreeEntry>>,
    ) -> io::Result<Vec<PathBuf>> {
        let identity = |stamp: &Stamp| (stamp.inode, stamp.length, stamp.modified);
        let mut gone = HashMap::new();
        for (path, before, after) in self.changed {
            if let (Some(EntryKind::File(stamp, _)), false) = (before.kind(), after.is_file()) {
                gone.insert(identity(stamp), path.clone());
            }
        }
        let mut departed = Vec::new();
        if gone.is_empty() {
            return Ok(departed);
        }
        let omitted = after()?.into_iter().filter(|it| it.kind == EntryKind::Omitted);
        let omitted = omitted.filter(|it| !it.path.ends_with(".git"));
        let mut paths: Vec<_> = omitted.map(|it| self.directory.join(it.path)).collect();
        let mut directories = VecDeque::new();
        let mut left = MOST_SEARCHED;
        loop {
            for path in paths {
                let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
                let is_directory = metadata.is_dir();
                let stamp = Stamp::of(&Metadata::from_just_metadata(metadata));
                if !is_directory {
                    departed.extend(gone.remove(&identity(&stamp)));
                } else if stamp.last_touched() >= self.began {
                    // A move touches the directory that it leads to.
                    directories.push_front(path);
                } else {
                    directories.push_back(path);
                }
            }
            let next = directories.pop_front().filter(|_| left > 0 && !gone.is_empty());
            let Some(next) = next else { return Ok(departed) };
            let found = fs::read_dir(next).into_iter().flatten().flatten();
            paths = found.take(left).map(|it| it.path()).collect();
            left -= paths.len();
        }
    }

    /// Whether a file was made before the call, and has no other name.
    fn is_old_and_alone(&self, path: &Path) -> bool {
        let path = self.directory.join(path);
        path.symlink_metadata().is_ok_and(|metadata| {
            // Some file systems give no time of birth, or 0 for it.
            let born = metadata.created().ok().filter(|it| nanos(*it) > 0);
            let made = born.or_else(|| metadata.modified().ok());
            let inode = platform::inode_at(&path);
            made.is_some_and(|made| nanos(made) < self.began)
                && inode.is_none_or(|inode| inode.links == 1)
        })
    }
}

fn inode(entry: &TreeEntry) -> Option<u64> {
    match entry.kind {
        EntryKind::File(Stamp { inode, .. }, _) if inode != 0 => Some(inode),
        _ => None,
    }
}
