//! From what a failed program prints to the error that a local disk would give.

use std::io::{self, ErrorKind};

use crate::util::text::excerpt;

/// How the system words each cause.
const CAUSES: [(&str, ErrorKind); 14] = [
    ("No such file or directory", ErrorKind::NotFound),
    ("Is a directory", ErrorKind::IsADirectory),
    ("Not a directory", ErrorKind::NotADirectory),
    ("with non-directory", ErrorKind::IsADirectory),
    ("Permission denied", ErrorKind::PermissionDenied),
    ("Operation not permitted", ErrorKind::PermissionDenied),
    ("Read-only file system", ErrorKind::ReadOnlyFilesystem),
    ("File exists", ErrorKind::AlreadyExists),
    ("Directory not empty", ErrorKind::DirectoryNotEmpty),
    ("No space left on device", ErrorKind::StorageFull),
    ("Disk quota exceeded", ErrorKind::QuotaExceeded),
    ("File name too long", ErrorKind::InvalidFilename),
    ("File too large", ErrorKind::FileTooLarge),
    ("Invalid argument", ErrorKind::InvalidInput),
];

/// The error that a program's last line stands for.
pub(super) fn io_error(text: &str) -> io::Error {
    let text = text.trim_end();
    match CAUSES.iter().find(|(words, _)| text.ends_with(words)) {
        Some((_, ErrorKind::InvalidInput)) => {
            io::Error::new(ErrorKind::InvalidInput, excerpt(text, 500))
        }
        Some((words, kind)) => io::Error::new(*kind, *words),
        None => io::Error::other(excerpt(text, 500)),
    }
}
