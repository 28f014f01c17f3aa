//! The content of prompts and results, in Anthropic's blocks and in LangChain's.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Reason, json};
use crate::types::message::{Content, Media};
use crate::util::text::excerpt;

/// What a message had that a thread cannot hold.
#[derive(Default)]
pub(super) struct Omissions(pub(super) Vec<String>);

impl Omissions {
    /// Returns the note that stands in its place.
    pub(super) fn add(&mut self, what: &str) -> Content {
        let note = format!("{} was left out", excerpt(what, 2000));
        let content = Content::Text(format!("({note})"));
        self.0.push(note);
        content
    }
}

/// One block of a message. Its text is kept, so that a call's arguments stay as they were sent.
pub(super) struct Block {
    pub(super) raw: Box<RawValue>,
    pub(super) value: Value,
}

/// The blocks of content that is a string or a list.
pub(super) fn blocks(content: &RawValue) -> Result<Vec<Block>, Reason> {
    let raw: Vec<Box<RawValue>> = match content.get().as_bytes() {
        [b'"', ..] => json::parse(&format!(r#"[{{"type":"text","text":{content}}}]"#))?,
        [b'[', ..] => json::parse(content.get())?,
        _ => return Err("its content is neither a string nor a list".to_owned()),
    };
    raw.into_iter().map(|raw| Ok(Block { value: json::parse(raw.get())?, raw })).collect()
}

pub(super) fn string<'a>(block: &'a Value, field: &str) -> Result<&'a str, Reason> {
    block[field].as_str().ok_or_else(|| format!("a block lacks the string `{field}`"))
}

pub(super) fn convert(block: &Value, omitted: &mut Omissions) -> Result<Content, Reason> {
    let first = |paths: &[&str]| paths.iter().find_map(|path| block.pointer(path)?.as_str());
    let media_type = first(&["/source/media_type", "/mime_type", "/mimeType"]);
    let url = first(&["/source/url", "/image_url/url", "/image_url", "/url"]);
    let inline = url.and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    let data = inline.or(media_type.zip(first(&["/source/data", "/data"])));
    match (string(block, "type")?, data, url) {
        ("text", ..) => Ok(Content::Text(string(block, "text")?.to_owned())),
        ("document", Some(("text/plain", text)), _) => Ok(Content::Text(text.to_owned())),
        (_, Some((media_type, base64)), _) => media(media_type, base64, omitted),
        (_, _, Some(url)) => Ok(omitted.add(&format!("the file at {url}"))),
        (kind, ..) => Ok(omitted.add(&format!("a block of the type `{kind}`"))),
    }
}

/// A tool may have returned any JSON, which is kept as text unless it is a list with blocks.
pub(super) fn result(
    returned: Option<&RawValue>,
    omitted: &mut Omissions,
) -> Result<Vec<Content>, Reason> {
    let Some(returned) = returned else { return Ok(Vec::new()) };
    Ok(match json::parse(returned.get())? {
        Value::String(text) => vec![Content::Text(text)],
        Value::Array(list) if list.iter().any(is_block) => {
            let piece = |it: &Value| {
                if is_block(it) { convert(it, omitted) } else { Ok(Content::Text(it.to_string())) }
            };
            list.iter().map(piece).collect::<Result<_, _>>()?
        }
        _ => vec![Content::Text(returned.get().to_owned())],
    })
}

/// Tells a block from data that happens to have a `type`, such as the entry of a directory.
fn is_block(block: &Value) -> bool {
    match block["type"].as_str() {
        Some("text") => block["text"].is_string(),
        Some("image" | "image_url" | "document" | "file") => {
            ["source", "image_url", "source_type", "mimeType"]
                .iter()
                .any(|it| block.get(it).is_some())
        }
        _ => false,
    }
}

pub(super) fn media(
    media_type: &str,
    base64: &str,
    omitted: &mut Omissions,
) -> Result<Content, Reason> {
    if !media_type.starts_with("image/") {
        return Ok(omitted.add(&format!("a file of the type {media_type}")));
    }
    let bytes =
        STANDARD_PAD_INDIFFERENT.decode(base64.split_ascii_whitespace().collect::<String>());
    let bytes = bytes.map_err(|error| format!("an image is not base64 ({error})"))?;
    let image = Content::Image(Media::new(media_type, bytes));
    Ok(match image.problem() {
        Some(problem) => omitted.add(&format!("an image that services refuse ({problem})")),
        None => image,
    })
}
