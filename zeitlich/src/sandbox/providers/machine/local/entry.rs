//! What is known of each thing in a tree.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cap_std::fs::Metadata;
use serde::{Deserialize, Serialize};

use crate::sandbox::providers::machine::{durable, platform};
use crate::util::text::hex;

/// One thing in a tree. A list of them is sorted by [`key`](Self::key), which puts each directory
/// before what it holds.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct TreeEntry {
    pub(super) path: PathBuf,
    pub(super) mode: u32,
    pub(super) kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum EntryKind {
    Directory,
    Link(PathBuf),
    /// It has no content until it is packed, nor if it is too large for that.
    File(Stamp, Option<Content>),
    /// It exists, but is ignored or cannot be read. Nothing is known of what it holds.
    Omitted,
}

impl TreeEntry {
    pub(super) fn key(&self) -> &[u8] {
        self.path.as_os_str().as_encoded_bytes()
    }

    pub(super) fn content(&self) -> Option<&Content> {
        match &self.kind {
            EntryKind::File(_, content) => content.as_ref(),
            _ => None,
        }
    }
}

/// What tells whether a file has changed, without reading it. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Stamp {
    pub(super) length: u64,
    pub(super) modified: u64,
    /// When it last changed in any way, or 0 where the system does not tell.
    pub(super) changed: u64,
    pub(super) inode: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, |time| nanos(time.into_std()));
        let mut stamp = Self { length: metadata.len(), modified, ..Self::default() };
        if let Some(inode) = platform::inode(metadata) {
            stamp.changed = inode.changed.map_or(0, nanos);
            stamp.inode = inode.id.1;
        }
        stamp
    }

    /// Whether every change after `time` gives the file another stamp. Within one tick of its file
    /// system's clock, a file can change twice and look the same.
    pub(super) fn is_settled_at(&self, time: u64) -> bool {
        self.changed != 0 && durable::is_settled(from_nanos(self.changed), from_nanos(time))
    }

    /// When it last changed, as nearly as the system tells.
    pub(super) fn last_touched(&self) -> u64 {
        if self.changed == 0 { self.modified } else { self.changed }
    }

    pub(super) fn modified(&self) -> SystemTime {
        from_nanos(self.modified)
    }
}

fn from_nanos(time: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(time)
}

pub(super) fn nanos(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// A file's bytes, and where they are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Content {
    pub(super) digest: Digest,
    /// None for a file that is an object by itself, named by `digest`.
    pub(super) packed: Option<Packed>,
}

/// A part of a pack, which is an object that holds many small files end to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Packed {
    pub(super) pack: Digest,
    pub(super) offset: u32,
    pub(super) length: u32,
}

impl Content {
    pub(super) fn object(&self) -> Digest {
        self.packed.map_or(self.digest, |it| it.pack)
    }
}

/// A SHA-256, which is written in hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Digest(pub(super) [u8; 32]);

impl Digest {
    /// `kind` keeps different sorts of things apart, whatever their bytes.
    pub(super) fn of(kind: &str, bytes: &[u8]) -> Self {
        use sha2::Digest;
        Self(sha2::Sha256::new_with_prefix(kind).chain_update(bytes).finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.0))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let bytes: Option<Vec<_>> = (0..text.len()).step_by(2).map(byte).collect();
        bytes.and_then(|it| it.try_into().ok()).map(Self).ok_or("not a digest")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn a_stamp_is_trusted_only_after_its_tick() {
        let changed = |changed| Stamp { changed, ..Stamp::default() };
        assert!(!changed(SECOND + 1).is_settled_at(SECOND + SECOND / 100));
        assert!(changed(SECOND + 1).is_settled_at(SECOND + SECOND / 10));
        // Whole seconds are the sign of a coarse clock.
        assert!(!changed(SECOND).is_settled_at(2 * SECOND));
        assert!(!changed(0).is_settled_at(u64::MAX));
    }
}
