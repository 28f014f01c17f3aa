//! The events of both dialects.

use serde_json::{Value, json};
use zeitlich_tests::Dialect;

pub const DONE: &str = "data: [DONE]\n\n";

pub fn event(data: Value) -> String {
    match data["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

pub fn block(index: usize, start: Value, deltas: impl IntoIterator<Item = Value>) -> String {
    let start = json!({ "type": "content_block_start", "index": index, "content_block": start });
    let deltas = deltas.into_iter().map(|it| delta(index, it));
    let stop = json!({ "type": "content_block_stop", "index": index });
    event(start) + &deltas.collect::<String>() + &event(stop)
}

pub fn delta(index: usize, delta: Value) -> String {
    event(json!({ "type": "content_block_delta", "index": index, "delta": delta }))
}

pub fn chunk(delta: Value) -> String {
    event(json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] }))
}

pub fn opening(dialect: Dialect) -> String {
    match dialect {
        Dialect::Anthropic => {
            event(json!({ "type": "message_start", "message": { "content": [] } }))
        }
        Dialect::OpenAi => chunk(json!({ "role": "assistant", "content": null })),
    }
}

pub fn text(dialect: Dialect, index: usize, fragments: &[&str]) -> String {
    match dialect {
        Dialect::Anthropic => {
            let deltas = fragments.iter().map(|text| json!({ "type": "text_delta", "text": text }));
            block(index, json!({ "type": "text", "text": "" }), deltas)
        }
        Dialect::OpenAi => fragments.iter().map(|text| chunk(json!({ "content": text }))).collect(),
    }
}

pub fn call(dialect: Dialect, index: usize, id: &str, name: &str, fragments: &[&str]) -> String {
    match dialect {
        Dialect::Anthropic => {
            let delta = |json| json!({ "type": "input_json_delta", "partial_json": json });
            let start = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
            block(index, start, fragments.iter().map(delta))
        }
        Dialect::OpenAi => {
            let start = json!({ "index": index, "id": id, "function": { "name": name } });
            let rest = fragments
                .iter()
                .map(|it| json!({ "index": index, "function": { "arguments": it } }));
            [start].into_iter().chain(rest).map(|it| chunk(json!({ "tool_calls": [it] }))).collect()
        }
    }
}

pub fn thinking(index: usize, text: &str, signature: Option<&str>) -> String {
    let signature = signature.map(|it| json!({ "type": "signature_delta", "signature": it }));
    let deltas =
        text.split_inclusive(' ').map(|it| json!({ "type": "thinking_delta", "thinking": it }));
    let start = json!({ "type": "thinking", "thinking": "", "signature": "" });
    block(index, start, deltas.chain(signature))
}

pub fn stop(dialect: Dialect, reason: &str) -> String {
    event(match dialect {
        Dialect::Anthropic => {
            json!({ "type": "message_delta", "delta": { "stop_reason": reason } })
        }
        Dialect::OpenAi => {
            json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })
        }
    })
}

pub fn closing(dialect: Dialect) -> String {
    match dialect {
        Dialect::Anthropic => event(json!({ "type": "message_stop" })),
        Dialect::OpenAi => DONE.to_owned(),
    }
}

/// A whole stream that stops for `reason`.
pub fn stopped(dialect: Dialect, content: &[String], reason: &str) -> String {
    [opening(dialect), content.concat(), stop(dialect, reason), closing(dialect)].concat()
}

pub fn whole(dialect: Dialect, content: &[String]) -> String {
    stopped(dialect, content, if dialect == Dialect::Anthropic { "end_turn" } else { "stop" })
}

pub fn hello(dialect: Dialect) -> String {
    whole(dialect, &[text(dialect, 0, &["Hello"])])
}
