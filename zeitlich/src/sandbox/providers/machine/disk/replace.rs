//! Writing a file so that a crash leaves its old or its new content, and a power cut after the
//! write leaves the new.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::fs::{Dir, File, Metadata, OpenOptions, Permissions};

use crate::sandbox::providers::machine::durable::sync_directory_in;
use crate::sandbox::providers::machine::open::dotted;
use crate::sandbox::providers::machine::{open, platform};

/// Makes `path` a file with what `fill` writes, which may be asked twice. A file that is replaced
/// keeps its permissions; a new one gets `if_new`.
pub(super) fn replace(
    root: &Dir,
    path: &Path,
    if_new: Option<Permissions>,
    fill: impl Fn(&File) -> io::Result<()>,
) -> io::Result<()> {
    // A rename would replace a read-only file too. Opening it lets the system object.
    let old = match open::regular_file(root, path, OpenOptions::new().write(true)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        file => Some(file?.metadata()?),
    };
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
    let parent = root.open_dir(dotted(parent))?;
    let complete = |file: &File| {
        if let Some(old) = &old {
            platform::try_to_keep_owner(file, old);
        }
        if let Some(permissions) = old.as_ref().map(Metadata::permissions).or(if_new.clone()) {
            file.set_permissions(permissions)?;
        }
        fill(file)?;
        file.sync_all()
    };

    let temporary = format!(".{}.tmp", crate::util::random::token());
    let mut linked = false;
    if let Ok(file) = unnamed::create(&parent) {
        complete(&file)?;
        if old.is_none() && unnamed::link(&file, &parent, name).is_ok() {
            // Some file systems keep the count of its names with the file.
            return file.sync_all().and_then(|()| sync_entries(&parent));
        }
        linked = unnamed::link(&file, &parent, OsStr::new(&temporary)).is_ok();
    }
    let finish = || {
        if !linked {
            complete(
                &parent.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?,
            )?;
        }
        parent.rename(&temporary, &parent, name)
    };
    finish().inspect_err(|_| _ = parent.remove_file(&temporary))?;
    sync_entries(&parent)
}

fn sync_entries(directory: &Dir) -> io::Result<()> {
    sync_directory_in(directory, Path::new(""))
}

/// A file without a name vanishes with its process, so a crash while filling it leaves nothing.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{Dir, File, OsStr, io};

    pub(super) fn create(parent: &Dir) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(parent, ".", flags, Mode::from_raw_mode(0o666))?.into())
    }

    pub(super) fn link(file: &File, parent: &Dir, name: &OsStr) -> io::Result<()> {
        let source = format!("/proc/self/fd/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, source, parent, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{Dir, ErrorKind, File, OsStr, io};

    pub(super) fn create(_: &Dir) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(super) fn link(_: &File, _: &Dir, _: &OsStr) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
