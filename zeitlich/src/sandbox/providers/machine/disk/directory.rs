use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::{Dir, Metadata, OpenOptions};

use super::replace::replace;
use super::{Disk, READ_LIMIT, Status, check_readable_size};
use crate::sandbox::providers::machine::open::dotted;
use crate::sandbox::providers::machine::{durable, open, platform};

/// A directory of the host. Every access goes through cap-std, so a link that a command puts in
/// place after a path was resolved cannot lead outside either.
pub(crate) struct Directory(pub(crate) PathBuf);

impl Directory {
    /// Opened for each access, so that a handle holds no descriptor and sees a removal at once.
    fn root(&self) -> io::Result<Dir> {
        open::directory(&self.0)
    }
}

impl Disk for Directory {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        status(&self.root()?.symlink_metadata(dotted(path))?)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let mut entries = Vec::new();
        for entry in self.root()?.read_dir(dotted(path))? {
            let entry = entry?;
            match entry.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                metadata => entries.push((entry.file_name(), status(&metadata?)?)),
            }
        }
        Ok(entries)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = open::regular_file(&self.root()?, path, OpenOptions::new().read(true))?;
        check_readable_size(file.metadata()?.len())?;
        let mut bytes = Vec::new();
        // It may be growing.
        check_readable_size(file.take(READ_LIMIT + 1).read_to_end(&mut bytes)? as u64)?;
        Ok(bytes)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.root()?.read_link_contents(dotted(path))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        replace(&self.root()?, path, None, |mut file| file.write_all(bytes))
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        open::regular_file(&self.root()?, path, OpenOptions::new().append(true).create(true))?
            .write_all(bytes)
    }

    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        let root = self.root()?;
        let source = open::regular_file(&root, from, OpenOptions::new().read(true))?;
        replace(&root, to, Some(source.metadata()?.permissions()), |mut file| {
            (&source).rewind()?;
            io::copy(&mut &source, &mut file).map(drop)
        })
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let root = self.root()?;
        root.create_dir(dotted(path))?;
        // A file that is written into it is only on the disk once the directory is.
        durable::sync_directory_in(&root, path.parent().unwrap_or(path))
    }

    fn symlink(&self, target: &Path, link: &Path) -> io::Result<()> {
        platform::symlink(&self.root()?, target, dotted(link))
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        let root = self.root()?;
        match (root.symlink_metadata(path)?.is_dir(), recursive) {
            (false, _) => root.remove_file(path),
            (true, false) => root.remove_dir(path),
            (true, true) => root.remove_dir_all(path),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let root = self.root()?;
        root.rename(from, &root, dotted(to))
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        let (root, path) = (self.root()?, dotted(path));
        root.set_permissions(path, platform::permissions(&root.metadata(path)?, mode))
    }

    fn set_modified(&self, path: &Path, time: SystemTime) -> io::Result<()> {
        open::any_file(&self.root()?, path, OpenOptions::new().read(true))?
            .into_std()
            .set_modified(time)
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        match durable::sync_one(&self.root()?, path) {
            // Not every file that can be written can be read.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            synced => synced,
        }
    }
}

fn status(metadata: &Metadata) -> io::Result<Status> {
    let inode = platform::inode(metadata).filter(|_| metadata.is_file());
    Ok(Status {
        kind: open::kind(metadata),
        size: metadata.len(),
        mode: platform::mode(metadata),
        modified: metadata.modified()?.into_std(),
        other_names: inode.map_or(0, |it| it.links.saturating_sub(1)),
        touched: inode.and_then(|inode| inode.changed),
    })
}
