//! A request as lines of text, and the diff of two.

use std::fmt::Write as _;

use serde_json::Value;

use crate::runtime::recording::{Brief, ToolBrief};
use crate::types::message::{Content, Message};
use crate::util::diff::hunks;
use crate::util::text::keep_ends;

const MAX_DIFF_BYTES: usize = 20_000;

/// None if they are the same.
pub(super) fn diff(recorded: &str, now: &str) -> Option<String> {
    (recorded != now).then(|| {
        let hunks = hunks(recorded.as_bytes(), now.as_bytes(), 3);
        let diff = format!("--- recorded\n+++ now\n{}", String::from_utf8_lossy(&hunks));
        keep_ends(&diff, MAX_DIFF_BYTES).into_owned()
    })
}

/// The parts of `brief` that `recorded` has too.
pub(super) fn of_brief(brief: &Brief, recorded: &Brief) -> String {
    let mut text = String::new();
    if let Some(system) = brief.system.as_ref().filter(|_| recorded.system.is_some()) {
        let _ = writeln!(text, "system: {system}");
    }
    let tools = brief.tools.iter().flatten().filter(|_| recorded.tools.is_some());
    for ToolBrief { name, description, schema, approval } in tools {
        let approval = if *approval { ", with approval" } else { "" };
        let _ =
            writeln!(text, "tool {name}{approval}: {description}\n{:#}", sorted(schema.clone()));
    }
    text
}

pub(super) fn of_messages(messages: &[Message]) -> String {
    let files = |content: &[Content]| {
        let sizes = content.iter().filter(|it| !matches!(it, Content::Text(_))).map(Content::size);
        String::from_iter(sizes.map(|size| format!(" [a file of {size} bytes]")))
    };
    let mut text = String::new();
    for message in messages {
        let words = message.text();
        let _ = match message {
            Message::User(prompt) => writeln!(text, "user: {words}{}", files(&prompt.content)),
            Message::Tool(result) if result.is_error => writeln!(text, "error: {words}"),
            Message::Tool(result) => writeln!(text, "result: {words}{}", files(&result.content)),
            Message::Assistant(reply) => {
                if !words.is_empty() {
                    let _ = writeln!(text, "agent: {words}");
                }
                reply.calls().try_for_each(|call| {
                    let arguments = serde_json::from_str(call.arguments()).unwrap_or_default();
                    writeln!(text, "call: {} {}", call.name, sorted(arguments))
                })
            }
        };
    }
    text
}

/// Another crate may have turned on serde_json's `preserve_order`.
fn sorted(mut json: Value) -> Value {
    json.sort_all_objects();
    json
}
