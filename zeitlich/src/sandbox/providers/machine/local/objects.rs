//! What snapshots and histories are made of: files that are named by a digest, each stored once.
//!
//! An object is a large file, a pack of small ones, or a page of a tree's list. Each holder has a
//! hard link to every object that it uses, so the file system counts the users and no race or
//! crash can take an object from one. The pool only makes objects findable.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::entry::{Content, Digest, Packed, TreeEntry};
use super::{page, parallel, sparse};
use crate::sandbox::providers::machine::{absent_is_fine, platform};
use crate::util::disk::sync_directory;

/// The objects of one holder.
pub(super) struct Objects {
    pub(super) own: PathBuf,
    pub(super) pool: PathBuf,
}

impl Objects {
    /// Whether the holder has this object after trying to get it from the pool.
    pub(super) fn share(&self, object: Digest) -> bool {
        let name = object.to_string();
        let own = self.own.join(&name);
        fs::hard_link(self.pool.join(name), &own).is_ok() || own.exists()
    }

    /// Adds an object whose name is known. It is written in `scratch`, unless it exists.
    pub(super) fn add_bytes(&self, name: Digest, bytes: &[u8], scratch: &Path) -> io::Result<()> {
        if !self.share(name) {
            self.add(scratch, |mut file| file.write_all(bytes).map(|()| name))?;
        }
        Ok(())
    }

    /// Adds the object that `fill` writes and names.
    pub(super) fn add(
        &self,
        scratch: &Path,
        fill: impl FnOnce(&File) -> io::Result<Digest>,
    ) -> io::Result<Digest> {
        let incoming = scratch.join(crate::util::random::token());
        let file = File::create(&incoming)?;
        let object = fill(&file).inspect_err(|_| _ = fs::remove_file(&incoming))?;
        if self.share(object) {
            return fs::remove_file(incoming).map(|()| object);
        }
        // An object that a power cut emptied would spoil later holders too.
        file.sync_data()?;
        let name = object.to_string();
        fs::rename(incoming, self.own.join(&name))?;
        // Another process may have been first, or the disk has no hard links: it is not shared.
        _ = fs::hard_link(self.own.join(&name), self.pool.join(&name));
        Ok(object)
    }

    /// Waits until the holder's links are on disk.
    pub(super) fn sync(&self) -> io::Result<()> {
        sync_directory(&self.own)
    }

    /// The entries on these pages.
    pub(super) fn entries(&self, pages: &[Digest]) -> io::Result<Vec<TreeEntry>> {
        let pages = parallel::map(pages, |name| {
            let mut bytes = Vec::new();
            self.open(*name)?.read_to_end(&mut bytes)?;
            page::decode(&bytes)
        })?;
        let mut entries = Vec::with_capacity(pages.iter().map(Vec::len).sum());
        for page in pages {
            entries.extend(page);
        }
        Ok(entries)
    }

    pub(super) fn read(&self, content: &Content) -> io::Result<Vec<u8>> {
        let mut file = self.open(content.object())?;
        let Some(Packed { offset, length, .. }) = content.packed else {
            let mut bytes = Vec::new();
            return file.read_to_end(&mut bytes).map(|_| bytes);
        };
        let mut bytes = vec![0; length as usize];
        file.seek(SeekFrom::Start(offset.into()))?;
        file.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Writes a content into an empty file.
    pub(super) fn copy(&self, content: &Content, mut to: &File) -> io::Result<()> {
        match content.packed {
            Some(_) => to.write_all(&self.read(content)?),
            None => sparse::copy(&self.open(content.digest)?, to),
        }
    }

    fn open(&self, object: Digest) -> io::Result<File> {
        let name = object.to_string();
        match File::open(self.own.join(&name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => File::open(self.pool.join(name)),
            opened => opened,
        }
    }
}

/// Empties a holder's `objects` folder, and takes from the pool what no other holder uses.
///
/// Two of these at once could each leave an object to the other, so the caller holds a lock.
pub(super) fn release(own: &Path, pool: &Path) -> io::Result<()> {
    for entry in fs::read_dir(own)? {
        let name = entry?.file_name();
        let (own, pooled) = (own.join(&name), pool.join(&name));
        let used_elsewhere = platform::inode_at(&own)
            .zip(platform::inode_at(&pooled))
            .is_some_and(|(own, pooled)| pooled.links > if own.id == pooled.id { 2 } else { 1 });
        if !used_elsewhere {
            absent_is_fine(fs::remove_file(pooled))?;
        }
        fs::remove_file(own)?;
    }
    Ok(())
}
