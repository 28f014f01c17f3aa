//! Storing a call's result, within what a model can be sent.

use super::Scope;
use crate::EventKind;
use crate::message::{Content, Message, ToolCall, ToolResult};
use crate::session::CallRef;
use crate::store::Write;
use crate::text::keep_ends;

const MAX_TEXT_BYTES: usize = 50_000;
const MAX_IMAGES: usize = 20;

pub(super) const NOT_RUN: &str = "the run ended before this call started, so it was not run";

pub(super) fn store(scope: &Scope, at: CallRef, call: &ToolCall, mut result: ToolResult) -> Write {
    let text = result.text();
    let mut content = vec![Content::Text(keep_ends(&text, MAX_TEXT_BYTES).into_owned())];
    let images = result.content.into_iter().filter(|it| !matches!(it, Content::Text(_)));
    for (number, image) in images.enumerate().take(MAX_IMAGES + 1) {
        let too_many =
            (number == MAX_IMAGES).then(|| format!("a result holds {MAX_IMAGES} images"));
        content.push(match too_many.or_else(|| image.problem()) {
            Some(why) => Content::Text(format!("[left out, since {why}]")),
            None => image,
        });
    }
    if text.is_empty() && content.len() > 1 {
        content.remove(0);
    }
    result.content = content;
    scope.emit(|| EventKind::ToolEnded { call: call.clone(), result: result.clone() });
    Write::Message(at.result_position(), Message::Tool(result))
}
