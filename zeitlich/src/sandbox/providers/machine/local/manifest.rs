//! What a snapshot says of itself.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::entry::{Content, Digest, Entry, Kind, Stamp, nanos};
use super::json::Format;
use super::objects::Objects;
use crate::types::SandboxSnapshot;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) snapshot: SandboxSnapshot,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) tree: Tree,
}

impl Format for Manifest {
    const FORMAT: u32 = 2;
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tree {
    Pages(Vec<Digest>),
    /// In format 1, where every file is an object by itself.
    Entries(Vec<ListedEntry>),
}

impl Tree {
    pub(super) fn entries(self, objects: &Objects) -> io::Result<Vec<Entry>> {
        match self {
            Self::Pages(pages) => objects.entries(&pages),
            Self::Entries(entries) => Ok(entries.into_iter().map(Entry::from).collect()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ListedEntry {
    path: StoredPath,
    mode: u32,
    #[serde(flatten)]
    kind: ListedKind,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum ListedKind {
    Directory,
    File { content: Digest, modified: SystemTime },
    Link { target: StoredPath },
}

impl From<ListedEntry> for Entry {
    fn from(ListedEntry { path, mode, kind }: ListedEntry) -> Self {
        let kind = match kind {
            ListedKind::Directory => Kind::Directory,
            ListedKind::Link { target } => Kind::Link(target.into()),
            ListedKind::File { content, modified } => Kind::File(
                Stamp { modified: nanos(modified), ..Stamp::default() },
                Some(Content { digest: content, packed: None }),
            ),
        };
        Self { path: path.into(), mode, kind }
    }
}

/// JSON has no string for a path that is not UTF-8.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum StoredPath {
    Text(String),
    Raw(OsString),
}

impl From<PathBuf> for StoredPath {
    fn from(path: PathBuf) -> Self {
        path.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

impl From<StoredPath> for PathBuf {
    fn from(path: StoredPath) -> Self {
        match path {
            StoredPath::Text(text) => text.into(),
            StoredPath::Raw(raw) => raw.into(),
        }
    }
}
