//! What differs between Unix and other systems.

use std::time::SystemTime;

pub(super) use imp::*;

/// Which file something is, and when it last changed in any way. Only Unix tells.
#[derive(Clone, Copy)]
pub(crate) struct Inode {
    /// The device and the number on it.
    pub(super) id: (u64, u64),
    pub(super) links: u64,
    /// Unlike the time of modification, no program can set it. None if it is before 1970.
    pub(super) changed: Option<SystemTime>,
}

/// The inode at a path. A last link is not followed.
pub(super) fn inode_at(path: &std::path::Path) -> Option<Inode> {
    inode(&cap_std::fs::Metadata::from_just_metadata(path.symlink_metadata().ok()?))
}

/// Whether it is a part of a database that this process has open.
pub(super) fn is_reserved(metadata: &cap_std::fs::Metadata) -> bool {
    inode(metadata).is_some_and(|inode| crate::util::reserved::holds(inode.id))
}

#[cfg(unix)]
mod imp {
    use std::io;
    use std::os::unix::fs::DirBuilderExt;
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::ExitStatus;
    use std::time::{Duration, SystemTime};

    use cap_std::fs::{
        Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt,
    };
    use rustix::fs::OFlags;

    use super::Inode;

    pub(crate) fn inode(metadata: &Metadata) -> Option<Inode> {
        Some(Inode {
            id: (metadata.dev(), metadata.ino()),
            links: metadata.nlink(),
            changed: changed(metadata),
        })
    }

    fn changed(metadata: &Metadata) -> Option<SystemTime> {
        let seconds = metadata.ctime().try_into().ok()?;
        let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    pub(crate) fn permissions(_: &Metadata, mode: u32) -> Permissions {
        Permissions::from_mode(mode)
    }

    /// Only a privileged process may give a file away, so a refusal is no error.
    pub(crate) fn try_to_keep_owner(file: &File, old: &Metadata) {
        _ = std::os::unix::fs::fchown(file, Some(old.uid()), Some(old.gid()));
    }

    /// Opening a FIFO would otherwise wait for its other end.
    pub(crate) fn never_wait(options: &mut OpenOptions) -> &mut OpenOptions {
        options.custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits().cast_signed())
    }

    pub(crate) fn symlink(directory: &Dir, target: &Path, link: &Path) -> io::Result<()> {
        directory.symlink_contents(target, link)
    }

    /// Creates a directory and its parents, closed to other users, and waits until they are on disk.
    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        crate::util::disk::create_directories(path, std::fs::DirBuilder::new().mode(0o700))
    }

    pub(crate) fn signal(status: ExitStatus) -> Option<i32> {
        status.signal()
    }
}

#[cfg(not(unix))]
mod imp {
    use std::io;
    use std::path::Path;
    use std::process::ExitStatus;

    use cap_std::fs::{Dir, File, Metadata, OpenOptions, Permissions};

    use super::Inode;

    pub(crate) fn inode(_: &Metadata) -> Option<Inode> {
        None
    }

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() { 0o555 } else { 0o755 }
    }

    pub(crate) fn permissions(metadata: &Metadata, mode: u32) -> Permissions {
        let mut permissions = metadata.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        permissions
    }

    pub(crate) fn try_to_keep_owner(_: &File, _: &Metadata) {}

    pub(crate) fn never_wait(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }

    pub(crate) fn symlink(_: &Dir, _: &Path, _: &Path) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "symbolic links can only be made on Unix"))
    }

    pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
        std::fs::create_dir_all(path)
    }

    pub(crate) fn signal(_: ExitStatus) -> Option<i32> {
        None
    }
}
