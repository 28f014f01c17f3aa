//! Telling a copy of a database from its original, and what it has inherited from that.
//!
//! The database holds its own path, and the number and the birth time of its file. A copy has another
//! birth time. Where that is unknown, it has neither the number, which a move keeps, nor the path,
//! which a volume that is mounted again keeps.

use std::path::Path;

use rusqlite::{Connection, Result, TransactionBehavior, params};

use super::columns::{Cached, Json};
use crate::session::origin::LastSandbox;
use crate::store::KeptRecord;
use crate::util::disk::real_path;
use crate::util::time::timestamp;

/// What is known of a file apart from its location.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    IsBackup,
    None,
}

/// The number of its device is left out, since a restart may change that.
#[derive(PartialEq)]
struct Location {
    path: Vec<u8>,
    inode: Option<i64>,
    born_at: Option<i64>,
}

impl Location {
    fn of(path: &Path) -> Self {
        let file = path.metadata().ok();
        #[cfg(unix)]
        let inode = file.as_ref().map(|it| std::os::unix::fs::MetadataExt::ino(it).cast_signed());
        #[cfg(not(unix))]
        let inode = None;
        let born_at = file.and_then(|it| it.created().ok()).map(timestamp).filter(|at| *at > 0);
        Self { path: real_path(path).into_os_string().into_encoded_bytes(), inode, born_at }
    }

    fn stored(db: &Connection) -> Result<Option<Self>> {
        db.one("SELECT path, inode, born_at FROM location", [], |row| {
            let (path, inode, born_at) = row.try_into()?;
            Ok(Self { path, inode, born_at })
        })
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let was_born_apart = self.born_at.zip(other.born_at).is_some_and(|(own, its)| own != its);
        was_born_apart || (self.path != other.path && self.inode != other.inode)
    }
}

/// Stores where the database is now. If it is a new copy, all that it holds is inherited.
pub(super) fn note_location(db: &mut Connection, path: &Path, evidence: Evidence) -> Result<()> {
    let here = Location::of(path);
    let is_copy = |stored: Option<&Location>| {
        evidence == Evidence::IsBackup || stored.is_some_and(|it| it.is_apart_from(&here))
    };
    let stored = Location::stored(db)?;
    let was_copied = is_copy(stored.as_ref());
    if !was_copied && stored.as_ref() == Some(&here) {
        return Ok(());
    }
    let mut note = || {
        let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been quicker.
        if is_copy(Location::stored(&tx)?.as_ref()) {
            inherit_all(&tx)?;
        }
        tx.change("DELETE FROM location", [])?;
        let values = params![here.path, here.inode, here.born_at];
        tx.change("INSERT INTO location VALUES (?1, ?2, ?3)", values)?;
        tx.commit()?;
        // `first_name` does not read the log.
        db.all("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(())).map(drop)
    };
    // An original on a full disk can still be read, and the next process tries again.
    note().or_else(|error| if was_copied { Err(error) } else { Ok(()) })
}

fn inherit_all(db: &Connection) -> Result<()> {
    db.execute_batch(
        "INSERT OR IGNORE INTO inherited SELECT id FROM kept UNION ALL
         SELECT input ->> 'nonce' FROM runs JOIN run_texts ON run = key
             WHERE ended = 0 AND parent IS NULL",
    )?;
    let checkpoints = db.all("SELECT record FROM snapshots", [], |row| {
        Ok(row.get::<_, Json<KeptRecord>>(0)?.0.item.id())
    })?;
    let last_sandboxes = db.all("SELECT last_sandbox FROM threads", [], |row| {
        Ok(row.get::<_, Json<LastSandbox>>(0)?.0.id())
    })?;
    for id in checkpoints.into_iter().chain(last_sandboxes.into_iter().flatten()) {
        db.change("INSERT OR IGNORE INTO inherited VALUES (?1)", [id.0])?;
    }
    Ok(())
}

pub(super) fn is_inherited(db: &Connection, name: &str) -> Result<bool> {
    Ok(db.one("SELECT 1 FROM inherited WHERE name = ?1", [name], |_| Ok(()))?.is_some())
}

pub(super) fn make_own(db: &Connection, name: &str) -> Result<()> {
    db.change("DELETE FROM inherited WHERE name = ?1", [name]).map(drop)
}

pub(super) fn make_all_own(db: &Connection) -> Result<()> {
    db.change("DELETE FROM inherited", []).map(drop)
}

/// The path under which a file with hard links is in use, if that is another than `path`.
#[cfg(unix)]
pub(super) fn first_name(path: &Path) -> crate::store::Result<Option<std::path::PathBuf>> {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::os::unix::fs::MetadataExt;

    use rusqlite::OpenFlags;

    let linked = path.metadata().ok().filter(|it| it.is_file() && it.nlink() > 1);
    let Some(file) = linked else { return Ok(None) };
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}"));
    // This reads the file alone, and makes no log beside this name.
    let uri = format!("file:{}?immutable=1", escaped.collect::<String>());
    let read = || {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let db = Connection::open_with_flags(&uri, flags)?;
        if db.table_exists(None, "location")? { Location::stored(&db) } else { Ok(None) }
    };
    // Without a lock, a read can meet another process's write.
    let stored = (0..20).find_map(|_| read().ok()).map_or_else(read, Ok);
    let stored = stored.map_err(|error| super::errors::explain(path, error))?;
    let first = stored.map(|it| std::path::PathBuf::from(std::ffi::OsString::from_vec(it.path)));
    let is_same = |it: std::fs::Metadata| (it.dev(), it.ino()) == (file.dev(), file.ino());
    Ok(first.filter(|first| first.metadata().is_ok_and(is_same)))
}
