use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bashkit::{DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result};
use tokio_util::sync::CancellationToken;

use crate::sandbox::FileKind;
use crate::sandbox::machine::disk::{Last, Mount, Status};

/// A mount as the virtual shell sees it. The methods block, since the shell has its own thread.
pub(super) struct InterpreterFiles {
    pub(super) mount: Mount,
    pub(super) stop: CancellationToken,
}

impl InterpreterFiles {
    /// The place on the disk of a path whose `/` is the workspace.
    fn place(&self, path: &Path, last: Last) -> io::Result<PathBuf> {
        // The caller has moved on, so a command that has not noticed yet must change nothing.
        if self.stop.is_cancelled() {
            return Err(io::Error::other("the command was stopped"));
        }
        self.mount.resolve(path.strip_prefix("/").unwrap_or(path), last)
    }
}

impl FileSystemExt for InterpreterFiles {}

#[async_trait::async_trait]
impl FileSystem for InterpreterFiles {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        Ok(self.mount.disk.read(&self.place(path, Last::Follow)?)?)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        Ok(self.mount.disk.write(&self.place(path, Last::Follow)?, content)?)
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        Ok(self.mount.disk.append(&self.place(path, Last::Follow)?, content)?)
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        if recursive {
            return Ok(self.mount.create_dir_all(&self.place(path, Last::Follow)?)?);
        }
        Ok(self.mount.disk.create_dir(&self.place(path, Last::Keep)?)?)
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        Ok(self.mount.remove_place(&self.place(path, Last::Keep)?, recursive)?)
    }

    /// The interpreter follows a last link itself, and relies on this not to.
    async fn stat(&self, path: &Path) -> Result<Metadata> {
        Ok(metadata(self.mount.disk.stat(&self.place(path, Last::Keep)?)?))
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let entries = self.mount.disk.list(&self.place(path, Last::Follow)?)?.into_iter();
        let entries = entries.map(|(name, status)| DirEntry {
            name: name.to_string_lossy().into_owned(),
            metadata: metadata(status),
        });
        Ok(entries.collect())
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let (from, to) = (self.place(from, Last::Keep)?, self.place(to, Last::Keep)?);
        if self.mount.must_move(&from, &to)? {
            self.mount.disk.rename(&from, &to)?;
        }
        Ok(())
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let (from, to) = (self.place(from, Last::Follow)?, self.place(to, Last::Follow)?);
        Ok(self.mount.disk.copy_file(&from, &to)?)
    }

    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        Ok(self.mount.disk.symlink(target, &self.place(link, Last::Keep)?)?)
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.mount.disk.read_link(&self.place(path, Last::Keep)?)?)
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        Ok(self.mount.disk.set_mode(&self.place(path, Last::Follow)?, mode)?)
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        Ok(self.mount.disk.set_modified(&self.place(path, Last::Follow)?, time)?)
    }
}

fn metadata(Status { kind, size, mode, modified }: Status) -> Metadata {
    let file_type = match kind {
        FileKind::File => FileType::File,
        FileKind::Directory => FileType::Directory,
        FileKind::Symlink => FileType::Symlink,
        FileKind::Other => FileType::Fifo,
    };
    Metadata { file_type, size, mode, modified, created: modified }
}
