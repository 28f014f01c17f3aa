//! Opening what lies below a directory, whatever a command has put there.

use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use super::{invalid, platform};
use crate::sandbox::FileKind;

pub(super) fn any_file(root: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    if root.metadata(dotted(path)).is_ok_and(|it| platform::is_reserved(&it)) {
        return Err(invalid("it is a part of this program's own database; leave it alone"));
    }
    root.open_with(dotted(path), platform::never_wait(options))
}

/// Opens a file, and refuses whatever is not a regular one without waiting for it.
pub(super) fn regular_file(root: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = any_file(root, path, options)?;
    match kind(&file.metadata()?) {
        FileKind::File => Ok(file),
        FileKind::Directory => Err(ErrorKind::IsADirectory.into()),
        _ => Err(invalid("not a regular file")),
    }
}

/// The system spells the root `.`.
pub(super) fn dotted(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

pub(super) fn kind(metadata: &Metadata) -> FileKind {
    match metadata.file_type() {
        it if it.is_file() => FileKind::File,
        it if it.is_dir() => FileKind::Directory,
        it if it.is_symlink() => FileKind::Symlink,
        _ => FileKind::Other,
    }
}

pub(super) fn directory(directory: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(directory, ambient_authority())
}

pub(super) fn for_reading(root: &Dir, path: &Path) -> io::Result<std::fs::File> {
    Ok(regular_file(root, path, OpenOptions::new().read(true))?.into_std())
}
