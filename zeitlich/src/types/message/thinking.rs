//! The readable part of the thinking that a reply keeps in its service's own form.

use serde_json::Value;

use super::{AssistantMessage, Part};

impl AssistantMessage {
    /// What a built-in client's service showed of the model's thinking, which is mostly a summary.
    pub fn thinking(&self) -> String {
        let blocks = self.parts.iter().filter_map(|part| match part {
            Part::Native(block) => Some(block),
            _ => None,
        });
        let texts = blocks.flat_map(texts).filter(|text| !text.trim().is_empty());
        Vec::from_iter(texts).join("\n\n")
    }
}

fn texts(block: &Value) -> impl Iterator<Item = &str> {
    let whole = [
        &block["thinking"],
        &block["think"],
        &block["reasoning"],
        &block["reasoning_content"],
        &block["reasoningContent"]["reasoningText"]["text"],
    ];
    let thought = (block["thought"] == true).then_some(&block["text"]);
    let lists = [&block["summary"], &block["reasoning_details"]].into_iter();
    let lists = lists.chain((block["type"] == "reasoning").then_some(&block["content"]));
    let pieces = lists.filter_map(Value::as_array).flatten();
    let pieces = pieces.flat_map(|piece| [&piece["text"], &piece["summary"]]);
    whole.into_iter().chain(thought).chain(pieces).filter_map(Value::as_str)
}
