//! Keeping processes out of each other's way, and clearing up after those that died.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use cap_std::fs::Metadata;

use super::layout::{Layout, OBJECTS};
use super::{objects, tree};
use crate::sandbox::providers::machine::{absent_is_fine, platform};

const QUIET_WAIT: Duration = Duration::from_secs(10);

/// The sole right to make or remove one folder, with a place in `work` to do it in.
///
/// The folder appears and vanishes by one rename, so nobody sees half of it. Whatever a holder
/// leaves in the place, by an error or by dying, the next one removes.
pub(super) struct FolderLock<'a> {
    layout: &'a Layout,
    pub(super) place: PathBuf,
    _file: LockFile,
}

impl<'a> FolderLock<'a> {
    /// Waits for the lock. The place does not exist afterwards.
    pub(super) fn take(layout: &'a Layout, name: &str) -> io::Result<Self> {
        Self::with(layout, layout.work().join(name), wait_for)
    }

    fn with(layout: &'a Layout, place: PathBuf, acquire: Acquire) -> io::Result<Self> {
        let lock = Self { layout, _file: LockFile::take(&place, acquire)?, place };
        lock.clear()?;
        Ok(lock)
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        let objects = self.place.join(OBJECTS);
        if objects.try_exists()? {
            let _alone = LockFile::take(&self.layout.work().join(OBJECTS), wait_for)?;
            objects::release(&objects, &self.layout.pool())?;
        }
        absent_is_fine(tree::remove(&self.place))
    }
}

impl Drop for FolderLock<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is tried again by the next sweep.
        _ = self.clear();
    }
}

/// Removes what dead processes left in `work`.
pub(super) fn sweep(layout: &Layout) -> io::Result<()> {
    for entry in fs::read_dir(layout.work())? {
        // It may be in use, and a fault in it is none of the caller's.
        _ = FolderLock::with(layout, entry?.path().with_extension(""), |file, _| {
            Ok(file.try_lock()?)
        });
    }
    Ok(())
}

type Acquire = fn(&File, &Path) -> io::Result<()>;

/// The lock is never taken from a holder that is frozen, since that would go on writing when it wakes.
fn wait_for(file: &File, path: &Path) -> io::Result<()> {
    if file.try_lock().is_ok() {
        return Ok(());
    }
    let ((_waiting, ended), path) = (mpsc::channel::<()>(), path.display().to_string());
    thread::Builder::new().spawn(move || {
        if ended.recv_timeout(QUIET_WAIT) == Err(RecvTimeoutError::Timeout) {
            tracing::warn!(
                "waiting for the process that has locked `{path}`; if it is frozen, end it"
            );
        }
    })?;
    file.lock()
}

/// A lock that the system frees when its holder dies, in a file that goes when it is released.
struct LockFile {
    path: PathBuf,
    file: File,
}

impl LockFile {
    fn take(place: &Path, acquire: Acquire) -> io::Result<Self> {
        let path = place.with_extension("lock");
        loop {
            let file = File::create(&path)?;
            acquire(&file, &path)?;
            // The last holder may have removed this file, and a lock on it would then stop nobody.
            if platform::inode(&Metadata::from_file(&file)?).is_none_or(|it| it.links > 0) {
                return Ok(Self { path, file });
            }
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // Elsewhere a waiter could not tell that the file is gone.
        if cfg!(unix) {
            _ = fs::remove_file(&self.path);
        }
        _ = self.file.unlock();
    }
}
