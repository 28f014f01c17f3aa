//! Syncing the write-ahead log after a commit has been answered.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::errors;
use crate::store::Result;
use crate::types::StoreError;

/// How long a deferred commit waits for a later one, whose sync covers both.
const LONGEST_DEFERRAL: Duration = Duration::from_millis(10);

pub(super) struct Log {
    /// None where commits are not synced at all. SQLite keeps no lock on this file, so a second
    /// handle cannot drop one.
    file: Option<File>,
    /// Whether SQLite is leaving the sync to us.
    is_deferred: bool,
    /// Set while a commit has yet to be synced.
    sync_by: Option<Instant>,
    /// After a failed sync the log may have a hole, behind which no commit is safe.
    failure: Option<StoreError>,
}

impl Log {
    pub(super) fn open(db: &Connection, path: &Path, survive_power_cuts: bool) -> Result<Self> {
        let database = db.path().filter(|name| survive_power_cuts && !name.is_empty());
        let open = |name| File::options().write(true).open(format!("{name}-wal"));
        let file = database.map(open).transpose().map_err(|why| errors::explain_io(path, why))?;
        Ok(Self { file, is_deferred: false, sync_by: None, failure: None })
    }

    pub(super) fn before_commit(
        &mut self,
        db: &Connection,
        path: &Path,
        defer: bool,
    ) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        if self.file.is_some() && defer != self.is_deferred {
            let set =
                if defer { "PRAGMA synchronous = NORMAL" } else { "PRAGMA synchronous = FULL" };
            db.execute_batch(set).map_err(|error| errors::explain(path, error))?;
            self.is_deferred = defer;
        }
        Ok(())
    }

    pub(super) fn after_commit(&mut self, has_written: bool) {
        if has_written && self.is_deferred {
            self.sync_by.get_or_insert_with(|| Instant::now() + LONGEST_DEFERRAL);
        } else if has_written {
            self.sync_by = None;
        }
    }

    pub(super) fn time_to_sync(&self) -> Option<Duration> {
        self.sync_by.map(|by| by.saturating_duration_since(Instant::now()))
    }

    /// Syncs the deferred commits, if there are any.
    pub(super) fn sync(&mut self, path: &Path) {
        if let (Some(log), Some(_)) = (&self.file, self.sync_by.take())
            && let Err(cause) = log.sync_data()
        {
            self.failure = Some(errors::unsynced(path, &cause));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::sqlite::file;

    fn synchronous(db: &Connection) -> u8 {
        db.pragma_query_value(None, "synchronous", |row| row.get(0)).unwrap()
    }

    #[test]
    fn sqlite_syncs_every_commit_that_is_not_deferred() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("db");
        for _new_then_reopened in 0..2 {
            let db = file::open(&path, true).unwrap();
            let mut log = Log::open(&db, &path, true).unwrap();
            for (defer, level) in [(false, 2), (true, 1), (true, 1), (false, 2)] {
                log.before_commit(&db, &path, defer).unwrap();
                assert_eq!(synchronous(&db), level);
                log.after_commit(true);
                assert_eq!(log.time_to_sync().is_some(), defer);
            }
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_written_after_a_failed_sync() {
        let (db, path) = (Connection::open_in_memory().unwrap(), Path::new("db"));
        let cannot_sync = File::open("/dev/null").unwrap();
        let mut log =
            Log { file: Some(cannot_sync), is_deferred: false, sync_by: None, failure: None };
        log.before_commit(&db, path, true).unwrap();
        log.after_commit(true);
        log.sync(path);
        for defer in [true, false] {
            let error = log.before_commit(&db, path, defer).unwrap_err().to_string();
            assert!(error.contains("could not be synced"), "{error}");
        }
    }
}
