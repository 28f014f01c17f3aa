//! Where things are under the root.
//!
//! ```text
//! sandboxes/<id>/    files/  settings.json  last-snapshot.json  last-recorded.json  paused  scratch/
//!                    histories/<key>, an empty file for each history that goes with it
//! snapshots/<key>/   objects/<digest>  manifest.json
//! histories/<key>/   objects/<digest>  calls/<number>.json  copy-of.json  saved/<name>/
//! objects/<digest>   one more link to each object, by which the next scan finds it
//! id-<root's id>/    empty; see `root_id.rs`
//! work/<name>/       a folder that is being made, written or removed
//! work/<name>.lock   held by whoever does that
//! ```

use std::io;
use std::path::{Path, PathBuf};

use super::entry::Digest;
use crate::sandbox::providers::machine::platform;
use crate::types::SandboxId;
use crate::util::disk::sync_directory;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) root: PathBuf,
}

/// The folder of one sandbox, snapshot or history.
pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// What it is called in `work`.
    pub(super) work_name: String,
}

pub(super) const SANDBOXES: &str = "sandboxes";
pub(super) const SNAPSHOTS: &str = "snapshots";
pub(super) const HISTORIES: &str = "histories";
pub(super) const OBJECTS: &str = "objects";
const WORK: &str = "work";

pub(super) const FILES: &str = "files";
pub(super) const SETTINGS: &str = "settings.json";
pub(super) const LAST_SNAPSHOT: &str = "last-snapshot.json";
pub(super) const LAST_RECORDED: &str = "last-recorded.json";
pub(super) const COPY_OF: &str = "copy-of.json";
pub(super) const CALLS: &str = "calls";
pub(super) const SAVED: &str = "saved";
pub(super) const PAUSED: &str = "paused";
pub(super) const MANIFEST: &str = "manifest.json";

impl Layout {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(super) fn top_level(&self) -> [PathBuf; 5] {
        [SANDBOXES, SNAPSHOTS, HISTORIES, OBJECTS, WORK].map(|name| self.root.join(name))
    }

    pub(super) fn create(&self) -> io::Result<()> {
        self.top_level().iter().try_for_each(|path| platform::create_private_dir(path))
    }

    pub(super) fn sandbox(&self, id: &SandboxId) -> Folder {
        self.folder(SANDBOXES, id.as_str())
    }

    pub(super) fn snapshot(&self, key: &str) -> Folder {
        self.folder(SNAPSHOTS, key)
    }

    pub(super) fn history(&self, key: &str) -> Folder {
        self.folder(HISTORIES, key)
    }

    pub(super) fn histories(&self) -> PathBuf {
        self.root.join(HISTORIES)
    }

    pub(super) fn pool(&self) -> PathBuf {
        self.root.join(OBJECTS)
    }

    pub(super) fn work(&self) -> PathBuf {
        self.root.join(WORK)
    }

    /// A name is input. Only one that looks like a request's key is used as it is.
    fn folder(&self, kind: &str, name: &str) -> Folder {
        let plain = crate::types::id::is_plain(name);
        let name =
            if plain { name.to_owned() } else { format!("_{}", Digest::of("", name.as_bytes())) };
        Folder { path: self.root.join(kind).join(&name), work_name: format!("{kind}-{name}") }
    }
}

impl Folder {
    pub(super) fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    /// Waits until the folder's name is on disk.
    pub(super) fn sync_name(&self) -> io::Result<()> {
        self.path.parent().map_or(Ok(()), sync_directory)
    }

    pub(super) fn files(&self) -> PathBuf {
        self.join(FILES)
    }
}
