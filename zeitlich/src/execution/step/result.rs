//! Storing a call's result, within what a model can be sent.

use super::{Finished, Scope};
use crate::session::{CallEffect, CallRef, StepResult};
use crate::store::Write;
use crate::tool::output::MAX_TEXT_BYTES;
use crate::tool::{ToolError, ToolOutput};
use crate::types::message::{Content, Message, ToolCall, ToolResult};
use crate::types::seen::Seen;
use crate::types::{EventKind, FlowErrorKind, Usage};
use crate::util::text::keep_ends;

const MAX_FILES: usize = 20;
/// As they are sent, which is mostly in base64. A request may have 32 MB.
const MAX_FILE_BYTES: usize = 24 << 20;

pub(crate) const NOT_RUN: &str = "the run ended before this call started, so it was not run";

/// A workflow reads a result whole, or not at all.
const MAX_JSON_BYTES: usize = 32 << 20;

pub(super) fn not_run(scope: &Scope) -> ToolError {
    let why =
        if scope.is_workflow { "the step was cancelled before it had a value" } else { NOT_RUN };
    ToolError::of_kind(FlowErrorKind::Cancelled, why)
}

/// The result of a call, in the form that the run's model or its code reads.
pub(super) fn of_outcome(
    scope: &Scope,
    call: &ToolCall,
    outcome: Result<ToolOutput, ToolError>,
) -> ToolResult {
    match outcome {
        Ok(output) if scope.is_workflow => match output.to_json() {
            json if json.len() <= MAX_JSON_BYTES => {
                ToolResult::new(&call.id, vec![Content::Text(json)])
            }
            _ => {
                let why = format!(
                    "the call has run, and its result is over {} MiB",
                    MAX_JSON_BYTES >> 20
                );
                of_outcome(scope, call, Err(ToolError::unknown(why)))
            }
        },
        Err(error) if scope.is_workflow => {
            ToolResult { error_kind: error.kind, ..ToolResult::error(&call.id, error.to_string()) }
        }
        Ok(output) => ToolResult::new(&call.id, output.content),
        Err(error) if error.files.is_empty() => ToolResult::error(&call.id, error.to_string()),
        // Claude refuses a result that is marked as an error and holds more than text.
        Err(error) => {
            let text = Content::Text(format!("the call failed: {error}"));
            ToolResult::new(&call.id, [vec![text], error.files].concat())
        }
    }
}

pub(super) fn store(scope: &Scope, at: CallRef, call: &ToolCall, mut result: ToolResult) -> Write {
    let text = result.text();
    let limit = if scope.is_workflow && !result.is_error { MAX_JSON_BYTES } else { MAX_TEXT_BYTES };
    let mut content = vec![Content::Text(keep_ends(&text, limit).into_owned())];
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

/// The end of a step whose call has this outcome.
pub(crate) fn answer(
    scope: &Scope,
    at: CallRef,
    call: &ToolCall,
    outcome: Result<ToolOutput, ToolError>,
    then: Option<CallEffect>,
) -> Finished {
    answer_with(scope, at, call, outcome, then, (Seen::default(), None))
}

/// [`answer`], with what the call saw of files, and a note to put before its result.
pub(super) fn answer_with(
    scope: &Scope,
    at: CallRef,
    call: &ToolCall,
    outcome: Result<ToolOutput, ToolError>,
    then: Option<CallEffect>,
    (seen, note): (Seen, Option<String>),
) -> Finished {
    let usage = outcome.as_ref().map_or(Usage::default(), |output| output.usage);
    let mut result = of_outcome(scope, call, outcome);
    result.content.splice(..0, note.map(Content::Text));
    Finished {
        result: StepResult::Answered { usage, then },
        writes: vec![store(scope, at, call, ToolResult { seen: seen.into(), ..result })],
    }
}
