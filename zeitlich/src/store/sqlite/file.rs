//! Opening the database file, and bringing it to this format.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rusqlite::backup::Backup;
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::copy::{self, Evidence};
use super::errors::{damaged, error, explain, explain_io};
use super::names::{IN_MEMORY, beside};
use crate::store::Result;
use crate::types::{StoreError, StoreErrorKind};
use crate::util::disk::create_directories;

/// "zeit", in the file's header.
const APPLICATION_ID: i64 = 0x7a65_6974;
/// The version of the schema and of the JSON in it.
const FORMAT: i64 = 2;
/// The first leads from format 1 to format 2, and so on.
const MIGRATIONS: [&str; FORMAT as usize - 1] = [include_str!("format-2.sql")];
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(10);

pub(super) fn open(path: &Path, survive_power_cuts: bool) -> Result<Connection> {
    let failed = |error| explain(path, error);
    let mut db = if path == Path::new(IN_MEMORY) {
        Connection::open_in_memory().map_err(failed)?
    } else if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 1) {
        // SQLite would take it for empty, and overwrite it.
        return Err(damaged(path, "it holds one byte"));
    } else {
        // An absolute path is never taken for a URI.
        let file = create(path).and_then(|()| std::path::absolute(path));
        Connection::open(file.map_err(|error| explain_io(path, error))?).map_err(failed)?
    };
    db.busy_timeout(LOCK_WAIT).map_err(failed)?;
    db.set_prepared_statement_cache_capacity(64);

    // Nothing is written before the file is known to be ours.
    let format = identify(&db, path)?;
    if format.is_none() {
        db.pragma_update(None, "auto_vacuum", "INCREMENTAL").map_err(failed)?;
    }
    // A backup has no log. Once it has one, nothing might tell it from the file that it replaces.
    let is_backup = format.is_some() && journal_mode(&db).map_err(failed)? != "wal";
    if is_backup {
        bring_up_to_date(&mut db, path)?;
        copy::note_location(&mut db, path, Evidence::IsBackup).map_err(failed)?;
    }
    use_write_ahead_log(&db).map_err(failed)?;
    // A sync costs more while the log still grows, so it is reused after 1 MB rather than 4 MB.
    db.pragma_update(None, "wal_autocheckpoint", 256).map_err(failed)?;
    // Zeroes what is deleted from a page that stays in use.
    db.pragma_update(None, "secure_delete", "FAST").map_err(failed)?;
    let sync = if survive_power_cuts { "FULL" } else { "NORMAL" };
    db.pragma_update(None, "synchronous", sync).map_err(failed)?;
    // On macOS a plain fsync does not reach the platter. Elsewhere this has no effect.
    db.pragma_update(None, "fullfsync", survive_power_cuts).map_err(failed)?;
    if format != Some(FORMAT) {
        bring_up_to_date(&mut db, path)?;
    }
    if path != Path::new(IN_MEMORY) {
        // Its read also has SQLite open the log.
        copy::note_location(&mut db, path, Evidence::None).map_err(failed)?;
        if journal_mode(&db).map_err(failed)? != "wal" {
            let (problem, fix) = ("cannot have a write-ahead log", "move it to a local disk");
            return Err(error(StoreErrorKind::Configuration, path, problem, fix));
        }
    }
    Ok(db)
}

/// Opens a file without changing it. One of an older format is read from a migrated, temporary
/// copy, since the programs that are using it could not go on with this format.
pub(super) fn open_to_read(path: &Path) -> Result<Connection> {
    let failed = |error| explain(path, error);
    // Only a connection that may write takes away a log that it has made. It would also fold one that
    // is there already into the file.
    let flags = match beside(path, "-wal").exists() {
        true => OpenFlags::SQLITE_OPEN_READ_ONLY,
        false => OpenFlags::SQLITE_OPEN_READ_WRITE,
    };
    let mut db = Connection::open_with_flags(path, flags).map_err(failed)?;
    db.busy_timeout(LOCK_WAIT).map_err(failed)?;
    if identify(&db, path)? != Some(FORMAT) {
        let mut copy = Connection::open("").map_err(failed)?;
        Backup::new(&db, &mut copy)
            .and_then(|backup| backup.run_to_completion(i32::MAX, Duration::from_millis(5), None))
            .map_err(failed)?;
        bring_up_to_date(&mut copy, path)?;
        db = copy;
    }
    db.set_prepared_statement_cache_capacity(64);
    db.pragma_update(None, "query_only", true).map_err(failed)?;
    Ok(db)
}

fn journal_mode(db: &Connection) -> rusqlite::Result<String> {
    db.pragma_query_value(None, "journal_mode", |row| row.get(0))
}

fn bring_up_to_date(db: &mut Connection, path: &Path) -> Result<()> {
    let failed = |error| explain(path, error);
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    // Another process may have been quicker.
    upgrade(&tx, identify(&tx, path)?).and_then(|()| tx.commit()).map_err(failed)
}

/// Brings an empty database, or one of an older format, to this one.
fn upgrade(db: &Connection, format: Option<i64>) -> rusqlite::Result<()> {
    match format {
        None => {
            db.execute_batch(include_str!("schema.sql"))?;
            db.pragma_update(None, "application_id", APPLICATION_ID)?;
        }
        Some(format) => {
            for (_, migration) in (1..).zip(MIGRATIONS).filter(|(from, _)| *from >= format) {
                db.execute_batch(migration)?;
            }
        }
    }
    db.pragma_update(None, "user_version", FORMAT)
}

/// Creates the file for its owner alone, since it holds whole conversations.
pub(super) fn create(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if let Some(parent) = path.parent() {
        create_directories(parent, &mut fs::DirBuilder::new())?;
    }
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The file's format, or none if it is empty. One that is neither empty nor ours to read is an error.
fn identify(db: &Connection, path: &Path) -> Result<Option<i64>> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let header = db.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row));
    match header.map_err(|error| explain(path, error))? {
        (0, 0, 0) => Ok(None),
        (APPLICATION_ID, format @ 1..=FORMAT, _) => Ok(Some(format)),
        (APPLICATION_ID, format, _) if format > FORMAT => Err(too_new(path, format)),
        _ => Err(error(
            StoreErrorKind::Corrupt,
            path,
            "belongs to another program",
            "use another file",
        )),
    }
}

/// A later version may migrate the file while this one has it open.
pub(super) fn check_format(db: &Connection, path: &Path) -> Result<()> {
    let read = |mut it: CachedStatement<'_>| it.query_row([], |row| row.get(0));
    match db.prepare_cached("PRAGMA user_version").and_then(read) {
        Ok(format) if format > FORMAT => Err(too_new(path, format)),
        other => other.map(drop).map_err(|error| explain(path, error)),
    }
}

fn too_new(path: &Path, format: i64) -> StoreError {
    error(
        StoreErrorKind::TooNew,
        path,
        format_args!("has format {format}, and this version of zeitlich reads up to {FORMAT}"),
        "upgrade zeitlich, or use another file",
    )
}

/// Changing the journal mode does not wait for a lock as other statements do.
fn use_write_ahead_log(db: &Connection) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && start.elapsed() < LOCK_WAIT =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}
