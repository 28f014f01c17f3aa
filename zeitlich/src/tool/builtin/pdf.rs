//! Tells which PDFs can go to a model as documents.
//!
//! A document that a service refuses stays in the thread and fails every later request.

use bstr::ByteSlice;
use hayro_syntax::Pdf;

use crate::types::message::Document;

/// What Anthropic takes in a request, with a context of the usual size.
const MAX_PAGES: usize = 100;
const MAX_NAME_BYTES: usize = 100;
const REMEDY: &str = "get its text with a command such as `pdftotext`";

pub(super) fn is_pdf(bytes: &[u8]) -> bool {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
        .starts_with_str("%PDF-")
}

/// The document and the number of its pages, or why it cannot be sent.
pub(super) fn document(path: &str, bytes: &[u8]) -> Result<(Document, usize), String> {
    let name = path.rsplit('/').next().unwrap_or(path).replace(char::is_control, " ");
    let document = Document::pdf(&name[..name.floor_char_boundary(MAX_NAME_BYTES)], bytes);
    if let Some(problem) = document.problem() {
        return Err(problem);
    }
    match Pdf::new(bytes.to_vec()).map(|pdf| pdf.pages().len()) {
        Ok(pages @ 1..=MAX_PAGES) => Ok((document, pages)),
        Ok(0) | Err(_) => Err(format!("it is a damaged PDF; try to {REMEDY}")),
        Ok(pages) => Err(format!(
            "the PDF has {pages} pages, and at most {MAX_PAGES} can be shown; \
             read a copy with fewer, or {REMEDY}"
        )),
    }
}
