//! What a sandbox's commands keep outside its workspace.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::sandbox::providers::machine::{misconfigured, platform};
use crate::sandbox::{SandboxError, SandboxErrorKind};

/// What programs keep for themselves. A name that ends in `_` or `-` is followed by a user's.
const CACHES: &[&str] = &[
    ".cache",
    ".gradle",
    ".m2",
    ".npm",
    "go",
    "hsperfdata_",
    "jest_",
    "node-compile-cache",
    "pytest-of-",
    "tsx-",
];
const OF_CARGO: &[&str] = &[".global-cache", ".global-cache-journal", "git", "registry"];

/// A private directory of the host that lasts as long as one sandbox.
///
/// Commands can write to its folders, but never to the directory itself.
#[derive(Clone, Debug)]
pub(crate) struct Scratch {
    root: PathBuf,
    makes_parents: bool,
}

impl Scratch {
    /// In a directory that exists for as long as the sandbox does.
    pub(crate) fn within(sandbox: &Path) -> Self {
        Self { root: sandbox.join("scratch"), makes_parents: false }
    }

    /// In a directory that is made when it is first needed.
    pub(crate) fn beside_workspace(data: &Path) -> Self {
        Self { makes_parents: true, ..Self::within(data) }
    }

    /// Makes the directory with its `tmp` and `home`, unless they exist.
    pub(crate) fn create(&self) -> Result<(), SandboxError> {
        if !self.makes_parents && !self.root.parent().is_some_and(Path::exists) {
            return Err(SandboxError::new(SandboxErrorKind::Gone, "the sandbox no longer exists"));
        }
        let made = [self.tmp(), self.home()].map(|it| platform::create_private_dir(&it));
        made.into_iter().collect::<io::Result<()>>().map_err(|error| {
            misconfigured(format_args!(
                "cannot keep the commands' `/tmp` in `{}`: {error}; let this user write there, or \
                 name another place with `Workspace::data_dir`",
                self.root.display()
            ))
        })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// What commands see as `/tmp`.
    pub(crate) fn tmp(&self) -> PathBuf {
        self.join("tmp")
    }

    /// What commands see as `HOME`.
    pub(crate) fn home(&self) -> PathBuf {
        self.join("home")
    }

    /// What isolated commands see as `/dev/shm`.
    pub(super) fn shm(&self) -> PathBuf {
        self.join("shm")
    }

    /// What isolated commands see as `CARGO_HOME`, which need not lie in `HOME`.
    pub(super) fn cargo(&self) -> PathBuf {
        self.join("cargo")
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The entries of `/tmp` and `HOME` that hold something, apart from programs' caches.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let folders = [
            (self.tmp(), CACHES),
            (self.home(), CACHES),
            (self.shm(), &[]),
            (self.cargo(), OF_CARGO),
        ];
        let mut kept = Vec::new();
        for (folder, caches) in folders {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_this_cache = |cache: &&str| {
                    name == *cache || cache.ends_with(['_', '-']) && name.starts_with(cache)
                };
                if !caches.iter().any(is_this_cache) && holds_data(&entry.path()) {
                    kept.push(entry.path());
                }
            }
        }
        kept.sort();
        kept
    }
}

/// The places at which toolchains are shown stay behind as empty files and directories.
fn holds_data(path: &Path) -> bool {
    let mut pending = vec![path.to_owned()];
    while let Some(path) = pending.pop() {
        match path.symlink_metadata() {
            Ok(it) if it.is_dir() => {
                pending.extend(
                    fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()),
                );
            }
            Ok(it) if it.is_file() && it.len() > 0 => return true,
            _ => {}
        }
    }
    false
}
