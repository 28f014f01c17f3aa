//! What a snapshot says of itself.

use std::io;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::entry::{Content, Digest, EntryKind, Stamp, TreeEntry, nanos};
use super::json::{Format, StoredPath};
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
    pub(super) fn entries(self, objects: &Objects) -> io::Result<Vec<TreeEntry>> {
        match self {
            Self::Pages(pages) => objects.entries(&pages),
            Self::Entries(entries) => Ok(entries.into_iter().map(TreeEntry::from).collect()),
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

impl From<ListedEntry> for TreeEntry {
    fn from(ListedEntry { path, mode, kind }: ListedEntry) -> Self {
        let kind = match kind {
            ListedKind::Directory => EntryKind::Directory,
            ListedKind::Link { target } => EntryKind::Link(target.into()),
            ListedKind::File { content, modified } => EntryKind::File(
                Stamp { modified: nanos(modified), ..Stamp::default() },
                Some(Content { digest: content, packed: None }),
            ),
        };
        Self { path: path.into(), mode, kind }
    }
}
