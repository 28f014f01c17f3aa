use super::image::{self, Verdict};
use super::page::{MAX_OUTPUT, Page, counted, quoted, shorten};
use super::{file, offload, within};
use crate::sandbox::Files;
use crate::tool;
use crate::tool::{ToolError, ToolOutput};

const DEFAULT_LIMIT: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;

/// Reads a file. Each line comes after its number and a tab, which are not part of the file.
///
/// If there is more, a last note gives the offset to continue from. Very long lines are shortened.
/// A PNG, JPEG, GIF or WebP file is shown as an image.
#[tool(idempotent)]
pub async fn FileRead(
    files: &Files,
    /// The file, relative to the workspace or absolute.
    path: String,
    /// The first line to show, counted from 1.
    offset: Option<usize>,
    /// The most lines to show. 2000 by default.
    limit: Option<usize>,
) -> Result<ToolOutput, ToolError> {
    let offset = within("offset", offset.unwrap_or(1), 1..=usize::MAX)?;
    let limit = within("limit", limit.unwrap_or(DEFAULT_LIMIT), 1..=usize::MAX)?;
    let bytes = file::load(files, &path).await?;
    offload(move || show(&quoted(&path), &bytes, offset, limit)).await?
}

fn show(name: &str, bytes: &[u8], offset: usize, limit: usize) -> Result<ToolOutput, ToolError> {
    let what = match image::judge(bytes) {
        Verdict::Fit(image) => return Ok(ToolOutput::image(image)),
        Verdict::Unfit(why) => return Err(ToolError::new(format!("cannot show {name}: {why}"))),
        _ if !file::is_binary(bytes) => {
            return numbered(name, &file::text(bytes), offset, limit).map(ToolOutput::text);
        }
        Verdict::Damaged => "a damaged or incomplete image",
        Verdict::NoImage => "a binary file",
    };
    Ok(ToolOutput::text(format!("[{name} is {what} of {}]", counted(bytes.len(), "byte"))))
}

fn numbered(name: &str, text: &str, offset: usize, limit: usize) -> Result<String, ToolError> {
    let total = text.lines().count();
    if total == 0 {
        return Ok(format!("[{name} is empty]"));
    }
    if offset > total {
        let lines = counted(total, "line");
        return Err(ToolError::new(format_args!(
            "`offset` is {offset}, but {name} has only {lines}"
        )));
    }
    let mut page = Page::new(MAX_OUTPUT);
    let mut next = offset;
    for line in text.lines().skip(offset - 1).take(limit) {
        if page.push(format!("{next}\t{}", shorten(line, 0, MAX_LINE_BYTES))).is_err() {
            break;
        }
        next += 1;
    }
    if next <= total {
        let last = next - 1;
        page.note(format_args!("lines {offset}-{last} of {total}; continue with offset {next}"));
    }
    Ok(page.into_text())
}
