//! Plain copies of what one `undo` or `apply` removes or replaces.

use std::io;
use std::path::{self, Path, PathBuf};

use cap_std::fs::OpenOptions;

use super::super::entry::{EntryKind, TreeEntry};
use super::version::Version;
use crate::sandbox::providers::machine::{open, platform};

/// A folder that is made when the first file is put in it.
pub(super) struct Saved(PathBuf);

impl Saved {
    pub(super) fn within(parent: &Path) -> Self {
        Self(parent.join(crate::util::random::token()))
    }

    /// Where it is, unless nothing was saved.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        path::absolute(&self.0).ok().filter(|it| it.exists())
    }

    /// Nothing is synced, as the history has the same bytes on disk.
    pub(super) fn add(&self, version: &Version) -> io::Result<()> {
        let Some(TreeEntry { path, mode, kind }) =
            version.entry.as_ref().filter(|_| version.is_file())
        else {
            return Ok(());
        };
        platform::create_private_dir(&self.0)?;
        let root = open::directory(&self.0)?;
        if let Some(parent) = path.parent().filter(|it| !it.as_os_str().is_empty()) {
            root.create_dir_all(parent)?;
        }
        match kind {
            EntryKind::Link(target) => platform::symlink(&root, target, path),
            EntryKind::File(_, Some(content)) => {
                let file = root.open_with(path, OpenOptions::new().write(true).create_new(true))?;
                file.set_permissions(platform::permissions(&file.metadata()?, mode & 0o777))?;
                version.objects.copy(content, &file.into_std())
            }
            _ => Ok(()),
        }
    }
}
