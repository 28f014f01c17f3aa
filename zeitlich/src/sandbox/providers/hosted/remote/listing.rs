//! Reads what the bulk operations of `files.sh` print. None means that it is incomplete.

use std::io;
use std::time::{Duration, UNIX_EPOCH};

use super::io_errors::io_error;
use crate::sandbox::{DirEntry, FileKind, Metadata};

/// Gives each of `count` paths its failure, or the next of the values that follow the verdicts.
pub(super) fn pair_up<T>(
    reply: &[u8],
    count: usize,
    parse: impl FnOnce(&[u8]) -> Option<Vec<T>>,
) -> Option<Vec<io::Result<T>>> {
    let fields = Vec::from_iter(reply.splitn(count + 1, |byte| *byte == 0));
    let (rest, verdicts) = fields.split_last().filter(|(_, verdicts)| verdicts.len() == count)?;
    let mut values = parse(rest)?.into_iter();
    let results = verdicts.iter().map(|verdict| match verdict {
        [] => values.next().map(Ok),
        text => Some(Err(io_error(&String::from_utf8_lossy(text)))),
    });
    results.collect::<Option<_>>().filter(|_| values.next().is_none())
}

/// Files, each followed by `mark`, which is random.
pub(super) fn contents(mark: &str, mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mark = mark.as_bytes();
    let mut files = Vec::new();
    while !bytes.is_empty() {
        let end = bytes.windows(mark.len()).position(|it| it[0] == mark[0] && it == mark)?;
        files.push(bytes[..end].to_vec());
        bytes = &bytes[end + mark.len()..];
    }
    Some(files)
}

pub(super) fn metadata(bytes: &[u8]) -> Option<Vec<Metadata>> {
    let text = String::from_utf8_lossy(bytes);
    text.split_terminator('\0').map(|record| read_metadata(&mut record.split(' '))).collect()
}

pub(super) fn directories(bytes: &[u8]) -> Option<Vec<Vec<DirEntry>>> {
    let mut directories: Vec<Vec<DirEntry>> = Vec::new();
    for record in String::from_utf8_lossy(bytes).split_terminator('\0') {
        let mut words = record.splitn(5, ' ');
        let metadata = read_metadata(&mut words)?;
        match (words.next()?, words.next()?) {
            ("0", _) => directories.push(Vec::new()),
            (_, name) => directories.last_mut()?.push(DirEntry::new(name, metadata)),
        }
    }
    for entries in &mut directories {
        entries.sort_by(|one, other| one.name.cmp(&other.name));
    }
    Some(directories)
}

/// The mode as `ls` shows it, the size, and the seconds since 1970.
fn read_metadata<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Metadata> {
    let kind = match words.next()?.chars().next()? {
        '-' => FileKind::File,
        'd' => FileKind::Directory,
        'l' => FileKind::Symlink,
        _ => FileKind::Other,
    };
    let size = words.next()?.parse().ok()?;
    let since = Duration::try_from_secs_f64(words.next()?.parse().ok()?).ok();
    Some(Metadata::new(kind, size, since.and_then(|since| UNIX_EPOCH.checked_add(since))))
}
