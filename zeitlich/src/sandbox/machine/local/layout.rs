//! Where things are under the root.
//!
//! ```text
//! sandboxes/<id>/    files/  settings.json  digests.json  paused
//! snapshots/<key>/   objects/<digest>  manifest.json
//! objects/<digest>   one more link to each object, by which the next snapshot finds it
//! work/<name>/       a sandbox or snapshot that is being made or removed
//! work/<name>.lock   held by whoever does that
//! ```

use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::objects::hex;
use crate::SandboxId;
use crate::sandbox::machine::platform;

#[derive(Clone, Debug)]
pub(super) struct Layout {
    pub(super) root: PathBuf,
}

/// The folder of one sandbox or snapshot.
pub(super) struct Folder {
    pub(super) path: PathBuf,
    /// What it is called in `work`.
    pub(super) work_name: String,
}

const SANDBOXES: &str = "sandboxes";
const SNAPSHOTS: &str = "snapshots";
pub(super) const OBJECTS: &str = "objects";
const WORK: &str = "work";

pub(super) const FILES: &str = "files";
pub(super) const SETTINGS: &str = "settings.json";
pub(super) const DIGESTS: &str = "digests.json";
pub(super) const PAUSED: &str = "paused";
pub(super) const MANIFEST: &str = "manifest.json";

impl Layout {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    pub(super) fn top_level(&self) -> [PathBuf; 4] {
        [SANDBOXES, SNAPSHOTS, OBJECTS, WORK].map(|name| self.root.join(name))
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

    pub(super) fn pool(&self) -> PathBuf {
        self.root.join(OBJECTS)
    }

    pub(super) fn work(&self) -> PathBuf {
        self.root.join(WORK)
    }

    /// A name is input. Only one that looks like a request's key is used as it is.
    fn folder(&self, kind: &str, name: &str) -> Folder {
        let plain = (1..=64).contains(&name.len())
            && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let name = if plain { name.to_owned() } else { format!("_{}", hex(&Sha256::digest(name))) };
        Folder { path: self.root.join(kind).join(&name), work_name: format!("{kind}-{name}") }
    }
}

impl Folder {
    pub(super) fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path.join(name)
    }

    pub(super) fn files(&self) -> PathBuf {
        self.join(FILES)
    }
}
