use std::fmt::Display;

use super::file::{Loaded, NotText};
use super::page::{MAX_OUTPUT, Page, counted, quoted, shorten, with_remarks};
use super::version::Versions;
use super::{file, offload, pdf, within};
use crate::sandbox::Files;
use crate::tool;
use crate::tool::image::ImageCheck;
use crate::tool::{ToolError, ToolOutput, image};

const DEFAULT_LIMIT: usize = 2000;
const MAX_LINE_BYTES: usize = 2000;
/// A line that is read alone gets the page, less room for its number and the mark of a cut.
const MAX_LONE_LINE_BYTES: usize = MAX_OUTPUT - 100;

/// Reads a file. Each line comes after its number and a tab, which are not part of the file.
///
/// If there is more, a last note gives the offset to continue from. Very long lines are shortened.
/// A PNG, JPEG, GIF or WebP file is shown as an image, and a PDF as a document.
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
    // Models send 0 for the start, and it can mean nothing else.
    let offset = offset.unwrap_or(1).max(1);
    let limit = within("limit", limit.unwrap_or(DEFAULT_LIMIT), 1..=usize::MAX)?;
    let Loaded { path, bytes, remark, .. } = file::load(files, &path).await?;
    let versions = Versions::of(files, &path);
    offload(move || {
        let output = show(&path, &bytes, offset, limit)?;
        // A part of the file may not show what is new in it.
        let changed = versions.read(&bytes).then(|| "it has changed since you last saw it".into());
        Ok(with_remarks(output, [remark, changed]))
    })
    .await?
}

fn show(path: &str, bytes: &[u8], offset: usize, limit: usize) -> Result<ToolOutput, ToolError> {
    let name = &quoted(path);
    let refusal = |why: &dyn Display| ToolError::new(format!("cannot show {name}: {why}"));
    let what = match (image::check(bytes), file::check_text(bytes)) {
        (ImageCheck::Sendable(image), _) => return Ok(ToolOutput::image(image)),
        (ImageCheck::Unsendable(why), _) => return Err(refusal(&why)),
        (_, Ok(())) => return numbered(name, bytes, offset, limit).map(ToolOutput::text),
        (_, Err(why @ NotText::Utf16)) => return Err(refusal(&why)),
        (_, Err(NotText::Pdf)) => {
            let (document, pages) = pdf::document(path, bytes).map_err(|why| refusal(&why))?;
            let remark = format!("[{name} is a PDF of {}]", counted(pages, "page"));
            return Ok(ToolOutput::text(remark).with_document(document));
        }
        (ImageCheck::Damaged, _) => "a damaged or incomplete image",
        (ImageCheck::NoImage, _) => "a binary file",
    };
    Ok(ToolOutput::text(format!("[{name} is {what} of {}]", counted(bytes.len(), "byte"))))
}

fn numbered(name: &str, bytes: &[u8], offset: usize, limit: usize) -> Result<String, ToolError> {
    let text = file::text(bytes);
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
    let width = if limit == 1 { MAX_LONE_LINE_BYTES } else { MAX_LINE_BYTES };
    let mut next = offset;
    let mut longest = 0;
    for line in text.lines().skip(offset - 1).take(limit) {
        if page.push(format!("{next}\t{}", shorten(line, 0, width))).is_err() {
            break;
        }
        next += 1;
        longest = longest.max(line.len());
    }
    if longest > width && limit > 1 {
        page.note("to see more of a shortened line, read it alone, with `limit` 1");
    }
    if longest > MAX_LONE_LINE_BYTES {
        page.note(format_args!(
            "no read shows more than {MAX_LONE_LINE_BYTES} bytes of a line; a search shows \
             the text around its match, and the command `cut -b FROM-TO` any part"
        ));
    }
    if str::from_utf8(bytes).is_err() {
        page.note(
            "\u{fffd} stands for bytes that are not UTF-8; an edit keeps them, a rewrite does not",
        );
    }
    if next <= total {
        let last = next - 1;
        page.note(format_args!("lines {offset}-{last} of {total}; continue with offset {next}"));
    }
    Ok(page.into_text())
}
