//! Handing a file to another process by its descriptor, which no rename can change.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// Holds what is at a path without opening it, and fails if the path has a link in it.
#[cfg(target_os = "linux")]
pub(super) fn hold(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, open};

    let file =
        File::from(open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?);
    let is_there = std::fs::read_link(path_to(&file)?)? == path && !file.metadata()?.is_symlink();
    is_there.then_some(file).ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// The path by which another process opens one of this process's files.
#[cfg(target_os = "linux")]
pub(super) fn path_to(file: &File) -> io::Result<PathBuf> {
    let number = std::os::fd::AsRawFd::as_raw_fd(file);
    Ok(std::fs::canonicalize("/proc/self")?.join(format!("fd/{number}")))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn hold(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn path_to(_: &File) -> io::Result<PathBuf> {
    Err(io::ErrorKind::Unsupported.into())
}
