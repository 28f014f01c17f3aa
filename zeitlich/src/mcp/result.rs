//! A server's result, as a model reads it.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::tool::image::ImageCheck;
use crate::tool::{ToolError, ToolOutput, image};
use crate::types::message::Content;

pub(super) fn output(result: CallToolResult) -> Result<ToolOutput, ToolError> {
    let mut content: Vec<_> = result.content.into_iter().map(part).collect();
    if let Some(data) = result.structured_content
        && !content.iter().any(|part| repeats(part, &data))
    {
        content.push(Content::Text(data.to_string()));
    }
    let is_error = result.is_error == Some(true);
    if content.is_empty() {
        let word = if is_error { "the tool failed, and did not say why" } else { "done" };
        content.push(Content::Text(word.to_owned()));
    }
    let output = ToolOutput { content, ..ToolOutput::default() };
    if is_error { Err(ToolError::new(output.to_text())) } else { Ok(output) }
}

/// Most servers send their data as text too. Some wrap what is no object in a `result`.
fn repeats(part: &Content, data: &Value) -> bool {
    let Content::Text(text) = part else { return false };
    let parsed = serde_json::from_str::<Value>(text).ok();
    parsed.into_iter().chain([json!(text)]).any(|it| it == *data || json!({"result": it}) == *data)
}

fn part(block: ContentBlock) -> Content {
    match block {
        ContentBlock::Text(it) => Content::Text(it.text),
        ContentBlock::Image(it) => to_image(&it.data),
        ContentBlock::Audio(_) => Content::left_out("it is audio"),
        ContentBlock::ResourceLink(it) => Content::Text(format!("[{}]({})", it.name, it.uri)),
        ContentBlock::Resource(it) => match it.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => {
                Content::Text(format!("{uri}:\n{text}"))
            }
            ResourceContents::BlobResourceContents { uri, mime_type, blob, .. } => {
                let is_image = mime_type.is_some_and(|mime_type| mime_type.starts_with("image/"));
                if is_image {
                    to_image(&blob)
                } else {
                    Content::left_out(&format!("`{uri}` is binary"))
                }
            }
            _ => Content::left_out("its kind is unknown"),
        },
        _ => Content::left_out("its kind is unknown"),
    }
}

/// The bytes decide, not the stated type: an image that a service refuses fails every later turn.
fn to_image(base64: &str) -> Content {
    match STANDARD_PAD_INDIFFERENT.decode(base64).map(|bytes| image::check(&bytes)) {
        Ok(ImageCheck::Sendable(image)) => Content::Image(image),
        Ok(ImageCheck::Unsendable(why)) => Content::left_out(&why),
        _ => Content::left_out("it is not a whole PNG, JPEG, GIF or WebP image"),
    }
}
