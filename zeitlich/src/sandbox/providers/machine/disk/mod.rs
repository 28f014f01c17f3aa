//! Where a sandbox's files are kept.
//!
//! A [`Disk`] only stores. The rules for paths and links are in [`Mount`], once for all disks and
//! for both the file tools and the virtual shell.

mod across;
mod directory;
mod files;
mod guarded;
mod memory;
mod mount;
mod replace;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(super) use across::move_across;
pub(super) use directory::Directory;
pub(super) use guarded::Guarded;
pub(super) use memory::Memory;
pub(super) use mount::{LastLink, Mount};

use super::invalid;
use crate::sandbox::FileKind;

/// The size of the largest file that is read into memory.
const READ_LIMIT: u64 = 64 << 20;

/// A tree of files. Paths are relative to its root, which is the empty path, and hold no `..`.
/// No method follows a link or creates a parent.
pub(crate) trait Disk: Send + Sync + 'static {
    fn stat(&self, path: &Path) -> io::Result<Status>;
    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Status)>>;
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    fn read_link(&self, path: &Path) -> io::Result<PathBuf>;
    /// Replaces a file atomically and keeps its mode, or creates it.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Like `write`, with the bytes of another file. A new file gets its mode too.
    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn symlink(&self, target: &Path, link: &Path) -> io::Result<()>;
    /// Removes anything; a directory that holds something only if `recursive`.
    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()>;
    /// Moves something to a place that is neither itself nor inside it.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()>;
    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()>;
    /// Waits until a file, or the names in a directory, would outlast a power cut. `write`,
    /// `copy_file` and `create_dir` do that by themselves.
    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(super) kind: FileKind,
    pub(super) size: u64,
    pub(super) mode: u32,
    pub(super) modified: SystemTime,
    /// How many more hard links a file has.
    pub(super) other_names: u64,
    /// When a file was last changed, copied or moved.
    pub(super) touched: Option<SystemTime>,
}

fn check_readable_size(size: u64) -> io::Result<()> {
    if size <= READ_LIMIT {
        return Ok(());
    }
    let message = format!("the file is larger than the {} MiB that can be read", READ_LIMIT >> 20);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
}
