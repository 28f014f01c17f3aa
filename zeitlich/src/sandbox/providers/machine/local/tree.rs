//! Building, copying and removing whole directories. No link is followed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::entry::{EntryKind, TreeEntry};
use super::walk::{Walk, cannot_copy};
use super::{parallel, sparse};
use crate::sandbox::providers::machine::{durable, open, platform};
use crate::util::disk::sync_directory;

/// How many neighbours one thread makes in a row, so that threads seldom share a directory.
const BATCH: usize = 256;

/// Builds a tree in the empty directory `to`, and waits until it is on disk. `fill` writes a file's
/// content, and says whether the file is to stay.
pub(super) fn build(
    entries: &[TreeEntry],
    to: &Path,
    fill: impl Fn(&TreeEntry, &File) -> io::Result<bool> + Sync,
) -> io::Result<()> {
    let root = open::directory(to)?;
    let any = root.dir_metadata()?;
    let sync_each = entries.len() <= durable::FEW || !durable::CAN_SYNC_FILE_SYSTEM;
    let make = |entry: &TreeEntry| match make(&root, &any, entry, &fill)? {
        Some(file) if sync_each => file.sync_all(),
        _ => Ok(()),
    };
    let directories = entries.iter().filter(|entry| entry.kind == EntryKind::Directory);
    for TreeEntry { path, .. } in directories.clone() {
        root.create_dir(path).map_err(|error| cannot_copy(path, &error))?;
    }
    parallel::map(entries.chunks(BATCH), |batch| {
        batch.iter().try_for_each(|it| make(it).map_err(|error| cannot_copy(&it.path, &error)))
    })?;
    // Last, since a read-only directory could not have been filled.
    for TreeEntry { path, mode, .. } in directories.rev() {
        root.set_permissions(path, platform::permissions(&any, *mode))?;
        if sync_each {
            durable::sync_directory_in(&root, path)?;
        }
    }
    if sync_each { sync_directory(to) } else { durable::sync_file_system(to) }
}

/// Makes a file or a link, and gives the file if it stays. `any` is that of anything.
pub(super) fn make(
    root: &Dir,
    any: &Metadata,
    entry @ TreeEntry { path, mode, kind }: &TreeEntry,
    fill: impl Fn(&TreeEntry, &File) -> io::Result<bool>,
) -> io::Result<Option<File>> {
    match kind {
        EntryKind::Directory | EntryKind::Omitted => Ok(None),
        EntryKind::Link(target) => platform::symlink(root, target, path).map(|()| None),
        EntryKind::File(stamp, _) => {
            let file = root.open_with(path, OpenOptions::new().write(true).create_new(true))?;
            // A set-id bit would now stand for this process's user.
            file.set_permissions(platform::permissions(any, mode & 0o777))?;
            let file = file.into_std();
            if !fill(entry, &file)? {
                return root.remove_file(path).map(|()| None);
            }
            file.set_modified(stamp.modified()).map(|()| Some(file))
        }
    }
}

/// Copies a tree into the empty directory `to`.
pub(super) fn copy(from: &Dir, walk: &Walk, to: &Path) -> io::Result<()> {
    build(&walk.list(from)?, to, |entry, copy| copy_content(from, walk, entry, copy))
}

/// Says whether the file could be read.
pub(super) fn copy_content(
    from: &Dir,
    walk: &Walk,
    entry: &TreeEntry,
    copy: &File,
) -> io::Result<bool> {
    match open::for_reading(from, &entry.path) {
        Ok(file) => sparse::copy(&file, copy).map(|()| true),
        // The builder names the path.
        Err(error) if walk.is_strict && error.kind() != ErrorKind::NotFound => Err(error),
        Err(error) => walk.omit(&entry.path, error).map(|_| false),
    }
}

/// Removes a tree, read-only directories too.
pub(super) fn remove(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let root = open::directory(directory)?;
    let mut pending = vec![PathBuf::from(".")];
    while let Some(parent) = pending.pop() {
        for entry in root.read_dir(&parent)? {
            let entry = entry?;
            let path = parent.join(entry.file_name());
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                root.set_permissions(&path, platform::permissions(&metadata, 0o700))?;
                pending.push(path);
            }
        }
    }
    fs::remove_dir_all(directory)
}
