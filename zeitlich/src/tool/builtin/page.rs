//! Output that stays below the library's cap on a result, which would cut out its middle.

use std::borrow::Cow;
use std::fmt::Display;

use crate::tool::ToolOutput;
pub(super) use crate::tool::output::MAX_OUTPUT;
use crate::types::message::Content;
use crate::util::text::excerpt;

/// Whole lines, up to a size.
pub(super) struct Page {
    lines: Vec<String>,
    room: usize,
}

/// The line did not fit, and was not added.
pub(super) struct Full;

impl Page {
    pub(super) fn new(room: usize) -> Self {
        Self { lines: Vec::new(), room }
    }

    pub(super) fn push(&mut self, line: String) -> Result<(), Full> {
        self.room = self.room.checked_sub(line.len() + 1).ok_or(Full)?;
        self.lines.push(line);
        Ok(())
    }

    /// Adds a short remark of the tool's own, which always fits.
    pub(super) fn note(&mut self, note: impl Display) {
        self.lines.push(format!("[{note}]"));
    }

    pub(super) fn into_text(self) -> String {
        self.lines.join("\n")
    }
}

/// Adds those of the tool's own remarks that it has to make.
pub(super) fn with_remarks(
    mut output: ToolOutput,
    remarks: impl IntoIterator<Item = Option<String>>,
) -> ToolOutput {
    output.content.extend(remarks.into_iter().flatten().map(|it| Content::Text(format!("[{it}]"))));
    output
}

/// `line`, or `limit` bytes of it around the byte `focus`, with notes on what is left out.
pub(super) fn shorten(line: &str, focus: usize, limit: usize) -> Cow<'_, str> {
    if line.len() <= limit {
        return Cow::Borrowed(line);
    }
    let start = line.ceil_char_boundary(focus.saturating_sub(limit / 2).min(line.len() - limit));
    let end = line.floor_char_boundary(start + limit);
    let gap = |bytes| match bytes {
        0 => String::new(),
        _ => format!("[… {} …]", counted(bytes, "byte")),
    };
    Cow::Owned(format!("{}{}{}", gap(start), &line[start..end], gap(line.len() - end)))
}

/// A path for a list with one on each line. One that would break the line is a JSON string.
pub(super) fn listed(path: &str) -> Cow<'_, str> {
    if path.contains(char::is_control) {
        return Cow::Owned(serde_json::Value::from(path).to_string());
    }
    Cow::Borrowed(path)
}

/// A path or a pattern, for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", excerpt(&listed(text), 300))
}

/// A number with a noun whose plural ends in `s`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
