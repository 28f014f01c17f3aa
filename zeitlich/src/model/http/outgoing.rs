//! Stand-ins for what a thread may hold but services refuse.
//!
//! A thread is sent again on every turn, so one refused block would end it for good.

use std::borrow::Cow;
use std::iter::once;
use std::sync::LazyLock;

use serde::Serializer;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::model::Request;
use crate::tool::ToolSpec;
use crate::types::message::{
    Content, DocumentSource, IMAGE_TYPES, Media, Message, ToolCall, ToolResult,
};

pub(crate) const EMPTY_PROMPT: &str = "(empty message)";
pub(crate) const EMPTY_RESULT: &str = "(no output)";
/// Stands between results and a prompt, for a model that takes nothing else after results.
pub(crate) const FILLER_REPLY: &str = "I have read the results.";
pub(crate) const ERROR_MARK: &str = "Error:";
const UNREADABLE_IMAGE: &str =
    "(an image that cannot be shown: it is not a PNG, JPEG, GIF or WebP)";
const UNREADABLE_DOCUMENT: &str = "(a document that cannot be shown)";
const NAME_LIMIT: usize = 64;

/// [`Content`] that every service accepts.
#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Image(&'a Media),
    Pdf { name: &'a str, pdf: &'a Media },
    TextFile { name: &'a str, text: &'a str },
}

impl<'a> Piece<'a> {
    pub(crate) fn is_media(self) -> bool {
        matches!(self, Self::Image(_) | Self::Pdf { .. })
    }

    /// For where only text can stand.
    pub(crate) fn as_text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) => text.into(),
            Self::TextFile { name, text } => {
                format!("<document name={}>\n{text}\n</document>", Value::from(name)).into()
            }
            Self::Image(_) => "(an image, which follows the results)".into(),
            Self::Pdf { .. } => "(a document, which follows the results)".into(),
        }
    }

    /// What goes before media that is sent apart from its result.
    pub(crate) fn label(self, result: &ToolResult) -> String {
        let what = if matches!(self, Self::Image(_)) { "An image" } else { "A document" };
        format!("{what} from the result of call {}:", result.call_id)
    }
}

pub(crate) fn non_blank(text: &str) -> Option<&str> {
    (!text.trim_start().is_empty()).then_some(text)
}

/// What can be sent of `content`, or the `placeholder` if that is nothing.
pub(crate) fn pieces_or<'a>(
    content: &'a [Content],
    placeholder: &'a str,
) -> impl Iterator<Item = Piece<'a>> {
    let mut pieces = content.iter().filter_map(|content| match content {
        Content::Text(text) => non_blank(text).map(Piece::Text),
        Content::Image(image) if is_readable(image) => Some(Piece::Image(image)),
        Content::Image(_) => Some(Piece::Text(UNREADABLE_IMAGE)),
        Content::Document(document) => Some(match (document.name(), document.source()) {
            _ if document.problem().is_some() => Piece::Text(UNREADABLE_DOCUMENT),
            (name, DocumentSource::Pdf(pdf)) => Piece::Pdf { name, pdf },
            (name, DocumentSource::Text(text)) => Piece::TextFile { name, text },
        }),
    });
    once(pieces.next().unwrap_or(Piece::Text(placeholder))).chain(pieces)
}

fn is_readable(image: &Media) -> bool {
    IMAGE_TYPES.contains(&image.media_type()) && !image.base64().is_empty()
}

/// A call's arguments as an object. Malformed ones are wrapped, so that the model sees its mistake.
pub(crate) fn arguments(call: &ToolCall) -> Cow<'_, RawValue> {
    call.arguments_json().map(Cow::Borrowed).unwrap_or_else(|| {
        let wrapped = json!({ "malformed_arguments": call.arguments() });
        Cow::Owned(to_raw_value(&wrapped).unwrap_or_default())
    })
}

/// A call's name in the valid alphabet, which one that the model made up may not be.
pub(crate) fn call_name(call: &ToolCall) -> Cow<'_, str> {
    let is_valid = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    match call.name.as_str() {
        "" => "_".into(),
        name if name.len() <= NAME_LIMIT && name.chars().all(is_valid) => name.into(),
        name => name.chars().take(NAME_LIMIT).map(|c| if is_valid(c) { c } else { '_' }).collect(),
    }
}

/// The tool to declare when none is on offer, for the services that refuse calls in a thread then.
pub(crate) fn placeholder_tool<'a>(request: Request<'_>) -> Option<&'a ToolSpec> {
    static TOOL: LazyLock<ToolSpec> = LazyLock::new(|| {
        let schema = json!({ "type": "object", "properties": {} });
        ToolSpec::new("unavailable", "No tool can be called now.", schema)
    });
    let has_calls = || request.messages.iter().any(|message| matches!(message, Message::Tool(_)));
    (request.tools.is_empty() && has_calls()).then(|| &*TOOL)
}

pub(crate) fn text_of<'a>(pieces: impl Iterator<Item = Piece<'a>>) -> Cow<'a, str> {
    pieces.map(Piece::as_text).reduce(|text, line| text + "\n" + line).unwrap_or_default()
}

/// A result's text, for a format that has no flag for a failure.
pub(crate) fn marked_text(result: &ToolResult) -> Cow<'_, str> {
    let text = text_of(pieces_or(&result.content, EMPTY_RESULT));
    if result.is_error { format!("{ERROR_MARK} {text}").into() } else { text }
}

/// OpenAI tells a file's type by its name.
pub(crate) fn pdf_name(name: &str) -> Cow<'_, str> {
    let has_suffix = name.to_ascii_lowercase().ends_with(".pdf");
    if has_suffix { name.into() } else { format!("{name}.pdf").into() }
}

pub(crate) fn data_url<S: Serializer>(media: &Media, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{};base64,{}", media.media_type(), media.base64()))
}

pub(crate) fn json_text<S: Serializer>(json: &RawValue, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(json.get())
}
