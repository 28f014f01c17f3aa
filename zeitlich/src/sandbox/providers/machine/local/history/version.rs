//! What is at a path at one time, and how two trees differ.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::super::entry::{Digest, EntryKind, TreeEntry};
use super::super::objects::Objects;

/// A larger file's changes are noticed, but its content is not kept.
pub(super) const LARGEST_FILE: u64 = 100 << 20;

/// What is at a path at one time.
#[derive(Clone)]
pub(super) struct Version {
    /// None if nothing is there.
    pub(super) entry: Option<TreeEntry>,
    pub(super) objects: Arc<Objects>,
}

impl Version {
    pub(super) fn kind(&self) -> Option<&EntryKind> {
        self.entry.as_ref().map(|entry| &entry.kind)
    }

    pub(super) fn is_directory(&self) -> bool {
        self.kind() == Some(&EntryKind::Directory)
    }

    /// Whether it is a file or a link.
    pub(super) fn is_file(&self) -> bool {
        self.entry.is_some() && !self.is_directory()
    }

    pub(super) fn body(&self) -> Option<Digest> {
        self.entry.as_ref().and_then(body)
    }

    /// Whether `other` is the same to a user. Times count only where the content is unknown.
    pub(super) fn is(&self, other: Option<&TreeEntry>) -> bool {
        let (Some(a), Some(b)) = (&self.entry, other) else {
            return self.entry.is_none() && other.is_none();
        };
        let same_mode = a.mode & 0o777 == b.mode & 0o777;
        match (&a.kind, &b.kind) {
            (EntryKind::File(_, Some(a)), EntryKind::File(_, Some(b))) => {
                same_mode && a.digest == b.digest
            }
            (EntryKind::File(a, None), EntryKind::File(b, None)) => {
                same_mode && (a.length, a.modified) == (b.length, b.modified)
            }
            (a, b) => a == b,
        }
    }
}

/// What a file or a link is known by under any name. None if it holds nothing that could be lost.
pub(super) fn body(entry: &TreeEntry) -> Option<Digest> {
    match &entry.kind {
        EntryKind::File(stamp, Some(content)) if stamp.length > 0 => Some(content.digest),
        EntryKind::Link(target) => Some(Digest::of("link", target.as_os_str().as_encoded_bytes())),
        _ => None,
    }
}

/// The paths that differ between two trees, apart from those that either omits. So a file that
/// stops being ignored does not pass for a new one.
pub(super) fn compare(
    objects: &Arc<Objects>,
    before: &[Digest],
    after: &[Digest],
) -> io::Result<Vec<(PathBuf, Version, Version)>> {
    let mut sides = BTreeMap::<PathBuf, [Option<TreeEntry>; 2]>::new();
    for (side, (pages, other)) in [(before, after), (after, before)].into_iter().enumerate() {
        let other: HashSet<_> = other.iter().collect();
        let own: Vec<_> = pages.iter().filter(|page| !other.contains(page)).copied().collect();
        for entry in objects.entries(&own)? {
            let both = sides.entry(entry.path.clone()).or_default();
            both[side] = Some(entry);
        }
    }
    let is_omitted = |entry: &TreeEntry| entry.kind == EntryKind::Omitted;
    let omitted = sides.iter().filter(|(_, both)| both.iter().flatten().any(is_omitted));
    let omitted: HashSet<_> = omitted.map(|(path, _)| path.clone()).collect();
    let version = |entry| Version { entry, objects: Arc::clone(objects) };
    let pairs = sides.into_iter().map(|(path, [a, b])| (path, version(a), version(b)));
    let differs = |(path, a, b): &(PathBuf, Version, Version)| {
        !a.is(b.entry.as_ref()) && !path.ancestors().any(|ancestor| omitted.contains(ancestor))
    };
    Ok(pairs.filter(differs).collect())
}
