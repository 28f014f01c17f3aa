//! Literal replacement in a file's bytes, with LF standing for the file's own line end.

use std::iter::successors;

use bstr::{ByteSlice, Finder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::{MAX_FILE_BYTES, ends_lines_in_cr};
use crate::tool::ToolError;

const MAX_COUNTED: usize = 1000;

/// One replacement in a file.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `old_string` and `new_string`")]
pub struct Edit {
    /// The exact text to replace. It must occur once, unless `replace_all` is set.
    old_string: String,
    /// The text to put in its place.
    new_string: String,
    /// Replaces every occurrence.
    replace_all: Option<bool>,
}

/// Why an edit cannot be made.
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error(
        "`old_string` is empty; to insert, give the text next to that place in both strings, \
         or write the whole file"
    )]
    Empty,
    #[error("`old_string` and `new_string` are the same, line ends aside; give the changed text")]
    Unchanged,
    #[error(
        "`old_string` is not in the file; read the file again and copy the text exactly, \
         with its indentation and without line numbers"
    )]
    Missing,
    #[error(
        "`old_string` is not in the file; its \u{fffd} may stand for bytes that are not UTF-8, \
         which nothing matches, so edit the text on either side of them"
    )]
    MissingReplacementCharacter,
    #[error(
        "`old_string` is not in the file, which has a CR alone where `old_string` ends a line; \
         write that as `\\r`, or edit one line at a time"
    )]
    MissingCarriageReturn,
    #[error(
        "the file is not UTF-8, so the `{0}` in `new_string` would be saved in another encoding \
         than the rest; use only ASCII, or first convert the file with `iconv`"
    )]
    Encoding(char),
    #[error(
        "`old_string` occurs {0} times; add text around the one to change, or set `replace_all`"
    )]
    Ambiguous(String),
    #[error("the file would grow past the limit of {MAX_FILE_BYTES} bytes; replace less")]
    TooLarge,
}

impl Edit {
    /// Replaces the one occurrence of `old_string`.
    pub fn new(old_string: impl Into<String>, new_string: impl Into<String>) -> Self {
        Self { old_string: old_string.into(), new_string: new_string.into(), replace_all: None }
    }

    /// Sets whether every occurrence is replaced, from the first to the last.
    #[must_use]
    pub fn replace_all(self, replace_all: bool) -> Self {
        Self { replace_all: Some(replace_all), ..self }
    }

    /// A file's bytes after this edit, and the number of replacements, as for a preview.
    ///
    /// # Errors
    ///
    /// With what the tool would tell the model, if the edit does not fit the file.
    pub fn apply(&self, bytes: &[u8]) -> Result<(Vec<u8>, usize), ToolError> {
        Ok(self.replace_in(bytes)?)
    }

    fn replace_in(&self, bytes: &[u8]) -> Result<(Vec<u8>, usize), EditError> {
        let mut strings = [&self.old_string, &self.new_string].map(|it| it.replace("\r\n", "\n"));
        if ends_lines_in_cr(bytes) {
            strings = strings.map(|it| it.replace('\n', "\r"));
        }
        let [old, new] = strings.each_ref().map(String::as_bytes);
        if old.is_empty() {
            return Err(EditError::Empty);
        }
        if old == new {
            return Err(EditError::Unchanged);
        }
        let file = WithLf::new(bytes);
        self.check_matches(&file.text, old)?;

        // What the strings share at either end stays as it is, and so keeps its own line ends.
        let head = shared(old.iter(), new.iter());
        let tail = shared(old[head..].iter().rev(), new[head..].iter().rev());
        let with_lf = &new[head..new.len() - tail];
        if !with_lf.is_ascii() && !bytes.is_utf8() {
            let text = &strings[1][strings[1].floor_char_boundary(head)..];
            return Err(EditError::Encoding(text.chars().find(|it| !it.is_ascii()).unwrap_or('?')));
        }
        let with_crlf = with_lf.replace("\n", "\r\n");

        let mut ends_in_crlf = file.ends_in_crlf();
        let mut edited = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        let mut count = 0;
        for start in file.text.find_iter(old) {
            edited.extend(&bytes[copied..file.original(start + head)]);
            edited.extend(if ends_in_crlf(start + head) { &with_crlf } else { with_lf });
            copied = file.original(start + old.len() - tail);
            count += 1;
            if edited.len() as u64 > MAX_FILE_BYTES {
                return Err(EditError::TooLarge);
            }
        }
        edited.extend(&bytes[copied..]);
        Ok((edited, count))
    }

    fn check_matches(&self, text: &[u8], old: &[u8]) -> Result<(), EditError> {
        let finder = Finder::new(old);
        let next = |last: &usize| finder.find(&text[last + 1..]).map(|at| last + 1 + at);
        // Matches may overlap, so counting all could read the file once for each of its bytes.
        let most = (MAX_FILE_BYTES as usize / old.len()).clamp(1, MAX_COUNTED);
        let enough = if self.replace_all == Some(true) { 1 } else { most + 1 };
        match successors(finder.find(text), next).take(enough).count() {
            0 if self.old_string.contains('\u{fffd}') => {
                Err(EditError::MissingReplacementCharacter)
            }
            0 if finder.find(text.replace("\r", "\n")).is_some() => {
                Err(EditError::MissingCarriageReturn)
            }
            0 => Err(EditError::Missing),
            1 => Ok(()),
            count if count <= most => Err(EditError::Ambiguous(count.to_string())),
            _ => Err(EditError::Ambiguous(format!("more than {most}"))),
        }
    }
}

pub(super) fn shared<'a>(
    one: impl Iterator<Item = &'a u8>,
    other: impl Iterator<Item = &'a u8>,
) -> usize {
    one.zip(other).take_while(|(one, other)| one == other).count()
}

/// A file with each CRLF turned into LF, and the way back.
struct WithLf {
    text: Vec<u8>,
    /// The positions in `text` of the LFs that lost a CR.
    crlfs: Vec<usize>,
}

impl WithLf {
    fn new(bytes: &[u8]) -> Self {
        let crlfs = bytes.find_iter("\r\n").enumerate().map(|(earlier, at)| at - earlier);
        Self { text: bytes.replace("\r\n", "\n"), crlfs: crlfs.collect() }
    }

    /// The position in the file of one in `text`. It never lies between a CR and its LF.
    fn original(&self, position: usize) -> usize {
        position + self.crlfs.partition_point(|&crlf| crlf < position)
    }

    /// Tells, for rising positions, whether their line ends in CRLF.
    ///
    /// A last line without an end goes by the line before it.
    fn ends_in_crlf(&self) -> impl FnMut(usize) -> bool {
        let last = self.text.rfind_byte(b'\n');
        let mut ends = self.text.find_iter("\n").peekable();
        move |position| {
            while ends.next_if(|&end| end < position).is_some() {}
            let end = ends.peek().copied().or(last);
            end.is_some_and(|end| self.crlfs.binary_search(&end).is_ok())
        }
    }
}
