//! A file's change in the form of `git diff`.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

use super::super::entry::{EntryKind, TreeEntry};
use super::version::{LARGEST_FILE, Version};
use crate::util::diff;
use crate::util::text::hex;

const CONTEXT_LINES: usize = 3;
const LINK_MODE: u32 = 0o120_000;
/// Git's digits for base 85.
const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file or a link, as git sees it.
struct Side {
    mode: u32,
    /// None if it was too large to keep.
    bytes: Option<Vec<u8>>,
}

impl Side {
    fn of(Version { entry, objects }: &Version) -> io::Result<Option<Self>> {
        Ok(match entry {
            Some(TreeEntry { kind: EntryKind::Link(target), .. }) => {
                let bytes = target.as_os_str().as_encoded_bytes().to_vec();
                Some(Self { mode: LINK_MODE, bytes: Some(bytes) })
            }
            Some(TreeEntry { kind: EntryKind::File(_, content), mode, .. }) => Some(Self {
                mode: if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 },
                bytes: content.as_ref().map(|content| objects.read(content)).transpose()?,
            }),
            _ => None,
        })
    }
}

pub(super) fn of(path: &Path, before: &Version, after: &Version) -> io::Result<Vec<u8>> {
    let mut patch = Vec::new();
    match (Side::of(before)?, Side::of(after)?) {
        (Some(old), Some(new)) if (old.mode == LINK_MODE) != (new.mode == LINK_MODE) => {
            write_file(&mut patch, path, Some(old), None)?;
            write_file(&mut patch, path, None, Some(new))?;
        }
        (old, new) => write_file(&mut patch, path, old, new)?,
    }
    Ok(patch)
}

fn write_file(
    patch: &mut Vec<u8>,
    path: &Path,
    old: Option<Side>,
    new: Option<Side>,
) -> io::Result<()> {
    let modes = match (&old, &new) {
        (None, Some(new)) => format!("new file mode {:o}\n", new.mode),
        (Some(old), None) => format!("deleted file mode {:o}\n", old.mode),
        (Some(old), Some(new)) if old.mode != new.mode => {
            format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode)
        }
        _ => String::new(),
    };
    let (a, b) = (name("a", path), name("b", path));
    let label = |side: &Option<Side>, name| if side.is_some() { name } else { "/dev/null" };
    let from = label(&old, a.as_str());
    let to = label(&new, b.as_str());
    let exists = [old.is_some(), new.is_some()];
    let [Some(old), Some(new)] =
        [old, new].map(|side| side.map_or(Some(Vec::new()), |it| it.bytes))
    else {
        // Git skips this line. A header without content would make it reject the other files too.
        let limit = LARGEST_FILE >> 20;
        return writeln!(patch, "# {b} has changed, and has no patch: it is over {limit} MiB");
    };
    let is_same = old == new;
    // Git has no form for a change of the other permissions.
    if is_same && modes.is_empty() {
        return Ok(());
    }
    write!(patch, "diff --git {a} {b}\n{modes}")?;
    if is_same {
        return Ok(());
    }
    if old.contains(&0) || new.contains(&0) {
        let id = |bytes: &[u8], exists: bool| if exists { blob_id(bytes) } else { "0".repeat(40) };
        let (from, to) = (id(&old, exists[0]), id(&new, exists[1]));
        writeln!(patch, "index {from}..{to}\nGIT binary patch")?;
        // The second is for `git apply --reverse`.
        return write_literal(patch, &new).and_then(|()| write_literal(patch, &old));
    }
    // The tab shows where a name with spaces ends.
    let end = |name: &str| if name.contains(' ') { "\t" } else { "" };
    writeln!(patch, "--- {from}{}\n+++ {to}{}", end(from), end(to))?;
    patch.write_all(&diff::hunks(&old, &new, CONTEXT_LINES))
}

fn blob_id(bytes: &[u8]) -> String {
    let hash = Sha1::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes);
    hex(&hash.finalize())
}

/// A whole binary file, compressed. Each line begins with a letter for how many bytes it holds.
fn write_literal(patch: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    let mut compressed = ZlibEncoder::new(Vec::new(), Compression::fast());
    compressed.write_all(bytes)?;
    writeln!(patch, "literal {}", bytes.len())?;
    for line in compressed.finish()?.chunks(52) {
        patch.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            patch.extend((0..5).rev().map(|at| DIGITS[(number / 85_u32.pow(at) % 85) as usize]));
        }
        patch.push(b'\n');
    }
    writeln!(patch)
}

/// A path with a prefix, in quotes and with octal escapes if it is not plain text.
fn name(prefix: &str, path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.as_encoded_bytes()).collect();
    let bytes = [prefix.as_bytes(), &parts.join(&b'/')].join(&b'/');
    let is_plain = |it: char| !it.is_control() && it != '"' && it != '\\';
    if let Some(text) = str::from_utf8(&bytes).ok().filter(|text| text.chars().all(is_plain)) {
        return text.to_owned();
    }
    let escape = |byte: u8| match char::from(byte) {
        it if it.is_ascii() && is_plain(it) => it.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(bytes.into_iter().map(escape)))
}
