//! Paths and directories that must outlast a power cut.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Waits until the names in a directory are on disk.
pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    sync_opened_directory(|| File::open(directory))
}

pub(crate) fn sync_opened_directory(open: impl FnOnce() -> io::Result<File>) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    // Elsewhere a directory cannot be opened as a file.
    if cfg!(not(unix)) {
        return Ok(());
    }
    match open().and_then(|directory| directory.sync_all()) {
        // Not every directory can be read, and not every file system can sync one.
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | Unsupported) => {
            Ok(())
        }
        synced => synced,
    }
}

/// Creates a directory with its parents, and waits until the new ones are on disk.
pub(crate) fn create_directories(path: &Path, builder: &mut DirBuilder) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let new = path.ancestors().take_while(|it| !it.exists()).count();
    builder.recursive(true).create(&path)?;
    path.ancestors().skip(1).take(new).try_for_each(sync_directory)
}

/// The canonical form of a path whose end need not exist.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |start: &Path| {
        let rest = path.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.iter().chain(rest).collect())
    };
    let real = path.ancestors().find_map(real);
    real.unwrap_or(path)
}
