//! Storing a tree as objects. Only what has changed since the last scan is read and written.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::OnceLock;
use std::time::SystemTime;

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::entry::{Content, Digest, EntryKind, Packed, TreeEntry, nanos};
use super::objects::Objects;
use super::walk::{Walk, check_not_stopped};
use super::{page, parallel, sparse};
use crate::sandbox::providers::machine::open;

/// A larger file is an object by itself.
const LARGEST_PACKED: u64 = 256 << 10;
/// A pack is closed once it has this many bytes.
const FULL_PACK: usize = 8 << 20;

/// One scan of a tree.
pub(super) struct Scan<'a> {
    pub(super) walk: Walk,
    pub(super) objects: &'a Objects,
    /// A directory for objects that are being written.
    pub(super) scratch: &'a Path,
    /// The file in which each scan of this tree leaves its result for the next.
    pub(super) last: &'a Path,
    /// A file that is larger gets no content.
    pub(super) largest: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct LastScan {
    began: u64,
    pages: Vec<Digest>,
}

impl Scan<'_> {
    /// Stores the tree, and gives its pages. The caller [syncs](Objects::sync) the objects.
    pub(super) fn run(&self, root: &Dir) -> io::Result<Vec<Digest>> {
        let began = nanos(SystemTime::now());
        let mut entries = self.walk.list(root)?;
        // Without the last scan, files are only read again.
        let last = fs::read(self.last).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let last: LastScan = last.unwrap_or_default();
        let known = self.objects.entries(&last.pages).unwrap_or_default();
        self.reuse(&mut entries, &known, last.began);

        let by_digest = OnceLock::new();
        let stored = |digest| {
            let index = || known.iter().filter_map(TreeEntry::content).map(|it| (it.digest, it));
            let found = by_digest.get_or_init(|| index().collect::<HashMap<_, _>>()).get(&digest);
            found.map(|it| **it).filter(|it| self.objects.share(it.object()))
        };
        let pages = parallel::map(entries.split_inclusive_mut(page::ends_with), |entries| {
            self.fill(root, entries, stored)?;
            let page = page::encode(entries);
            let name = Digest::of("page", &page);
            self.objects.add_bytes(name, &page, self.scratch).map(|()| name)
        })?;
        check_not_stopped(&self.walk.stop)?;

        let (last, next) = (LastScan { began, pages }, self.scratch.join("last"));
        fs::write(&next, serde_json::to_vec(&last)?)?;
        // To replace a file by a rename, some file systems first write the new one to the disk.
        _ = fs::remove_file(self.last);
        fs::rename(next, self.last)?;
        Ok(last.pages)
    }

    /// Gives each file that is as it was at the scan that `began` then the content that it had.
    fn reuse(&self, entries: &mut [TreeEntry], known: &[TreeEntry], began: u64) {
        let mut known = known.iter().peekable();
        let mut held = HashSet::new();
        let mut gone = HashSet::new();
        let mut recent = None;
        for entry in entries {
            while known.next_if(|old| old.key() < entry.key()).is_some() {}
            let Some(old) = known.next_if(|old| old.key() == entry.key()) else { continue };
            if let (EntryKind::File(stamp, content), EntryKind::File(old_stamp, Some(old))) =
                (&mut entry.kind, &old.kind)
                && stamp == old_stamp
                && stamp.is_settled_at(began)
            {
                let object = old.object();
                // Neighbours are mostly in one pack.
                if recent != Some(object) && !held.contains(&object) {
                    if gone.contains(&object) || !self.objects.share(object) {
                        gone.insert(object);
                        continue;
                    }
                    held.insert(object);
                }
                *content = Some(*old);
                recent = Some(object);
            }
        }
    }

    /// Reads the files that lack their content. `stored` finds a content that an object already has.
    fn fill(
        &self,
        root: &Dir,
        entries: &mut [TreeEntry],
        stored: impl Fn(Digest) -> Option<Content>,
    ) -> io::Result<()> {
        let mut pack = Pack::default();
        for TreeEntry { path, kind, .. } in entries {
            let EntryKind::File(stamp, None) = *kind else { continue };
            if stamp.length > self.largest {
                continue;
            }
            check_not_stopped(&self.walk.stop)?;
            let taken = Body::read(root, path).and_then(|body| match body {
                Body::Small(digest, bytes) => Ok((digest, Some(bytes))),
                Body::Large(file) => {
                    let fill = |copy: &File| sparse::digest(&file, Some(copy), &self.walk.stop);
                    Ok((self.objects.add(self.scratch, fill)?, None))
                }
            });
            match (taken, kind) {
                (Ok((digest, Some(bytes))), EntryKind::File(_, content)) => match stored(digest) {
                    Some(known) => *content = Some(known),
                    None => pack.add(digest, &bytes, content),
                },
                (Ok((digest, _)), kind) => {
                    *kind = EntryKind::File(stamp, Some(Content { digest, packed: None }))
                }
                (Err(error), kind) => *kind = self.walk.omit(path, error)?,
            }
            if pack.bytes.len() >= FULL_PACK {
                std::mem::take(&mut pack).store(self)?;
            }
        }
        pack.store(self)
    }
}

/// The digest that a scan would give a file.
pub(super) fn digest(root: &Dir, path: &Path) -> io::Result<Digest> {
    match Body::read(root, path)? {
        Body::Small(digest, _) => Ok(digest),
        Body::Large(file) => sparse::digest(&file, None, &CancellationToken::new()),
    }
}

enum Body {
    Small(Digest, Vec<u8>),
    Large(File),
}

impl Body {
    fn read(root: &Dir, path: &Path) -> io::Result<Self> {
        let file = open::for_reading(root, path)?;
        let length = file.metadata()?.len();
        if length > LARGEST_PACKED {
            return Ok(Self::Large(file));
        }
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(length).read_to_end(&mut bytes)?;
        Ok(Self::Small(Digest::of("file", &bytes), bytes))
    }
}

/// Small files that are yet to be stored, each with the place to say where that is.
#[derive(Default)]
struct Pack<'a> {
    bytes: Vec<u8>,
    /// The digests of what is in `bytes`, which name the pack.
    digests: Vec<u8>,
    parts: HashMap<Digest, (u32, u32)>,
    members: Vec<(Digest, &'a mut Option<Content>)>,
}

impl<'a> Pack<'a> {
    fn add(&mut self, digest: Digest, bytes: &[u8], content: &'a mut Option<Content>) {
        self.members.push((digest, content));
        self.parts.entry(digest).or_insert_with(|| {
            let offset = self.bytes.len();
            self.bytes.extend(bytes);
            self.digests.extend(digest.0);
            (offset as u32, bytes.len() as u32)
        });
    }

    fn store(self, scan: &Scan<'_>) -> io::Result<()> {
        if self.members.is_empty() {
            return Ok(());
        }
        let pack = Digest::of("pack", &self.digests);
        scan.objects.add_bytes(pack, &self.bytes, scan.scratch)?;
        for (digest, content) in self.members {
            let packed =
                self.parts.get(&digest).map(|&(offset, length)| Packed { pack, offset, length });
            *content = Some(Content { digest, packed });
        }
        Ok(())
    }
}
