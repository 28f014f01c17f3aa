//! A server's result, as a model reads it. It is read as plain JSON, so that an odd block costs
//! none of the others.

use std::slice;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use serde_json::{Value, json};

use super::call::Reply;
use crate::tool::image::ImageCheck;
use crate::tool::{ToolError, ToolOutput, image};
use crate::types::message::{Content, Document};

/// A shorter text is more of use again than a note that it is a repeat.
const LONG_TEXT: usize = 200;
/// The fields of a result that are not its data.
const ENVELOPE: [&str; 5] = ["_meta", "content", "isError", "resultType", "structuredContent"];

pub(super) fn of_tool(reply: Reply) -> Result<ToolOutput, ToolError> {
    let result = &reply.result;
    let blocks = listed(&result["content"]);
    let mut content: Vec<_> = blocks.iter().map(part).collect();
    let mut data = result["structuredContent"].clone();
    if data.is_null() && content.is_empty() {
        // The first servers put theirs in `toolResult`.
        let mut rest = result.as_object().cloned().unwrap_or_default();
        rest.retain(|field, _| !ENVELOPE.contains(&field.as_str()));
        data = if rest.is_empty() { Value::Null } else { rest.into() };
    }
    let shown = Shown::by(blocks);
    if !(data.is_null() || shown.covers(&data)) {
        shown.shorten(&mut data, &mut content);
        content.push(Content::Text(data.to_string()));
    }
    let is_error = result["isError"] == true;
    let output = finish(
        content,
        if is_error { "the tool failed, and did not say why" } else { "done" },
        reply,
    );
    if !is_error {
        return Ok(output);
    }
    let mut error = ToolError::new(output.to_text());
    error.files = output.content.into_iter().filter(|it| !matches!(it, Content::Text(_))).collect();
    Err(error)
}

pub(super) fn of_resource(reply: Reply) -> ToolOutput {
    finish(listed(&reply.result["contents"]).iter().map(resource).collect(), "it is empty", reply)
}

/// A resource or a template of resources, on one line.
pub(super) fn link(to: &Value) -> String {
    let uri = to["uri"].as_str().or(to["uriTemplate"].as_str()).unwrap_or_default();
    let about = to["description"].as_str().map(|it| format!(": {it}")).unwrap_or_default();
    format!("[{}]({uri}){about}", to["name"].as_str().unwrap_or(uri))
}

fn finish(mut content: Vec<Content>, if_empty: &str, reply: Reply) -> ToolOutput {
    if content.is_empty() {
        content.push(Content::Text(if_empty.to_owned()));
    }
    content.extend(reply.note.map(|note| Content::Text(format!("[{note}]"))));
    for part in &mut content {
        if let Content::Text(text) = part {
            *text = reply.keys.redact(text);
        }
    }
    ToolOutput { content, ..ToolOutput::default() }
}

/// Some servers leave out the list around a single block.
fn listed(blocks: &Value) -> &[Value] {
    match blocks {
        Value::Array(blocks) => blocks,
        Value::Null => &[],
        block => slice::from_ref(block),
    }
}

fn part(block: &Value) -> Content {
    match (block["type"].as_str(), block["data"].as_str()) {
        (Some("text") | None, _) if !block["text"].is_null() => Content::Text(text(&block["text"])),
        (Some("image"), Some(data)) => picture(&decode(data).unwrap_or_default()),
        (Some("resource"), _) if block["resource"].is_object() => resource(&block["resource"]),
        (Some("resource_link"), _) => Content::Text(link(block)),
        (Some(kind), Some(data))
            if kind == "audio" || data.len() > LONG_TEXT && decode(data).is_some() =>
        {
            Content::left_out(&format!("it is {kind}"))
        }
        _ => Content::Text(text(block)),
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The bytes decide, not the stated type: a file that a service refuses fails every later turn.
fn resource(resource: &Value) -> Content {
    let uri = resource["uri"].as_str().unwrap_or("a resource");
    let Some(blob) = resource["blob"].as_str().filter(|_| resource["text"].is_null()) else {
        return Content::Text(format!(
            "{uri}:\n{}",
            text(resource.get("text").unwrap_or(resource))
        ));
    };
    let Some(bytes) = decode(blob) else {
        return Content::left_out(&format!("`{uri}` is not base64"));
    };
    if bytes.starts_with(b"%PDF-") {
        let name = uri.rsplit('/').next().unwrap_or_default().chars().filter(|it| !it.is_control());
        let name = Some(String::from_iter(name.take(50))).filter(|name| !name.trim().is_empty());
        return Content::Document(Document::pdf(name.as_deref().unwrap_or("resource.pdf"), bytes));
    }
    match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => Content::Text(format!("{uri}:\n{text}")),
        _ if matches!(image::check(&bytes), ImageCheck::NoImage) => {
            Content::left_out(&format!("`{uri}` is binary"))
        }
        _ => picture(&bytes),
    }
}

fn picture(bytes: &[u8]) -> Content {
    match image::check(bytes) {
        ImageCheck::Sendable(image) => Content::Image(image),
        ImageCheck::Unsendable(why) => Content::left_out(&why),
        _ => Content::left_out("it is not a whole PNG, JPEG, GIF or WebP image"),
    }
}

/// Also with line breaks, in the alphabet of URLs, and as a `data:` URL.
fn decode(base64: &str) -> Option<Vec<u8>> {
    let base64 =
        base64.split_once(";base64,").map_or(base64, |(_, data)| data).replace(['\r', '\n'], "");
    STANDARD_PAD_INDIFFERENT
        .decode(&base64)
        .or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&base64))
        .ok()
}

/// What a result's blocks hold. Most servers send the same again as structured content.
struct Shown(Vec<Value>);

impl Shown {
    fn by(blocks: &[Value]) -> Self {
        let mut shown = blocks.to_vec();
        for block in blocks.iter().flat_map(|block| [block, &block["resource"]]) {
            let held = ["text", "data", "blob"].map(|field| &block[field]);
            shown.extend(held.into_iter().filter(|it| !it.is_null()).cloned());
            shown.extend(
                block["text"].as_str().and_then(|it| serde_json::from_str::<Value>(it).ok()),
            );
        }
        Self(shown)
    }

    /// Whether `data` adds nothing but a wrapper, such as `{"result": …}`.
    fn covers(&self, data: &Value) -> bool {
        self.0.contains(data)
            || match data {
                Value::Array(items) => !items.is_empty() && items.iter().all(|it| self.covers(it)),
                Value::Object(fields) => {
                    fields.len() == 1 && fields.values().all(|it| self.covers(it))
                }
                _ => false,
            }
    }

    /// Replaces the long texts that are shown already, and moves images to `content`.
    fn shorten(&self, data: &mut Value, content: &mut Vec<Content>) {
        if data["type"] == "image" && data["data"].is_string() && !self.0.contains(&data["data"]) {
            content.push(part(data));
            data["data"] = json!("[given separately]");
        }
        if data.as_str().is_some_and(|text| text.len() > LONG_TEXT) && self.0.contains(data) {
            *data = json!("[given separately]");
        }
        match data {
            Value::Array(items) => items.iter_mut().for_each(|it| self.shorten(it, content)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.shorten(it, content)),
            _ => {}
        }
    }
}
