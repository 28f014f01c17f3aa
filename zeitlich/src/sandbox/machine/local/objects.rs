//! The contents of snapshots' files, each stored once.
//!
//! A snapshot holds a hard link to every object that it uses, so the file system counts the users
//! and no race or crash can take an object from a snapshot. The pool only makes objects findable.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::Metadata;
use sha2::{Digest, Sha256};

use super::claim::absent_is_fine;
use crate::sandbox::machine::platform::{self, Inode};

/// The digests of a sandbox's files, by stamps that any change to a file alters.
pub(super) type Digests = BTreeMap<String, String>;

/// Fills the `objects` folder of one new snapshot.
pub(super) struct Packer {
    own: PathBuf,
    pool: PathBuf,
    /// When packing began, by the file system's clock.
    began: Option<(i64, i64)>,
    known: Digests,
    pub(super) learnt: Digests,
}

impl Packer {
    pub(super) fn new(own: PathBuf, pool: PathBuf, known: Digests) -> io::Result<Self> {
        fs::create_dir(&own)?;
        let began = inode(&own).map(|it| it.changed);
        Ok(Self { own, pool, began, known, learnt: Digests::new() })
    }

    /// Adds a file's content, and gives its digest.
    pub(super) fn add(&mut self, file: File) -> io::Result<String> {
        let stamp = self.stamp(&Metadata::from_file(&file)?);
        let digest = match stamp.as_ref().and_then(|stamp| self.known.get(stamp)) {
            Some(digest) if self.share(digest) => digest.clone(),
            _ => self.store(file)?,
        };
        self.learnt.extend(stamp.map(|stamp| (stamp, digest.clone())));
        Ok(digest)
    }

    /// A file that changed in the present tick of the clock could change again and look the same,
    /// so it gets no stamp.
    fn stamp(&self, metadata: &Metadata) -> Option<String> {
        let Inode { id: (device, number), changed, .. } = platform::inode(metadata)?;
        let (size, (seconds, nanos)) = (metadata.len(), changed);
        (changed < self.began?).then(|| format!("{device}:{number}:{size}:{seconds}.{nanos}"))
    }

    /// Whether the snapshot holds this object after trying to get it from the pool.
    fn share(&self, digest: &str) -> bool {
        let own = self.own.join(digest);
        fs::hard_link(self.pool.join(digest), &own).is_ok() || own.exists()
    }

    /// Copies while it hashes, so that name and content agree even if the file is being written.
    fn store(&self, mut file: File) -> io::Result<String> {
        let incoming = self.own.join("incoming");
        let (mut copy, mut hasher) = (File::create(&incoming)?, Sha256::new());
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            copy.write_all(&buffer[..length])?;
        }
        let digest = hex(&hasher.finalize());
        if self.share(&digest) {
            fs::remove_file(incoming)?;
        } else {
            // An object that a power cut emptied would spoil later snapshots too.
            copy.sync_data()?;
            fs::rename(incoming, self.own.join(&digest))?;
            // Another process may have been first, or the disk has no hard links: it is not shared.
            _ = fs::hard_link(self.own.join(&digest), self.pool.join(&digest));
        }
        Ok(digest)
    }
}

/// Empties a snapshot's `objects` folder, and takes from the pool what no other snapshot uses.
///
/// Two of these at once could each leave an object to the other, so the caller holds a lock.
pub(super) fn release(own: &Path, pool: &Path) -> io::Result<()> {
    for entry in fs::read_dir(own)? {
        let name = entry?.file_name();
        let (own, pooled) = (own.join(&name), pool.join(&name));
        let used_elsewhere = inode(&own)
            .zip(inode(&pooled))
            .is_some_and(|(own, pooled)| pooled.links > if own.id == pooled.id { 2 } else { 1 });
        if !used_elsewhere {
            absent_is_fine(fs::remove_file(pooled))?;
        }
        fs::remove_file(own)?;
    }
    Ok(())
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn inode(path: &Path) -> Option<Inode> {
    platform::inode(&Metadata::from_just_metadata(fs::metadata(path).ok()?))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_older_than_the_last_packing_is_not_read_again() {
        let root = tempfile::tempdir().unwrap();
        let (path, pool) = (root.path().join("file"), root.path().join("pool"));
        fs::create_dir(&pool).unwrap();
        fs::write(&path, "content").unwrap();
        let (seconds, nanos) = inode(&path).unwrap().changed;
        let packer = |name, began, known| Packer {
            began: Some(began),
            ..Packer::new(root.path().join(name), pool.clone(), known).unwrap()
        };
        let unreadable = || File::options().append(true).open(&path).unwrap();

        let mut same_tick = packer("a", (seconds, nanos), Digests::new());
        let digest = same_tick.add(File::open(&path).unwrap()).unwrap();
        let mut later = packer("b", (seconds + 1, 0), same_tick.learnt);
        assert!(later.add(unreadable()).is_err());

        later.add(File::open(&path).unwrap()).unwrap();
        assert_eq!(packer("c", (seconds + 2, 0), later.learnt).add(unreadable()).unwrap(), digest);
    }
}
