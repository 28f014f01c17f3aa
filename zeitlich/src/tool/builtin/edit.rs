use std::fmt::Display;
use std::time::Duration;

use similar::TextDiff;

use super::page::{Page, counted, quoted, shorten};
use super::{Edit, file, offload};
use crate::sandbox::Files;
use crate::tool;
use crate::tool::{ToolError, ToolOutput};

/// Each edit takes a pass over the file.
const MAX_EDITS: usize = 200;
const MAX_DIFFED_BYTES: usize = 1_000_000;
/// After this the diff is still right, but may be longer than it has to be.
const MAX_DIFF_TIME: Duration = Duration::from_secs(1);
const MAX_DIFF_BYTES: usize = 4000;
const MAX_DIFF_LINE_BYTES: usize = 300;

/// Replaces text in a file, and shows the change as a diff.
///
/// The match is literal, whitespace included, but LF and CRLF are the same and the file keeps its
/// own. After an error the file is as it was.
#[tool]
pub async fn FileEdit(
    files: &mut Files,
    /// The file, relative to the workspace or absolute.
    path: String,
    /// The exact text to replace, without line numbers. It must occur once, unless `replace_all` is
    /// set.
    old_string: String,
    /// The text to put in its place.
    new_string: String,
    /// Replaces every occurrence.
    replace_all: Option<bool>,
) -> Result<ToolOutput, ToolError> {
    let edit = Edit::new(old_string, new_string).replace_all(replace_all.unwrap_or(false));
    FileMultiEdit(files, path, vec![edit]).await
}

/// Makes several replacements in one file, and shows the change as a diff.
///
/// Each edit sees the result of the one before. If one fails, none is made. Matches are literal,
/// whitespace included, but LF and CRLF are the same and the file keeps its own.
#[tool]
pub async fn FileMultiEdit(
    files: &mut Files,
    /// The file, relative to the workspace or absolute.
    path: String,
    /// The edits, in order. At most 200.
    edits: Vec<Edit>,
) -> Result<ToolOutput, ToolError> {
    if !(1..=MAX_EDITS).contains(&edits.len()) {
        let count = edits.len();
        return Err(ToolError::new(format!("`edits` has {count} items; give 1 to {MAX_EDITS}")));
    }
    let before = file::load(files, &path).await?;
    let name = quoted(&path);
    let (after, report) = offload(move || apply_all(&name, &before, &edits)).await??;
    file::save(files, &path, &after).await?;
    Ok(report)
}

/// The edited bytes, and what to tell the model.
fn apply_all(
    name: &str,
    before: &[u8],
    edits: &[Edit],
) -> Result<(Vec<u8>, ToolOutput), ToolError> {
    let untouched = |why: &dyn Display| ToolError::new(format!("{name} is unchanged: {why}"));
    file::check_text(before).map_err(|why| untouched(&why))?;
    let (mut after, mut replacements) = (before.to_vec(), 0);
    for (number, edit) in (1..).zip(edits) {
        let (edited, count) = edit.apply(&after).map_err(|refusal| match edits.len() {
            1 => untouched(&refusal),
            total => untouched(&format_args!("in edit {number} of {total}, {refusal}")),
        })?;
        (after, replacements) = (edited, replacements + count);
    }
    if after == before {
        return Err(untouched(&"the edits undo one another; give only those that should stay"));
    }
    let summary = format!("made {} in {name}", counted(replacements, "replacement"));
    let diff = hunks(before, &after);
    let data = serde_json::json!({"replacements": replacements, "diff": diff});
    let report = ToolOutput::text(format!("{summary}\n{diff}")).with_data(data);
    Ok((after, report))
}

/// The start of the unified diff.
fn hunks(before: &[u8], after: &[u8]) -> String {
    let mut page = Page::new(MAX_DIFF_BYTES);
    if before.len().max(after.len()) > MAX_DIFFED_BYTES {
        page.note("the file is too large for a diff");
        return page.into_text();
    }
    let (before, after) = (file::text(before), file::text(after));
    let diff = TextDiff::configure().timeout(MAX_DIFF_TIME).diff_lines(&*before, &*after);
    let diff = diff.unified_diff().context_radius(2).to_string();
    let mut lines = diff.lines().map(|line| shorten(line, 0, MAX_DIFF_LINE_BYTES).into_owned());
    if lines.try_for_each(|line| page.push(line)).is_err() {
        page.note("the rest of the diff is left out");
    }
    page.into_text()
}
