//! Stand-ins for what a thread may hold but services refuse.
//!
//! A thread is sent again on every turn, so one refused block would end it for good.

use std::borrow::Cow;
use std::iter::once;

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::message::{Content, DocumentSource, Media, ToolCall};
use crate::model::{ModelError, ModelErrorKind};
use crate::tool::ToolSpec;

pub(crate) const EMPTY_PROMPT: &str = "(empty message)";
pub(crate) const EMPTY_RESULT: &str = "(no output)";
const UNREADABLE_IMAGE: &str =
    "(an image that cannot be shown: it is not a PNG, JPEG, GIF or WebP)";
const UNREADABLE_DOCUMENT: &str = "(a document that cannot be shown)";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const NAME_LIMIT: usize = 64;

/// [`Content`] that every service accepts.
#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Image(&'a Media),
    Pdf { name: &'a str, pdf: &'a Media },
    TextFile { name: &'a str, text: &'a str },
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

/// A tool's schema with the top level that services demand: an object with `properties`.
pub(crate) fn schema(tool: &ToolSpec) -> Result<Cow<'_, Value>, ModelError> {
    let refuse = |fault: &str| {
        let message = format!(
            "the schema of the tool `{}` {fault}, which model services refuse; \
             make it an object, with each argument under `properties`",
            tool.name()
        );
        Err(ModelError::new(ModelErrorKind::Rejected, message))
    };
    let Some(object) = tool.schema().as_object() else { return refuse("is not a JSON object") };
    let combinators = ["oneOf", "anyOf", "allOf", "enum", "not"];
    if let Some(keyword) = combinators.into_iter().find(|keyword| object.contains_key(*keyword)) {
        return refuse(&format!("has `{keyword}` at its top level"));
    }
    match object.get("type") {
        Some(kind) if kind != "object" => refuse(&format!("has the `type` {kind}")),
        Some(_) if object.contains_key("properties") => Ok(Cow::Borrowed(tool.schema())),
        _ => {
            let mut object = object.clone();
            object.insert("type".to_owned(), "object".into());
            object.entry("properties").or_insert_with(|| json!({}));
            Ok(Cow::Owned(object.into()))
        }
    }
}
