//! Listing, rebuilding and removing whole directories. No link is followed.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use serde::{Deserialize, Serialize};

use super::claim::absent_is_fine;
use crate::sandbox::machine::disk::open_regular;
use crate::sandbox::machine::platform;

/// One thing in a tree. Pipes, sockets, devices and this process's databases are left out.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    path: StoredPath,
    mode: u32,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Kind {
    Directory,
    /// `content` is what a [`walk`]'s caller made of the file.
    File {
        content: String,
        modified: SystemTime,
    },
    Link {
        target: StoredPath,
    },
}

/// JSON has no string for a path that is not UTF-8.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredPath {
    Text(String),
    Raw(OsString),
}

impl StoredPath {
    fn new(path: PathBuf) -> Self {
        path.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }

    fn get(&self) -> &Path {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Raw(raw) => raw.as_ref(),
        }
    }
}

pub(super) fn open(directory: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(directory, ambient_authority())
}

/// Lists a tree without the paths in `skip`, each directory before what it holds, and hands each
/// file to `keep`. What a running command removes meanwhile is left out.
pub(super) fn walk(
    root: &Dir,
    skip: &[PathBuf],
    mut keep: impl FnMut(File) -> io::Result<String>,
) -> io::Result<Vec<Entry>> {
    let (mut entries, mut pending) = (Vec::new(), Vec::new());
    for entry in root.entries()? {
        pending.push(PathBuf::from(entry?.file_name()));
    }
    while let Some(path) = pending.pop() {
        let mut visit = || {
            let metadata = root.symlink_metadata(&path)?;
            let kind = if platform::is_reserved(&metadata) {
                return Ok(());
            } else if metadata.is_dir() {
                for entry in root.read_dir(&path)? {
                    pending.push(path.join(entry?.file_name()));
                }
                Kind::Directory
            } else if metadata.is_symlink() {
                Kind::Link { target: StoredPath::new(root.read_link_contents(&path)?) }
            } else if metadata.is_file() {
                // JSON has no form for an earlier time either.
                let modified = metadata.modified()?.into_std().max(SystemTime::UNIX_EPOCH);
                Kind::File { content: keep(read(root, &path)?).map_err(not_absence)?, modified }
            } else {
                return Ok(());
            };
            let (path, mode) = (StoredPath::new(path.clone()), platform::mode(&metadata));
            entries.push(Entry { path, mode, kind });
            Ok(())
        };
        if !skip.contains(&path) {
            absent_is_fine(visit()).map_err(|error| about(&path, &error))?;
        }
    }
    Ok(entries)
}

/// Builds a tree in the empty directory `to`. `source` opens a file by its path and `content`;
/// one that it does not give is left out.
pub(super) fn build(
    entries: &[Entry],
    to: &Path,
    source: impl Fn(&Path, &str) -> io::Result<Option<File>>,
) -> io::Result<()> {
    let root = open(to)?;
    let permissions = |entry: &Entry| {
        // A set-id bit would now stand for this process's user.
        let mode =
            if matches!(entry.kind, Kind::File { .. }) { entry.mode & 0o777 } else { entry.mode };
        root.dir_metadata().map(|any| platform::permissions(&any, mode))
    };
    for entry in entries {
        let path = entry.path.get();
        let make = || match &entry.kind {
            Kind::Directory => root.create_dir(path),
            Kind::Link { target } => platform::symlink(&root, target.get(), path),
            Kind::File { content, modified } => {
                let Some(mut source) = source(path, content)? else { return Ok(()) };
                let file = root.open_with(path, OpenOptions::new().write(true).create_new(true))?;
                file.set_permissions(permissions(entry)?)?;
                let mut file = file.into_std();
                io::copy(&mut source, &mut file)?;
                file.set_modified(*modified)
            }
        };
        make().map_err(|error| about(path, &error))?;
    }
    // Last, since a read-only directory could not have been filled.
    let mut directories = entries.iter().rev().filter(|it| matches!(it.kind, Kind::Directory));
    directories.try_for_each(|it| root.set_permissions(it.path.get(), permissions(it)?))
}

/// Copies a tree, without the paths in `skip`, into the empty directory `to`.
pub(super) fn copy(from: &Dir, skip: &[PathBuf], to: &Path) -> io::Result<()> {
    build(&walk(from, skip, |_| Ok(String::new()))?, to, |path, _| match read(from, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    })
}

/// Removes a tree, read-only directories too.
pub(super) fn remove(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
        done => return done,
    }
    let (root, mut pending) = (open(directory)?, vec![PathBuf::from(".")]);
    while let Some(parent) = pending.pop() {
        for entry in root.read_dir(&parent)? {
            let entry = entry?;
            let (path, metadata) = (parent.join(entry.file_name()), entry.metadata()?);
            if metadata.is_dir() {
                root.set_permissions(&path, platform::permissions(&metadata, 0o700))?;
                pending.push(path);
            }
        }
    }
    fs::remove_dir_all(directory)
}

pub(super) fn read(root: &Dir, path: &Path) -> io::Result<File> {
    Ok(open_regular(root, path, OpenOptions::new().read(true))?.into_std())
}

/// Keeps a failure to store a file from passing for the file having been removed.
fn not_absence(error: io::Error) -> io::Error {
    if error.kind() == ErrorKind::NotFound { io::Error::other(error) } else { error }
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot copy `{}`: {error}", path.display()))
}
