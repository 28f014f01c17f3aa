//! Syncing the write-ahead log, which SQLite leaves to us.
//!
//! So one sync can cover several commits, and no other process is locked out meanwhile. SQLite's
//! own sync would also write the file's times, which costs a second trip to the disk.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::{SqliteSettings, errors};
use crate::store::Result;
use crate::types::StoreError;

/// How long a commit waits for a later one, whose sync covers both.
const LONGEST_DEFERRAL: Duration = Duration::from_millis(10);

pub(super) struct Log {
    /// None where commits are not synced at all. SQLite keeps no lock on this file, so a second
    /// handle cannot drop one.
    file: Option<File>,
    /// How many rows this connection had changed, the version of what others had committed, and
    /// that of the schema.
    seen: Option<(u64, i64, i64)>,
    /// Set while a commit has yet to be synced.
    sync_by: Option<Instant>,
    /// After a failed sync the log may have a hole, behind which no commit is safe.
    failure: Option<StoreError>,
}

impl Log {
    pub(super) fn open(db: &Connection, path: &Path, settings: SqliteSettings) -> Result<Self> {
        let database = db.path().filter(|name| settings.survive_power_cuts && !name.is_empty());
        let open = |name| File::options().write(true).open(format!("{name}-wal"));
        let file = match database.map(open).transpose() {
            // A backup has no log, and a reader may have no right to sync one.
            Err(_) if settings.read_only => None,
            opened => opened.map_err(|why| errors::explain_io(path, why))?,
        };
        // SQLite still syncs when it starts the log anew, and around a checkpoint.
        db.pragma_update(None, "synchronous", "NORMAL").map_err(|it| errors::explain(path, it))?;
        Ok(Self { file, seen: None, sync_by: None, failure: None })
    }

    /// Call at the end of each transaction, before its commit.
    ///
    /// What it has read of another process's commits may not be on the disk either.
    pub(super) fn note_changes(&mut self, db: &Connection) -> rusqlite::Result<()> {
        if self.file.is_some() {
            let version = |sql| db.prepare_cached(sql)?.query_row([], |row| row.get(0));
            let others = version("PRAGMA data_version")?;
            let now = Some((db.total_changes(), others, version("PRAGMA schema_version")?));
            if std::mem::replace(&mut self.seen, now) != now {
                self.sync_by.get_or_insert_with(|| Instant::now() + LONGEST_DEFERRAL);
            }
        }
        Ok(())
    }

    pub(super) fn time_to_sync(&self) -> Option<Duration> {
        self.sync_by.map(|by| by.saturating_duration_since(Instant::now()))
    }

    /// Syncs the commits that are not on the disk yet, if there are any.
    pub(super) fn sync(&mut self, path: &Path) {
        if let (Some(log), Some(_)) = (&self.file, self.sync_by.take())
            && let Err(cause) = log.sync_data()
        {
            self.failure = Some(errors::unsynced(path, &cause));
        }
    }

    /// Fails if any sync has.
    pub(super) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::file;

    #[test]
    fn a_sync_is_due_after_the_commit_of_any_connection_and_only_then() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        let [own, other] = [(); 2].map(|()| file::open(&path, true).unwrap());
        let settings =
            SqliteSettings { survive_power_cuts: true, lease: Duration::MAX, read_only: false };
        let mut log = Log::open(&own, &path, settings).unwrap();
        let mut is_due = || {
            log.note_changes(&own).unwrap();
            let is_due = log.time_to_sync().is_some();
            log.sync(&path);
            is_due
        };
        assert!(is_due(), "a process may have died before its sync");
        for (id, writer) in [&own, &other].into_iter().enumerate() {
            assert!(!is_due());
            writer.execute("INSERT INTO kept VALUES ('', ?1, '')", [id.to_string()]).unwrap();
            assert!(is_due());
        }
        own.execute_batch("CREATE TABLE no_row_changes (a)").unwrap();
        assert!(is_due());

        let reader = file::open_to_read(&path).unwrap();
        let settings = SqliteSettings { read_only: true, ..settings };
        let mut log = Log::open(&reader, &path, settings).unwrap();
        log.note_changes(&reader).unwrap();
        assert!(log.time_to_sync().is_some());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failed_sync_is_never_forgotten() {
        let (db, path) = (Connection::open_in_memory().unwrap(), Path::new("db"));
        let cannot_sync = File::open("/dev/null").unwrap();
        let mut log = Log { file: Some(cannot_sync), seen: None, sync_by: None, failure: None };
        log.note_changes(&db).unwrap();
        for _ in 0..2 {
            log.sync(path);
            let error = log.check().unwrap_err().to_string();
            assert!(error.contains("could not be synced"), "{error}");
        }
    }
}
