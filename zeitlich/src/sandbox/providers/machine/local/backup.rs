//! Copying roots while runs work in them.
//!
//! The first pass copies everything, and a later one only what has changed since. So the pass during
//! which runs are held back is short.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::entry::{EntryKind, TreeEntry, nanos};
use super::history::{OF_WORKSPACE, WORKSPACES};
use super::layout::{HISTORIES, Layout, OBJECTS, SANDBOXES, SNAPSHOTS};
use super::walk::{Walk, cannot_copy};
use super::{root_id, sparse, tree};
use crate::sandbox::directory::ProviderDirectory;
use crate::sandbox::providers::machine::{absent_is_fine, durable, open, platform};
use crate::util::disk::real_path;

/// A copy of `DATABASE-files`, and of the directories that providers have elsewhere.
pub(crate) struct FilesBackup {
    files: PathBuf,
    providers: Vec<ProviderDirectory>,
    to: PathBuf,
    /// By their real paths.
    roots: BTreeMap<PathBuf, RootCopy>,
}

impl FilesBackup {
    pub(crate) fn new(files: &Path, providers: Vec<ProviderDirectory>, to: PathBuf) -> Self {
        Self { files: real_path(files), providers, to, roots: BTreeMap::new() }
    }

    /// Makes the copy what the files are now.
    pub(crate) fn update(&mut self) -> io::Result<()> {
        let workspaces = self.files.join(WORKSPACES);
        let histories = names(&workspaces)?.into_iter();
        let histories = histories.map(|name| workspaces.join(name).join(OF_WORKSPACE));
        let beside = histories.chain([self.files.clone()]).map(|root| (root, Path::new("")));
        let named = self.providers.iter().map(|it| (real_path(&it.path), it.in_backup.as_path()));
        for (root, elsewhere) in beside.chain(named).filter(|(root, _)| root.exists()) {
            let to = Layout::new(self.to.join(root.strip_prefix(&self.files).unwrap_or(elsewhere)));
            self.roots.entry(root).or_insert_with(|| RootCopy { to, folders: BTreeMap::new() });
        }
        self.roots.iter_mut().try_for_each(|(root, copy)| copy.update(&Layout::new(root.clone())))
    }

    /// Waits until the copy is on disk.
    pub(crate) fn finish(self) -> io::Result<()> {
        self.roots.values().try_for_each(RootCopy::finish)?;
        absent_is_fine(durable::sync_changes(&self.to, SystemTime::UNIX_EPOCH))
    }
}

struct RootCopy {
    to: Layout,
    /// By their paths in the root.
    folders: BTreeMap<PathBuf, FolderCopy>,
}

impl RootCopy {
    fn update(&mut self, from: &Layout) -> io::Result<()> {
        self.to.create()?;
        for mark in root_id::marks(from).iter().filter_map(|mark| mark.file_name()) {
            fs::create_dir_all(self.to.root.join(mark))?;
        }
        let mut paths: BTreeSet<_> = self.folders.keys().cloned().collect();
        for kind in [SANDBOXES, SNAPSHOTS, HISTORIES].map(Path::new) {
            paths.extend(names(&from.root.join(kind))?.iter().map(|name| kind.join(name)));
        }
        for path in paths {
            let (original, copy) = (from.root.join(&path), self.to.root.join(&path));
            let is_final = path.starts_with(SNAPSHOTS) && self.folders.contains_key(&path);
            let copied = match self.folders.entry(path.clone()).or_default() {
                _ if is_final => Ok(()),
                // Objects come last, since they are written before the files that name them.
                folder => folder
                    .update(&original, &copy)
                    .and_then(|()| copy_objects(&original, &copy, &self.to.pool())),
            };
            if original.is_dir() {
                copied.map_err(|error| cannot_copy(&original, &error))?;
            } else {
                self.folders.remove(&path);
                absent_is_fine(tree::remove(&copy))?;
            }
        }
        Ok(())
    }

    fn finish(&self) -> io::Result<()> {
        for (path, folder) in &self.folders {
            folder.set_modes(&self.to.root.join(path))?;
        }
        for name in names(&self.to.pool())? {
            let object = self.to.pool().join(name);
            if platform::inode_at(&object).is_some_and(|it| it.links == 1) {
                fs::remove_file(object)?;
            }
        }
        Ok(())
    }
}

/// Holders share an object in the copy too.
fn copy_objects(from: &Path, to: &Path, pool: &Path) -> io::Result<()> {
    let (from, to) = (from.join(OBJECTS), to.join(OBJECTS));
    if from.exists() {
        fs::create_dir_all(&to)?;
    }
    for name in names(&from)? {
        let (own, pooled) = (to.join(&name), pool.join(&name));
        if !own.exists() && fs::hard_link(&pooled, &own).is_err() {
            sparse::copy(&File::open(from.join(&name))?, &File::create_new(&own)?)?;
            // On a disk without hard links it is not shared.
            _ = fs::hard_link(own, pooled);
        }
    }
    Ok(())
}

/// What a folder held, apart from its objects, when it was last copied.
#[derive(Default)]
struct FolderCopy {
    entries: Vec<TreeEntry>,
    listed_at: u64,
}

impl FolderCopy {
    fn update(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (listed_at, from) = (nanos(SystemTime::now()), open::directory(from)?);
        let walk = Walk { skip: vec![OBJECTS.into()], ..Walk::default() };
        let entries = walk.list(&from)?;
        fs::create_dir_all(to)?;
        let to = open::directory(to)?;
        let any = to.dir_metadata()?;

        let before: HashMap<_, _> = self.entries.iter().map(|old| (&old.path, old)).collect();
        let stays = |new: &&TreeEntry| match (before.get(&new.path), &new.kind) {
            (None, _) => false,
            (Some(old), EntryKind::Directory) => old.kind == EntryKind::Directory,
            (Some(old), EntryKind::File(stamp, _)) => {
                old == new && stamp.is_settled_at(self.listed_at)
            }
            (Some(old), _) => old == new,
        };
        let staying: HashSet<_> = entries.iter().filter(stays).map(|new| &new.path).collect();
        for old in self.entries.iter().rev().filter(|old| !staying.contains(&old.path)) {
            absent_is_fine(match old.kind {
                EntryKind::Directory => to.remove_dir(&old.path),
                _ => to.remove_file(&old.path),
            })?;
        }
        for new in entries.iter().filter(|new| !staying.contains(&new.path)) {
            if new.kind == EntryKind::Directory {
                to.create_dir(&new.path)?;
            }
            tree::make(&to, &any, new, |entry, copy| tree::copy_content(&from, &walk, entry, copy))
                .map_err(|error| cannot_copy(&new.path, &error))?;
        }
        *self = Self { entries, listed_at };
        Ok(())
    }

    /// Last, since a read-only directory could not be brought up to date.
    fn set_modes(&self, copy: &Path) -> io::Result<()> {
        let root = open::directory(copy)?;
        let any = root.dir_metadata()?;
        let mut directories =
            self.entries.iter().rev().filter(|it| it.kind == EntryKind::Directory);
        directories
            .try_for_each(|it| root.set_permissions(&it.path, platform::permissions(&any, it.mode)))
    }
}

/// A directory that does not exist has none.
fn names(directory: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.file_name().into())).collect(),
    }
}
