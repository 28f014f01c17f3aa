//! Storing a call's result, within what a model can be sent.

use super::Scope;
use crate::session::CallRef;
use crate::store::Write;
use crate::tool::output::MAX_TEXT_BYTES;
use crate::types::EventKind;
use crate::types::message::{Content, Message, ToolCall, ToolResult};
use crate::util::text::keep_ends;

const MAX_FILES: usize = 20;
/// As they are sent, which is mostly in base64. A request may have 32 MB.
const MAX_FILE_BYTES: usize = 24 << 20;

pub(super) const NOT_RUN: &str = "the run ended before this call started, so it was not run";

pub(super) fn store(scope: &Scope, at: CallRef, call: &ToolCall, mut result: ToolResult) -> Write {
    let text = result.text();
    let mut content = vec![Content::Text(keep_ends(&text, MAX_TEXT_BYTES).into_owned())];
    let files = result.content.into_iter().filter(|it| !matches!(it, Content::Text(_)));
    let mut room = MAX_FILE_BYTES;
    for (number, file) in files.enumerate().take(MAX_FILES + 1) {
        let too_much = (number == MAX_FILES || file.size() > room).then(|| {
            let mebibytes = (MAX_FILE_BYTES / 4 * 3) >> 20;
            format!("a result holds {MAX_FILES} images and documents, of {mebibytes} MiB in all")
        });
        content.push(match file.problem().or(too_much) {
            Some(why) => Content::left_out(&why),
            None => {
                room -= file.size();
                file
            }
        });
    }
    if text.is_empty() && content.len() > 1 {
        content.remove(0);
    }
    result.content = content;
    scope.emit(|| EventKind::ToolEnded { call: call.clone(), result: result.clone() });
    Write::Message(at.result_position(), Message::Tool(result))
}
