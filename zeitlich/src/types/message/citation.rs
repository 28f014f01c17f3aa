use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A web page that a reply rests on. All of it is the service's word, and so is not to be trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Citation {
    /// The page's address.
    pub url: String,
    /// Its title, which may be empty.
    pub title: String,
    /// The bytes of the reply's [text](super::AssistantMessage::text) that it belongs to.
    pub span: Range<usize>,
}

impl Citation {
    /// A citation for these bytes of a reply's text.
    pub fn new(url: impl Into<String>, title: impl Into<String>, span: Range<usize>) -> Self {
        Self { url: url.into(), title: title.into(), span }
    }
}
