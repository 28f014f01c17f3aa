use std::path::{Path, PathBuf};

use super::Scratch;

/// Where one sandbox is on the host.
#[derive(Clone)]
pub(crate) struct Location {
    /// Its files. The path is canonical.
    pub(crate) directory: PathBuf,
    /// Where commands should see them, if the shell can arrange that.
    pub(crate) point: PathBuf,
    pub(crate) scratch: Scratch,
    /// The provider's own directory, which commands must not see.
    pub(crate) private: PathBuf,
    /// The user's directory, if the files are a copy of one.
    pub(crate) origin: Option<PathBuf>,
    /// Whether the directory is the user's own, and so may be a part of a checkout around it.
    pub(crate) is_lent: bool,
}

impl Location {
    /// Where commands see a path of the host, if that lies in the workspace.
    pub(super) fn seen_as(&self, path: &Path) -> Option<PathBuf> {
        Some(self.point.join(path.strip_prefix(&self.directory).ok()?))
    }
}
