//! Moving from one disk to another.

use std::io;
use std::path::Path;

use super::Mount;
use crate::sandbox::FileKind;

/// Moves something to another disk. It is removed only once its copy is whole.
pub(crate) fn move_across(source: &Mount, from: &Path, mount: &Mount, to: &Path) -> io::Result<()> {
    let temporary = to.with_file_name(format!(".{}.tmp", crate::util::random::token()));
    copy_across(source, from, mount, &temporary)
        .and_then(|()| mount.disk.rename(&temporary, to))
        .inspect_err(|_| _ = mount.disk.remove(&temporary, true))?;
    source.remove_place(from, true)
}

fn copy_across(source: &Mount, from: &Path, mount: &Mount, to: &Path) -> io::Result<()> {
    let status = source.disk.stat(from)?;
    match status.kind {
        FileKind::Symlink => return mount.disk.symlink(&source.disk.read_link(from)?, to),
        FileKind::Directory => {
            mount.disk.create_dir(to)?;
            for (name, _) in source.disk.list(from)? {
                copy_across(source, &from.join(&name), mount, &to.join(&name))?;
            }
        }
        FileKind::File | FileKind::Other => mount.disk.write(to, &source.disk.read(from)?)?,
    }
    mount.disk.set_modified(to, status.modified)?;
    mount.disk.set_mode(to, status.mode)
}
