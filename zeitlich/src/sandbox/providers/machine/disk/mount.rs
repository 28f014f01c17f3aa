use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Disk, invalid};
use crate::sandbox::files::check_path;
use crate::sandbox::{FileKind, SandboxError};
use crate::types::SandboxId;

// Linux's limit, so that every disk refuses the same paths.
const LINK_LIMIT: usize = 40;

/// A disk, and the absolute path at which commands see it.
#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) point: Arc<str>,
}

/// What to do when the last name of a path is a link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastLink {
    Follow,
    Keep,
}

impl Mount {
    pub(crate) fn new(disk: Arc<dyn Disk>, point: &str) -> Self {
        Self { disk, point: point.into() }
    }

    pub(crate) fn check_alive(&self, id: &SandboxId) -> Result<(), SandboxError> {
        match self.disk.stat(Path::new("")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(SandboxError::gone(id)),
            _ => Ok(()),
        }
    }

    /// The place on the disk that `path` names. It need not exist.
    ///
    /// Links are followed here and not by the system, since an absolute one means what it means to
    /// a command. Nothing outside the disk is ever looked at.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>, last: LastLink) -> io::Result<PathBuf> {
        let point = Path::new(&*self.point);
        let mut rest = path.as_ref().to_owned();
        check_path(rest.as_os_str().as_encoded_bytes())?;

        let mut here = point.to_owned();
        'links: for _ in 0..=LINK_LIMIT {
            let mut names = rest.components();
            while let Some(name) = names.next() {
                match name {
                    Component::CurDir => continue,
                    Component::ParentDir => {
                        here.pop();
                    }
                    _ => here.push(name),
                }
                let kept = last == LastLink::Keep && names.clone().next().is_none();
                if let Some(place) = here.strip_prefix(point).ok().filter(|_| !kept)
                    && self.disk.stat(place).is_ok_and(|found| found.kind == FileKind::Symlink)
                {
                    rest = self.disk.read_link(place)?.join(names.as_path());
                    here.pop();
                    continue 'links;
                }
            }
            return here.strip_prefix(point).map(Path::to_owned).map_err(|_| {
                let message = format!("the path leads outside the workspace `{}`", self.point);
                io::Error::new(ErrorKind::PermissionDenied, message)
            });
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    pub(crate) fn create_dir_all(&self, place: &Path) -> io::Result<()> {
        let is_dir =
            |path: &Path| self.disk.stat(path).is_ok_and(|found| found.kind == FileKind::Directory);
        let missing: Vec<_> = place.ancestors().take_while(|ancestor| !is_dir(ancestor)).collect();
        for directory in missing.into_iter().rev() {
            if directory.as_os_str().is_empty() {
                return Err(io::Error::new(ErrorKind::NotFound, "the workspace no longer exists"));
            }
            match self.disk.create_dir(directory) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                Err(error) if directory == place && !is_dir(directory) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn create_parents(&self, place: &Path) -> io::Result<()> {
        match place.parent().map_or(Ok(()), |parent| self.create_dir_all(parent)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(ErrorKind::NotADirectory.into())
            }
            other => other,
        }
    }

    pub(crate) fn remove_place(&self, place: &Path, recursive: bool) -> io::Result<()> {
        if place.as_os_str().is_empty() {
            return Err(invalid("the workspace itself cannot be removed"));
        }
        self.disk.remove(place, recursive)
    }

    /// Whether a move has anything to do. One that cannot be done is an error.
    pub(crate) fn must_move(&self, from: &Path, to: &Path) -> io::Result<bool> {
        self.disk.stat(from)?;
        if from != to && to.starts_with(from) {
            return Err(invalid("nothing can be moved into itself"));
        }
        Ok(from != to)
    }

    /// Copies a file, or a directory with all it holds. Links inside it stay links.
    pub(super) fn copy_place(&self, from: &Path, to: &Path) -> io::Result<()> {
        let status = self.disk.stat(from)?;
        if to.starts_with(from) {
            return Err(invalid("nothing can be copied onto or into itself"));
        }
        if from.starts_with(to) {
            return Err(invalid("nothing can be copied onto a directory that holds it"));
        }
        self.create_parents(to)?;

        let mut pending = vec![(from.to_owned(), to.to_owned(), status)];
        let mut made = Vec::new();
        while let Some((from, to, status)) = pending.pop() {
            let present = self.disk.stat(&to).map(|found| found.kind).ok();
            // Writing through a link could lead back into what is being copied.
            let replaced = present == Some(FileKind::Symlink)
                || present == Some(FileKind::File) && status.kind == FileKind::Symlink;
            if replaced {
                self.disk.remove(&to, false)?;
            }
            match status.kind {
                FileKind::Directory => {
                    if present != Some(FileKind::Directory) {
                        self.disk.create_dir(&to)?;
                        made.push((to.clone(), status.mode));
                    }
                    let entries = self.disk.list(&from)?.into_iter();
                    let entries = entries.filter(|(_, it)| it.kind != FileKind::Other);
                    pending.extend(entries.map(|(name, it)| (from.join(&name), to.join(name), it)));
                }
                FileKind::Symlink => {
                    self.disk.symlink(&self.disk.read_link(&from)?, &to)?;
                    self.sync_name(&to)?;
                }
                FileKind::File | FileKind::Other => self.disk.copy_file(&from, &to)?,
            }
        }
        // Last, since a read-only directory could not have been filled.
        made.iter().rev().try_for_each(|(directory, mode)| self.disk.set_mode(directory, *mode))
    }

    /// Waits until a place has, or lacks, its name on the disk too.
    pub(super) fn sync_name(&self, place: &Path) -> io::Result<()> {
        place.parent().map_or(Ok(()), |parent| self.disk.sync(parent))
    }
}
