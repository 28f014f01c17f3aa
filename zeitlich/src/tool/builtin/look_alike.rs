//! Names that look the same and are not, such as a screenshot's with a narrow space in it.

use std::fmt::Write as _;

use unicode_security::skeleton;

use super::root::{Root, path_of};
use crate::sandbox::Files;
use crate::util::text::excerpt;

/// The paths that look like `path`, which does not exist. Their last names need not exist either.
pub(super) async fn find(files: &Files, path: &str) -> Vec<String> {
    let root = Root::new(files.workspace(), path);
    let mut found = one_name_apart(files, root.path()).await;
    // Each round mends a later name.
    while let [only] = &found[..] {
        match one_name_apart(files, only).await {
            next if next.is_empty() => break,
            next => found = next,
        }
    }
    found
}

/// `path` with each look-alike in the place of its first name that does not exist.
async fn one_name_apart(files: &Files, path: &str) -> Vec<String> {
    let slashes = path.match_indices('/').map(|(slash, _)| slash + 1);
    let starts = Vec::from_iter(std::iter::once(0).chain(slashes));
    for &start in starts.iter().rev() {
        let (prefix, rest) = path.split_at(start);
        let Ok(entries) = files.list(path_of(prefix)).await else { continue };
        let (name, below) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if entries.iter().any(|entry| entry.name == name) {
            break;
        }
        let alike = entries.iter().filter(|entry| is_mistaken_for(&entry.name, name));
        return alike.map(|entry| format!("{prefix}{}{below}", entry.name)).collect();
    }
    Vec::new()
}

/// A model can type any ASCII name, so it means no other than the one it typed. Nor does it
/// mistake `l` for `1`, though they have one skeleton.
fn is_mistaken_for(real: &str, typed: &str) -> bool {
    let beyond_ascii = |name: &str| name.replace(|it: char| it.is_ascii(), "");
    !real.is_ascii()
        && beyond_ascii(real) != beyond_ascii(typed)
        && skeleton(real).eq(skeleton(typed))
}

/// Paths as JSON strings in ASCII, which show how they differ.
pub(super) fn spelt_out(paths: &[String]) -> String {
    let json =
        Vec::from_iter(paths.iter().map(|path| serde_json::Value::from(&**path).to_string()));
    let mut ascii = String::new();
    for unit in json.join(" and ").encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => ascii.push(byte.into()),
            _ => {
                let _ = write!(ascii, "\\u{unit:04x}");
            }
        }
    }
    excerpt(&ascii, 2000).into_owned()
}
