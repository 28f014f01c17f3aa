//! The files that the virtual shell sees: the workspace, `/tmp`, `HOME` and a read-only rest.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bashkit::{
    DirEntry, FileSystem, FileSystemExt, FileType, FsLimits, InMemoryFs, Metadata, Result,
};

use super::memory::Size;
use super::{Execution, HOME, TMP};
use crate::sandbox;
use crate::sandbox::FileKind;
use crate::sandbox::OutputStream::Stderr;
use crate::sandbox::providers::machine::disk::{LastLink, Mount, Status, move_across};
use crate::util::sync::lock;

const NULL: &str = "/dev/null";

/// The methods block, since the shell has its own thread.
pub(super) struct InterpreterFiles {
    execution: Arc<Execution>,
    /// Devices, and the directories that lead to the mounts.
    rest: InMemoryFs,
    /// The size of the file that was read last, if it is a large one.
    pub(super) last_read: Mutex<Option<Size>>,
}

impl InterpreterFiles {
    pub(super) fn new(execution: Arc<Execution>) -> Self {
        let rest = InMemoryFs::new();
        for mount in [&execution.workspace, &execution.tmp, &execution.home] {
            rest.add_dir(&*mount.point, 0o755);
        }
        Self { execution, rest, last_read: Mutex::default() }
    }

    fn mount(&self, path: &Path) -> Option<&Mount> {
        let Execution { workspace, tmp, home, .. } = &*self.execution;
        let point = Path::new(&*workspace.point);
        if path.starts_with(point) {
            return Some(workspace);
        }
        let mount = [tmp, home].into_iter().find(|it| path.starts_with(&*it.point))?;
        // The parents of a workspace in `/tmp` are no part of the sandbox's own `/tmp`.
        let parent = point.strip_prefix(&*mount.point).ok().and_then(|it| it.iter().next());
        let is_parent =
            parent.is_some_and(|parent| path.starts_with(Path::new(&*mount.point).join(parent)));
        (!is_parent).then_some(mount)
    }

    /// The mount of an absolute path, and its place there. Only such a path can be written.
    pub(super) fn place(&self, path: &Path, last: LastLink) -> io::Result<(&Mount, PathBuf)> {
        // The caller has moved on, so a command that has not noticed yet must change nothing.
        if self.execution.stop.is_cancelled() {
            return Err(io::Error::other("the command was stopped"));
        }
        let mount = self.mount(path).ok_or_else(|| {
            let message = format!("only the workspace, `{TMP}` and `{HOME}` can be written");
            io::Error::new(ErrorKind::ReadOnlyFilesystem, message)
        })?;
        Ok((mount, mount.resolve(path, last)?))
    }

    /// The same, for what is about to be moved or removed.
    fn movable_place(&self, path: &Path) -> io::Result<(&Mount, PathBuf)> {
        let (mount, place) = self.place(path, LastLink::Keep)?;
        if place.as_os_str().is_empty() {
            return Err(io::Error::other(format!("`{}` itself must stay", mount.point)));
        }
        Ok((mount, place))
    }
}

impl FileSystemExt for InterpreterFiles {
    /// They bound what commands such as `truncate`, `shuf` and `tar` make in memory.
    fn limits(&self) -> FsLimits {
        FsLimits::default()
    }
}

#[async_trait::async_trait]
impl FileSystem for InterpreterFiles {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        if self.mount(path).is_none() {
            return self.rest.read_file(path).await;
        }
        let (mount, place) = self.place(path, LastLink::Follow)?;
        let bytes = mount.disk.read(&place)?;
        *lock(&self.last_read) = Size::if_large(&bytes);
        Ok(bytes)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if path == NULL {
            return Ok(());
        }
        let (mount, place) = self.place(path, LastLink::Follow)?;
        let old = mount.disk.stat(&place).map(sandbox::Metadata::from);
        mount.disk.write(&place, content)?;
        if let Some(remark) = old.ok().and_then(|it| it.broken_link_remark()) {
            self.execution.push(Stderr, format!("bash: {}: {remark}\n", path.display()).as_bytes());
        }
        Ok(())
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if path == NULL {
            return Ok(());
        }
        let (mount, place) = self.place(path, LastLink::Follow)?;
        Ok(mount.disk.append(&place, content)?)
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        if !recursive {
            let (mount, place) = self.place(path, LastLink::Keep)?;
            return Ok(mount.disk.create_dir(&place)?);
        }
        if self.mount(path).is_none() && self.rest.read_dir(path).await.is_ok() {
            return Ok(());
        }
        let (mount, place) = self.place(path, LastLink::Follow)?;
        Ok(mount.create_dir_all(&place)?)
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        let (mount, place) = self.movable_place(path)?;
        Ok(mount.remove_place(&place, recursive)?)
    }

    /// The interpreter follows a last link itself, and relies on this not to.
    async fn stat(&self, path: &Path) -> Result<Metadata> {
        if self.mount(path).is_none() {
            return self.rest.stat(path).await;
        }
        let (mount, place) = self.place(path, LastLink::Keep)?;
        Ok(metadata(mount.disk.stat(&place)?))
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        if self.mount(path).is_none() {
            return self.rest.read_dir(path).await;
        }
        let (mount, place) = self.place(path, LastLink::Follow)?;
        let entries = mount.disk.list(&place)?.into_iter().map(|(name, status)| DirEntry {
            name: name.to_string_lossy().into_owned(),
            metadata: metadata(status),
        });
        Ok(entries.collect())
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let (source, from) = self.movable_place(from)?;
        let (mount, to) = self.place(to, LastLink::Keep)?;
        if source.point != mount.point {
            move_across(source, &from, mount, &to)?;
        } else if mount.must_move(&from, &to)? {
            mount.disk.rename(&from, &to)?;
        }
        Ok(())
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        if self.mount(from).is_none() || to == NULL {
            return self.write_file(to, &self.read_file(from).await?).await;
        }
        let (source, from) = self.place(from, LastLink::Follow)?;
        let (mount, to) = self.place(to, LastLink::Follow)?;
        if source.point == mount.point {
            return Ok(mount.disk.copy_file(&from, &to)?);
        }
        let is_new = mount.disk.stat(&to).is_err();
        mount.disk.write(&to, &source.disk.read(&from)?)?;
        if is_new {
            mount.disk.set_mode(&to, source.disk.stat(&from)?.mode)?;
        }
        Ok(())
    }

    async fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        let (mount, place) = self.place(link, LastLink::Keep)?;
        Ok(mount.disk.symlink(target, &place)?)
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        if self.mount(path).is_none() {
            return self.rest.read_link(path).await;
        }
        let (mount, place) = self.place(path, LastLink::Keep)?;
        Ok(mount.disk.read_link(&place)?)
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        let (mount, place) = self.place(path, LastLink::Follow)?;
        Ok(mount.disk.set_mode(&place, mode)?)
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        let (mount, place) = self.place(path, LastLink::Follow)?;
        Ok(mount.disk.set_modified(&place, time)?)
    }
}

fn metadata(Status { kind, size, mode, modified, .. }: Status) -> Metadata {
    let file_type = match kind {
        FileKind::File => FileType::File,
        FileKind::Directory => FileType::Directory,
        FileKind::Symlink => FileType::Symlink,
        FileKind::Other => FileType::Fifo,
    };
    Metadata { file_type, size, mode, modified, created: modified }
}
