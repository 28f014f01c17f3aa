//! Prompts and results in the conventions' JSON, cut to a size that collectors take.

use serde_json::{Value, json};

use crate::types::message::{Message, Part};
use crate::util::text::keep_ends;

const TEXT_BYTES: usize = 16 << 10;
/// Without a limit, a run's spans would grow with the square of its turns.
const HISTORY_BYTES: usize = 64 << 10;

pub(super) fn text(text: &str) -> String {
    keep_ends(text, TEXT_BYTES).into_owned()
}

pub(super) fn system(prompt: &str) -> String {
    json!([text_part(prompt)]).to_string()
}

/// The newest messages, up to and with the one that passes the limit.
pub(super) fn input(messages: &[Message]) -> String {
    let mut bytes = 0;
    let newest = messages.iter().rev().map_while(|it| {
        let json = (bytes < HISTORY_BYTES).then(|| message(it).to_string())?;
        bytes += json.len();
        Some(json)
    });
    let mut kept: Vec<_> = newest.collect();
    kept.reverse();
    format!("[{}]", kept.join(","))
}

pub(super) fn output(reply: &[Part], finish_reason: &str) -> String {
    json!([{"role": "assistant", "parts": parts(reply), "finish_reason": finish_reason}])
        .to_string()
}

fn message(message: &Message) -> Value {
    match message {
        Message::User(_) => json!({"role": "user", "parts": [text_part(&message.text())]}),
        Message::Assistant(reply) => json!({"role": "assistant", "parts": parts(&reply.parts)}),
        Message::Tool(result) => {
            let part = json!({"type": "tool_call_response", "id": result.call_id, "response": text(&result.text())});
            json!({"role": "tool", "parts": [part]})
        }
    }
}

fn parts(reply: &[Part]) -> Value {
    let parts = reply.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text_part(text)),
        Part::Call(call) => {
            let arguments = text(call.arguments());
            let arguments = serde_json::from_str(&arguments).unwrap_or(Value::String(arguments));
            Some(json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}))
        }
        Part::Native(_) => None,
    });
    parts.collect()
}

fn text_part(content: &str) -> Value {
    json!({"type": "text", "content": text(content)})
}
