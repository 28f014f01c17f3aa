//! Syncing the write-ahead log after a commit has been answered.

use std::fs::File;
use std::path::Path;

use rusqlite::Connection;

use super::errors;
use crate::store::Result;
use crate::types::StoreError;

pub(super) struct Log {
    /// None where commits are not synced at all. SQLite keeps no lock on this file, so a second
    /// handle cannot drop one.
    file: Option<File>,
    /// Whether SQLite is leaving the sync to us.
    is_deferred: bool,
    /// After a failed sync the log may have a hole, behind which no commit is safe.
    failure: Option<StoreError>,
}

impl Log {
    pub(super) fn open(db: &Connection, path: &Path, survive_power_cuts: bool) -> Result<Self> {
        let database = db.path().filter(|name| survive_power_cuts && !name.is_empty());
        let open = |name| File::options().write(true).open(format!("{name}-wal"));
        let file = database.map(open).transpose().map_err(|why| errors::explain_io(path, why))?;
        Ok(Self { file, is_deferred: false, failure: None })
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

    pub(super) fn after_commit(&mut self, path: &Path) {
        if let Some(log) = self.file.as_ref().filter(|_| self.is_deferred) {
            self.failure = log.sync_data().err().map(|cause| errors::unsynced(path, &cause));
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
                log.after_commit(&path);
            }
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_written_after_a_failed_sync() {
        let (db, path) = (Connection::open_in_memory().unwrap(), Path::new("db"));
        let cannot_sync = File::open("/dev/null").unwrap();
        let mut log = Log { file: Some(cannot_sync), is_deferred: false, failure: None };
        log.before_commit(&db, path, true).unwrap();
        log.after_commit(path);
        for defer in [true, false] {
            let error = log.before_commit(&db, path, defer).unwrap_err().to_string();
            assert!(error.contains("could not be synced"), "{error}");
        }
    }
}
