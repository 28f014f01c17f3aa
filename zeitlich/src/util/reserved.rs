//! The files that no sandbox may open: those of the databases that this process has open.
//!
//! On Unix, closing any descriptor of a file drops all of the process's locks on it. If a tool
//! read the database, another process would take itself for the only user and delete the
//! write-ahead log. Locks belong to the whole process, so this list does too.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::util::sync::lock;

/// A device, and a file's number on it.
type FileId = (u64, u64);

static RESERVED: Mutex<Vec<(FileId, PathBuf)>> = Mutex::new(Vec::new());

/// Keeps files reserved until it is dropped.
pub(crate) struct Reservation(Vec<(FileId, PathBuf)>);

#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
impl Reservation {
    pub(crate) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let ids: Vec<_> = paths.into_iter().filter_map(|path| Some((id(&path)?, path))).collect();
        lock(&RESERVED).extend(ids.iter().cloned());
        Self(ids)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut reserved = lock(&RESERVED);
        for id in &self.0 {
            if let Some(at) = reserved.iter().position(|it| it == id) {
                reserved.swap_remove(at);
            }
        }
    }
}

#[cfg(feature = "local")]
pub(crate) fn holds(id: FileId) -> bool {
    lock(&RESERVED).iter().any(|(it, _)| *it == id)
}

/// They are canonical.
#[cfg(feature = "local")]
pub(crate) fn paths() -> Vec<PathBuf> {
    lock(&RESERVED).iter().map(|(_, path)| path.clone()).collect()
}

#[cfg(unix)]
fn id(path: &Path) -> Option<FileId> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

#[cfg(not(unix))]
fn id(_: &Path) -> Option<FileId> {
    None
}
