//! Wording what can go wrong with the database file.

use std::error::Error as _;
use std::fmt::Display;
use std::io;
use std::path::Path;

use rusqlite::ErrorCode;

use crate::types::{StoreError, StoreErrorKind};

pub(super) fn explain(path: &Path, cause: rusqlite::Error) -> StoreError {
    describe(path, &cause).caused_by(cause)
}

fn describe(path: &Path, cause: &rusqlite::Error) -> StoreError {
    use StoreErrorKind::Unavailable;
    if let rusqlite::Error::FromSqlConversionFailure(_, _, why) = cause
        && let Some(refusal) = why.downcast_ref::<StoreError>()
    {
        return refusal.clone();
    }
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => full(path),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => error(
            Unavailable,
            path,
            "is locked by another process",
            "end that process, or try again",
        ),
        Some(ErrorCode::SystemIoFailure) => error(
            Unavailable,
            path,
            format_args!("cannot be read or written ({cause})"),
            "check that its disk works and has free space",
        ),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => {
            unopenable(path, cause)
        }
        Some(ErrorCode::ConstraintViolation) if cause.to_string() == super::seal::REFUSAL => {
            error(StoreErrorKind::Closed, path, "has moved to PostgreSQL", crate::store::AFTER_MOVE)
        }
        Some(ErrorCode::TooBig) => {
            error(StoreErrorKind::TooLarge, path, "holds no value over 1 GB", "store less")
        }
        _ => damaged(path, cause),
    }
}

pub(super) fn explain_io(path: &Path, cause: io::Error) -> StoreError {
    let error = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => full(path),
        _ => unopenable(path, &cause),
    };
    error.caused_by(cause)
}

pub(super) fn damaged(path: &Path, cause: impl Display) -> StoreError {
    error(
        StoreErrorKind::Corrupt,
        path,
        format_args!("is damaged, or is not a database ({cause})"),
        "restore it from a backup, or use another file",
    )
}

pub(super) fn unsynced(path: &Path, cause: &io::Error) -> StoreError {
    error(
        StoreErrorKind::Closed,
        path,
        format_args!("could not be synced ({cause})"),
        "check that its disk works and has free space, then restart the program",
    )
}

fn full(path: &Path) -> StoreError {
    error(StoreErrorKind::Full, path, "is on a full disk", "free some space")
}

fn unopenable(path: &Path, cause: impl Display) -> StoreError {
    error(
        StoreErrorKind::Configuration,
        path,
        format_args!("cannot be opened for writing ({cause})"),
        "name a file in a directory that you can write to",
    )
}

pub(super) fn error(
    kind: StoreErrorKind,
    path: &Path,
    problem: impl Display,
    fix: &str,
) -> StoreError {
    StoreError::new(kind, format_args!("the database `{}` {problem}; {fix}", path.display()))
}

pub(super) fn is_locked(error: &StoreError) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<rusqlite::Error>());
    cause.and_then(rusqlite::Error::sqlite_error_code) == Some(ErrorCode::DatabaseBusy)
}
