use std::fmt::Display;

use super::file::Loaded;
use super::page::{Page, counted, quoted, shorten, with_remarks};
use super::replace::shared;
use super::version::Versions;
use super::{Edit, file, offload};
use crate::sandbox::Files;
use crate::tool;
use crate::tool::{ToolError, ToolOutput};
use crate::util::diff;

/// Each edit takes a pass over the file.
const MAX_EDITS: usize = 200;
const MAX_DIFFED_BYTES: usize = 1_000_000;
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
    let Loaded { path, metadata, bytes: before, remark } = file::load(files, &path).await?;
    let name = quoted(&path);
    let versions = Versions::of(files, &path);
    let unlinked = metadata.broken_link_remark();
    let (edited, is_unseen, versions) = offload(move || {
        (apply_all(&name, &before, &edits), versions.is_unseen(&metadata, &before), versions)
    })
    .await?;
    let (after, report) = edited?;
    file::save(files, &path, &after).await?;
    let changed = (is_unseen && versions.was_seen())
        .then(|| "the file has other changes since you last saw it, which were kept".to_owned());
    // An edit keeps another's change without showing it, so a write must still be refused.
    if !is_unseen {
        versions.wrote(after).await?;
    }
    Ok(with_remarks(report, [remark, changed, unlinked]))
}

/// The edited bytes, and what to tell the model.
fn apply_all(
    name: &str,
    before: &[u8],
    edits: &[Edit],
) -> Result<(Vec<u8>, ToolOutput), ToolError> {
    let untouched = |why: &dyn Display| ToolError::new(format!("{name} is unchanged: {why}"));
    file::check_text(before).map_err(|why| untouched(&why))?;
    let mut after = before.to_vec();
    let mut replacements = 0;
    for (number, edit) in (1..).zip(edits) {
        let (edited, count) = edit.apply(&after).map_err(|refusal| match edits.len() {
            1 => untouched(&refusal),
            total => untouched(&format_args!("in edit {number} of {total}, {refusal}")),
        })?;
        after = edited;
        replacements += count;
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
    let before = file::text(before);
    let after = file::text(after);
    let diff = diff::hunks(before.as_bytes(), after.as_bytes(), 2);
    let diff = String::from_utf8_lossy(&diff);
    if shortened(&Vec::from_iter(diff.lines())).try_for_each(|line| page.push(line)).is_err() {
        page.note("the rest of the diff is left out");
    }
    page.into_text()
}

/// A diff's lines, with each long one shortened around the place where it changes.
fn shortened<'a>(lines: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    let is_change = |line: &&str| line.starts_with(['-', '+', '\\']);
    lines.chunk_by(move |one, next| is_change(one) && is_change(next)).flat_map(|block| {
        let side = |sign| Vec::from_iter(block.iter().filter_map(|line| line.strip_prefix(sign)));
        let sides = [side('-'), side('+')];
        let mut taken = [0, 0];
        block.iter().map(move |line| {
            let Some(own) = ['-', '+'].iter().position(|&sign| line.starts_with(sign)) else {
                return shorten(line, 0, MAX_DIFF_LINE_BYTES).into_owned();
            };
            let (sign, text) = line.split_at(1);
            let counterpart = sides[1 - own].get(taken[own]).map_or(&[][..], |it| it.as_bytes());
            taken[own] += 1;
            let focus = shared(text.as_bytes().iter(), counterpart.iter());
            format!("{sign}{}", shorten(text, focus, MAX_DIFF_LINE_BYTES))
        })
    })
}
