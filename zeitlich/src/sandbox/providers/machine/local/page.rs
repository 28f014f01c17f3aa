//! A tree's list of entries, cut into pages that are each stored as an object.
//!
//! Paths alone decide where a page ends, so a change to one file leaves all other pages as they
//! were. The form is binary, since a checkpoint reads and writes every entry.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::entry::{Content, Digest, EntryKind, Packed, Stamp, TreeEntry};

/// A page has 2 to this power of entries, on average.
const LENGTH_BITS: u32 = 9;

/// Whether a page ends with this entry.
pub(super) fn ends_with(entry: &TreeEntry) -> bool {
    // The hashes of the standard library may change between releases.
    let mix = |hash: u64, byte: &u8| {
        (hash.rotate_left(29) ^ u64::from(*byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    entry.key().iter().fold(1, mix).leading_zeros() >= LENGTH_BITS
}

const DIRECTORY: u8 = 0;
const LINK: u8 = 1;
const OMITTED: u8 = 2;
const FILE_WITHOUT_CONTENT: u8 = 3;
const WHOLE_FILE: u8 = 4;
const PACKED_FILE: u8 = 5;

pub(super) fn encode(entries: &[TreeEntry]) -> Vec<u8> {
    let mut page = Vec::with_capacity(entries.len() * 160);
    for TreeEntry { path, mode, kind } in entries {
        put_path(&mut page, path);
        page.extend(mode.to_le_bytes());
        page.push(match kind {
            EntryKind::Directory => DIRECTORY,
            EntryKind::Link(_) => LINK,
            EntryKind::Omitted => OMITTED,
            EntryKind::File(_, None) => FILE_WITHOUT_CONTENT,
            EntryKind::File(_, Some(Content { packed: None, .. })) => WHOLE_FILE,
            EntryKind::File(_, Some(_)) => PACKED_FILE,
        });
        match kind {
            EntryKind::Directory | EntryKind::Omitted => {}
            EntryKind::Link(target) => put_path(&mut page, target),
            EntryKind::File(stamp, content) => {
                for number in [stamp.length, stamp.modified, stamp.changed, stamp.inode] {
                    page.extend(number.to_le_bytes());
                }
                let Some(Content { digest, packed }) = content else { continue };
                page.extend(digest.0);
                let Some(Packed { pack, offset, length }) = packed else { continue };
                page.extend(pack.0);
                page.extend(offset.to_le_bytes());
                page.extend(length.to_le_bytes());
            }
        }
    }
    page
}

/// No path holds a zero byte.
fn put_path(page: &mut Vec<u8>, path: &Path) {
    page.extend(path.as_os_str().as_encoded_bytes());
    page.push(0);
}

pub(super) fn decode(page: &[u8]) -> io::Result<Vec<TreeEntry>> {
    let mut reader = Reader(page);
    let mut entries = Vec::new();
    while !reader.0.is_empty() {
        let damaged = || io::Error::new(ErrorKind::InvalidData, "a list of files is damaged");
        entries.push(reader.entry().ok_or_else(damaged)?);
    }
    Ok(entries)
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn entry(&mut self) -> Option<TreeEntry> {
        let path = self.path()?;
        let mode = self.u32()?;
        let [tag] = self.bytes()?;
        let kind = match tag {
            DIRECTORY => EntryKind::Directory,
            LINK => EntryKind::Link(self.path()?),
            OMITTED => EntryKind::Omitted,
            FILE_WITHOUT_CONTENT => EntryKind::File(self.stamp()?, None),
            WHOLE_FILE | PACKED_FILE => {
                let (stamp, digest) = (self.stamp()?, Digest(self.bytes()?));
                let packed = if tag == PACKED_FILE { Some(self.packed()?) } else { None };
                EntryKind::File(stamp, Some(Content { digest, packed }))
            }
            _ => return None,
        };
        Some(TreeEntry { path, mode, kind })
    }

    fn stamp(&mut self) -> Option<Stamp> {
        let mut next = || self.bytes().map(u64::from_le_bytes);
        Some(Stamp { length: next()?, modified: next()?, changed: next()?, inode: next()? })
    }

    fn packed(&mut self) -> Option<Packed> {
        Some(Packed { pack: Digest(self.bytes()?), offset: self.u32()?, length: self.u32()? })
    }

    fn path(&mut self) -> Option<PathBuf> {
        let bytes = std::ffi::CStr::from_bytes_until_nul(self.0).ok()?.to_bytes();
        self.0 = self.0.get(bytes.len() + 1..)?;
        #[cfg(unix)]
        let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes);
        #[cfg(not(unix))]
        let path = String::from_utf8_lossy(bytes).into_owned();
        Some(path.into())
    }

    fn u32(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: usize, kind: EntryKind) -> TreeEntry {
        TreeEntry { path: format!("src/{}/{number}.rs", number / 50).into(), mode: 0o644, kind }
    }

    #[test]
    fn a_page_reads_back_and_a_cut_one_gives_no_wrong_entry() {
        let stamp = Stamp { length: 1, modified: 2, changed: 3, inode: 4 };
        let packed = Some(Packed { pack: Digest([5; 32]), offset: 6, length: 7 });
        let file =
            |packed| EntryKind::File(stamp, Some(Content { digest: Digest([8; 32]), packed }));
        let others = [EntryKind::Directory, EntryKind::Link("to".into()), EntryKind::Omitted];
        let kinds =
            [EntryKind::File(stamp, None), file(None), file(packed)].into_iter().chain(others);
        let entries: Vec<_> = kinds.enumerate().map(|(at, kind)| entry(at, kind)).collect();
        let page = encode(&entries);
        assert_eq!(decode(&page).unwrap(), entries);
        for length in 0..page.len() {
            assert!(entries.starts_with(&decode(&page[..length]).unwrap_or_default()));
        }
    }

    #[test]
    fn paths_that_are_alike_still_make_pages_of_the_usual_length() {
        let ends = (0..100_000).filter(|number| ends_with(&entry(*number, EntryKind::Directory)));
        assert!((150..250).contains(&ends.count()));
    }
}
