//! Waiting until what commands have written is on disk. They sync nothing themselves.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, Metadata};

use super::open::dotted;
use super::{open, platform};
use crate::util::disk::sync_opened_directory;

/// Up to this many things are synced one by one. More take one sync of their whole file system,
/// which also waits for what other programs have written.
pub(super) const FEW: usize = 100;
/// In a tree of more entries, the changes are not looked for.
const LARGEST_SEARCHED: usize = 5_000;
pub(super) const CAN_SYNC_FILE_SYSTEM: bool = cfg!(target_os = "linux");

/// Syncs all in a directory that has changed since a time.
pub(super) fn sync_changes(directory: &Path, since: SystemTime) -> io::Result<()> {
    let root = open::directory(directory)?;
    let has_failed = |result: io::Result<()>| {
        CAN_SYNC_FILE_SYSTEM && result.is_err_and(|error| error.kind() != ErrorKind::NotFound)
    };
    let (mut changed, mut listed) = (Vec::new(), 0);
    let mut pending = vec![(PathBuf::new(), root.dir_metadata()?)];
    while let Some((path, metadata)) = pending.pop() {
        let mut list = || {
            for entry in root.read_dir(dotted(&path))? {
                let entry = entry?;
                listed += 1;
                if let Ok(found) = entry.metadata() {
                    pending.push((path.join(entry.file_name()), found));
                }
            }
            Ok(())
        };
        let is_unlisted = metadata.is_dir() && has_failed(list());
        if may_have_changed(&metadata, since) {
            changed.push(path);
        }
        let is_much = listed > LARGEST_SEARCHED || changed.len() > FEW;
        if is_unlisted || is_much && CAN_SYNC_FILE_SYSTEM {
            return sync_file_system(directory);
        }
    }
    if changed.iter().any(|path| has_failed(sync_one(&root, path))) {
        return sync_file_system(directory);
    }
    Ok(())
}

fn may_have_changed(metadata: &Metadata, since: SystemTime) -> bool {
    let changed = platform::inode(metadata).and_then(|inode| inode.changed);
    let changed = changed.or_else(|| Some(metadata.modified().ok()?.into_std()));
    !platform::is_reserved(metadata) && changed.is_none_or(|time| !is_settled(time, since))
}

/// Whether a time of a file is surely before `now`, although its file system's clock is coarse.
pub(super) fn is_settled(changed: SystemTime, now: SystemTime) -> bool {
    let since_1970 = changed.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let tick = Duration::from_millis(if since_1970.subsec_nanos() == 0 { 2000 } else { 20 });
    now.duration_since(changed).is_ok_and(|age| age > tick)
}

/// Syncs a file, or the names in a directory. Anything else is synced with its directory.
pub(super) fn sync_one(root: &Dir, path: &Path) -> io::Result<()> {
    match root.symlink_metadata(dotted(path))? {
        it if it.is_dir() => sync_directory_in(root, path),
        // Elsewhere only a file that is open for writing can be synced.
        it if it.is_file() && cfg!(unix) => open::for_reading(root, path)?.sync_all(),
        _ => Ok(()),
    }
}

/// A `Dir` may be open only as a path, which cannot be synced.
pub(super) fn sync_directory_in(root: &Dir, path: &Path) -> io::Result<()> {
    sync_opened_directory(|| Ok(root.open_dir(dotted(path))?.open(".")?.into_std()))
}

#[cfg(target_os = "linux")]
pub(super) fn sync_file_system(directory: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(directory)?)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn sync_file_system(_: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}
