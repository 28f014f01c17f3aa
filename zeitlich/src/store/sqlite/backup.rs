//! Copying the database while runs work.
//!
//! No step begins without a commit. So while writers are held back, files stay as the database tells
//! of them, apart from what the steps under way do. That is the state that a crash would leave.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::Connection;

use super::columns::Cached;
use super::errors::{explain, explain_io};
use super::file::{self, LOCK_WAIT};
use super::names::{self, FILES, beside};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::disk::sync_directory;

/// A backup that is being made. It has its name only once it is whole, and is removed if dropped.
pub(crate) struct Backup {
    original: PathBuf,
    target: PathBuf,
    /// A directory beside the target.
    unfinished: PathBuf,
}

impl Backup {
    pub(crate) fn begin(original: &Path, target: &Path) -> Result<Self> {
        let target = names::resolve(target)?;
        let taken = ["", "-wal", FILES].map(|suffix| beside(&target, suffix));
        if let Some(taken) = taken.iter().find(|it| it.symlink_metadata().is_ok()) {
            return Err(StoreError::new(
                StoreErrorKind::Configuration,
                format_args!("`{}` exists already; give the backup a new name", taken.display()),
            ));
        }
        let unfinished = beside(&target, &format!("-unfinished-{}", crate::util::random::random()));
        let backup = Self { original: original.to_owned(), target, unfinished };
        file::create(&backup.database()).map_err(|why| backup.failed(why))?;
        Ok(backup)
    }

    fn database(&self) -> PathBuf {
        self.unfinished.join("database")
    }

    /// Where to put what is to become `TARGET-files`.
    pub(crate) fn files(&self) -> PathBuf {
        self.unfinished.join("files")
    }

    pub(crate) fn failed(&self, cause: io::Error) -> StoreError {
        explain_io(&self.target, cause)
    }

    /// Copies the database as it is while `meanwhile` runs. Writers wait only for that.
    pub(crate) fn copy_database(&self, meanwhile: impl FnOnce() -> io::Result<()>) -> Result<()> {
        let of_original = |error| explain(&self.original, error);
        let of_copy = |error| explain(&self.target, error);
        let copy = Connection::open(self.database()).map_err(of_copy)?;
        // It stays without a write-ahead log, which marks it as a backup.
        let settings = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF";
        copy.execute_batch(settings).map_err(of_copy)?;
        let name = self.original.as_os_str().as_encoded_bytes();
        copy.change("ATTACH CAST(?1 AS TEXT) AS original", [name]).map_err(of_original)?;

        let writer = Connection::open(&self.original).map_err(of_original)?;
        writer.busy_timeout(LOCK_WAIT).map_err(of_original)?;
        writer.execute_batch("BEGIN IMMEDIATE").map_err(of_original)?;
        // The first read fixes what the transaction sees.
        let schema = copy.execute_batch("BEGIN").and_then(|()| schema(&copy));
        let schema = schema.map_err(of_original)?;
        meanwhile().map_err(|why| self.failed(why))?;
        drop(writer);

        fill(&copy, &schema).map_err(of_copy)
    }

    /// The database comes last, so one that has its name has its files.
    pub(crate) fn finish(self) -> Result<()> {
        let directory = self.target.parent().unwrap_or(&self.target);
        let put = |from: PathBuf, suffix| {
            fs::rename(from, beside(&self.target, suffix)).and_then(|()| sync_directory(directory))
        };
        let files = if self.files().exists() { put(self.files(), FILES) } else { Ok(()) };
        files.and_then(|()| put(self.database(), "")).map_err(|why| self.failed(why))
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        // Its name says what it is, should it stay.
        let _ = fs::remove_dir_all(&self.unfinished);
    }
}

/// A statement that makes a part of the database, with the name of its table if it makes one.
type Part = (String, Option<String>);

fn schema(copy: &Connection) -> rusqlite::Result<Vec<Part>> {
    let sql = r"SELECT sql, iif(type = 'table', name, NULL) FROM original.sqlite_schema
                WHERE name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY type != 'table', rowid";
    copy.all(sql, [], |row| row.try_into())
}

/// `VACUUM INTO` would do this, but not in a transaction that has already begun.
fn fill(copy: &Connection, schema: &[Part]) -> rusqlite::Result<()> {
    for (sql, table) in schema {
        copy.execute_batch(sql)?;
        if let Some(table) = table.as_ref().map(|name| name.replace('"', r#""""#)) {
            let rows = format!(r#"INSERT INTO main."{table}" SELECT * FROM original."{table}""#);
            copy.execute_batch(&rows)?;
        }
    }
    for field in ["application_id", "user_version"] {
        let value: i64 = copy.pragma_query_value(Some("original"), field, |row| row.get(0))?;
        copy.pragma_update(Some("main"), field, value)?;
    }
    copy.execute_batch(
        "DELETE FROM main.sqlite_sequence;
         INSERT INTO main.sqlite_sequence SELECT * FROM original.sqlite_sequence;
         COMMIT",
    )
}
