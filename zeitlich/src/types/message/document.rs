//! Documents in prompts and results.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::types::message::Media;

const MAX_NAME_BYTES: usize = 200;
/// In base64 this leaves a third of a 32 MB request to the rest of the thread.
const MAX_PDF_BYTES: usize = 15 << 20;
const MAX_TEXT_BYTES: usize = 1 << 20;
/// How much base64 is read at each end of a PDF. Four characters decode on their own.
const END: usize = 4 * 1024;

/// A named file for a model to read.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Document {
    name: String,
    source: DocumentSource,
}

/// What a [`Document`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DocumentSource {
    /// A PDF file.
    Pdf(Media),
    /// Plain text.
    Text(String),
}

impl Document {
    /// A PDF of at most 15 MiB, which is not encrypted.
    pub fn pdf(name: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        let source = DocumentSource::Pdf(Media::new("application/pdf", bytes));
        Self { name: name.into(), source }
    }

    /// Plain text of at most 1 MiB, such as Markdown or CSV.
    pub fn text(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), source: DocumentSource::Text(text.into()) }
    }

    /// The name that the model sees.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it holds.
    pub fn source(&self) -> &DocumentSource {
        &self.source
    }

    /// How many bytes it takes in a request.
    pub(crate) fn size(&self) -> usize {
        match &self.source {
            DocumentSource::Pdf(pdf) => pdf.base64().len(),
            DocumentSource::Text(text) => text.len(),
        }
    }

    /// Why model services would refuse it.
    pub(crate) fn problem(&self) -> Option<String> {
        let name = &self.name;
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control)
        {
            return Some(format!(
                "a document's name needs 1 to {MAX_NAME_BYTES} bytes, and no control character"
            ));
        }
        let too_large = |limit: usize| format!("is over {} MiB; send a part of it", limit >> 20);
        let problem = match &self.source {
            DocumentSource::Text(_) if self.is_too_large() => too_large(MAX_TEXT_BYTES),
            DocumentSource::Text(text) if text.trim().is_empty() => "is blank".to_owned(),
            DocumentSource::Text(_) => return None,
            DocumentSource::Pdf(_) if self.is_too_large() => too_large(MAX_PDF_BYTES),
            DocumentSource::Pdf(pdf) => pdf_problem(pdf.base64().as_bytes())?.to_owned(),
        };
        Some(format!("the document `{name}` {problem}"))
    }

    pub(super) fn is_too_large(&self) -> bool {
        match &self.source {
            DocumentSource::Text(text) => text.len() > MAX_TEXT_BYTES,
            DocumentSource::Pdf(_) => self.size() > MAX_PDF_BYTES / 3 * 4,
        }
    }
}

/// Looks at the header and the trailer, which a linearised PDF has near its start.
fn pdf_problem(base64: &[u8]) -> Option<&'static str> {
    let length = base64.len().min(END);
    let [head, tail] = [&base64[..length], &base64[base64.len() - length..]]
        .map(|end| STANDARD.decode(end).unwrap_or_default());
    let has = |end: &[u8], mark: &[u8]| end.windows(mark.len()).any(|it| it == mark);
    if !has(&head, b"%PDF-") {
        Some("is not a PDF; convert it, or send it as text")
    } else if !has(&tail, b"%%EOF") {
        Some("is cut short; send the whole file")
    } else if has(&head, b"/Encrypt") || has(&tail, b"/Encrypt") {
        Some("is encrypted; send a copy without a password")
    } else {
        None
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("name", &self.name).finish_non_exhaustive()
    }
}
