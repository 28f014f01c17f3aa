//! Reading and writing whole files, within one size limit and with errors that a model can act on.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::page::quoted;
use super::{look_alike, pdf};
use crate::sandbox::{FileKind, Files, Metadata};
use crate::tool::ToolError;
use crate::util::text::excerpt;

/// The largest file that a tool reads, searches or writes. Each holds the whole of it in memory.
pub(super) const MAX_FILE_BYTES: u64 = 20_000_000;

/// A regular file's bytes. Anything else is refused unread, since a pipe may never end.
pub(super) async fn read_known(
    files: &Files,
    path: &str,
    metadata: &Metadata,
    limit: u64,
) -> io::Result<Vec<u8>> {
    check(metadata, limit)?;
    files.read(path).await
}

/// [`read_known`] for many files, in order and in few requests.
pub(super) async fn read_all(
    files: &Files,
    wanted: Vec<(String, io::Result<Metadata>)>,
    limit: u64,
) -> Vec<(String, io::Result<Vec<u8>>)> {
    let checked = wanted
        .into_iter()
        .map(|(path, found)| (path, found.and_then(|found| check(&found, limit))));
    let checked = Vec::from_iter(checked);
    let fit = checked.iter().filter(|(_, verdict)| verdict.is_ok()).map(|(path, _)| path.clone());
    let mut read = files.read_many(&Vec::from_iter(fit)).await.into_iter();
    let mut next = || read.next().unwrap_or_else(|| Err(ErrorKind::UnexpectedEof.into()));
    checked.into_iter().map(|(path, verdict)| (path, verdict.and_then(|()| next()))).collect()
}

/// Refuses anything but a regular file of at most `limit` bytes.
fn check(metadata: &Metadata, limit: u64) -> io::Result<()> {
    match metadata.kind {
        FileKind::File => check_size(metadata.size, limit),
        FileKind::Directory => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is a pipe, a socket or a device; name a regular file")),
    }
}

fn check_size(size: u64, limit: u64) -> io::Result<()> {
    if size <= limit {
        return Ok(());
    }
    let message = format!("{size} bytes is over the limit of {limit}");
    Err(io::Error::new(ErrorKind::FileTooLarge, message))
}

/// What is at `path`, or at the one path that looks like it, and which of the two.
pub(super) async fn locate(files: &Files, path: &str) -> io::Result<(String, Metadata)> {
    let missing = match files.stat(path).await {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        found => return Ok((path.to_owned(), found?)),
    };
    match &look_alike::find(files, path).await[..] {
        [] => Err(missing),
        [only] => Ok((only.clone(), files.stat(only).await?)),
        several => Err(io::Error::other(format!(
            "it does not exist, but the JSON strings {} look like it; give one of them",
            look_alike::spelt_out(several)
        ))),
    }
}

pub(super) struct Loaded {
    pub(super) path: String,
    pub(super) metadata: Metadata,
    pub(super) bytes: Vec<u8>,
    /// What the model must be told if the path is not the one that it gave.
    pub(super) remark: Option<String>,
}

pub(super) async fn load(files: &Files, given: &str) -> Result<Loaded, ToolError> {
    let failure = |error| failure(files, "read", given, &error);
    let (path, metadata) = locate(files, given).await.map_err(failure)?;
    let bytes = read_known(files, &path, &metadata, MAX_FILE_BYTES).await.map_err(failure)?;
    let remark = (path != given).then(|| {
        let real = look_alike::spelt_out(std::slice::from_ref(&path));
        format!("the path only looks like the one you gave; in JSON it is {real}")
    });
    Ok(Loaded { path, metadata, bytes, remark })
}

pub(super) async fn save(files: &mut Files, path: &str, bytes: &[u8]) -> Result<(), ToolError> {
    let written = match check_size(bytes.len() as u64, MAX_FILE_BYTES) {
        Ok(()) => files.write(path, bytes).await,
        Err(error) => Err(error),
    };
    written.map_err(|error| failure(files, "write", path, &error))
}

/// Says why `path` could not be used, and what to do about it.
pub(super) fn failure(files: &Files, verb: &str, path: &str, error: &io::Error) -> ToolError {
    let reason = match error.kind() {
        ErrorKind::NotFound => {
            format!("it does not exist; relative paths start at `{}`", files.workspace())
        }
        ErrorKind::IsADirectory => "it is a directory; name a file".to_owned(),
        ErrorKind::NotADirectory => "one of its parents is a file; check the path".to_owned(),
        ErrorKind::FileTooLarge => format!("{error}; work on it in parts, with a shell command"),
        ErrorKind::PermissionDenied if is_elsewhere(files, path) => format!(
            "{error}; the file tools work only in the workspace, so if a command can reach this \
             file, use one, or have it copy the file there"
        ),
        _ => excerpt(&error.to_string(), 1000).into_owned(),
    };
    ToolError::new(format_args!("cannot {verb} {}: {reason}", quoted(path)))
}

fn is_elsewhere(files: &Files, path: &str) -> bool {
    path.starts_with('/') && !Path::new(path).starts_with(files.workspace())
}

/// Why a file's bytes are not taken as text.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotText {
    #[error("it is a binary file, and this tool takes only text")]
    Binary,
    #[error("it is UTF-16 text; convert it to UTF-8 first")]
    Utf16,
    #[error("it is a PDF, which can only be read as a whole")]
    Pdf,
}

/// A file is binary if there is a NUL among its first 8,000 bytes, which is how Git tells.
pub(super) fn check_text(bytes: &[u8]) -> Result<(), NotText> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(NotText::Utf16),
        _ if pdf::is_pdf(bytes) => Err(NotText::Pdf),
        _ if bytes.iter().take(8000).any(|&byte| byte == 0) => Err(NotText::Binary),
        _ => Ok(()),
    }
}

/// Whether a CR alone ends the file's lines. Beside any LF it does not, as for `grep -n`.
pub(super) fn ends_lines_in_cr(bytes: &[u8]) -> bool {
    !bytes.contains(&b'\n') && bytes.contains(&b'\r')
}

/// A file's text as the model sees it: no byte-order mark, U+FFFD for what is not UTF-8, and LF
/// where CR ends the lines.
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    if ends_lines_in_cr(bytes) { text.replace('\r', "\n").into() } else { text }
}
