//! Reading messages that are almost JSON. The client would drop them, and wait for ever.

use std::borrow::Cow;

use rmcp::model::ServerJsonRpcMessage;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

/// What Python writes for the numbers that JSON lacks.
const NO_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// What a tool's result may have. The client takes one with more for another kind of result.
const RESULT_FIELDS: [&str; 6] =
    ["content", "inputRequests", "isError", "requestState", "resultType", "structuredContent"];

/// The message in a form that can be read. An answer that has none becomes an error for its request.
pub(super) fn readable(text: &str) -> Cow<'_, str> {
    let (mut mended, mut json) = (Cow::Borrowed(text), serde_json::from_str(text));
    if json.is_err() {
        mended = as_json(text.trim_start_matches('\u{feff}')).into();
        json = serde_json::from_str(&mended);
    }
    if let Some(plain) = json.ok().and_then(without_extras) {
        mended = plain.to_string().into();
    }
    let Err(why) = serde_json::from_str::<ServerJsonRpcMessage>(&mended) else { return mended };

    #[derive(Deserialize)]
    struct Envelope {
        id: Value,
        method: Option<IgnoredAny>,
        jsonrpc: Option<IgnoredAny>,
        result: Option<IgnoredAny>,
    }
    match serde_json::from_str(&mended) {
        // A line of a server's log may have an id too.
        Ok(Envelope { id, method: None, jsonrpc, result }) if jsonrpc.or(result).is_some() => {
            let why = if why.is_data() { "it is not JSON-RPC".to_owned() } else { why.to_string() };
            let error =
                json!({"code": -32603, "message": format!("its answer cannot be read: {why}")});
            Cow::Owned(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string())
        }
        _ => Cow::Borrowed(text),
    }
}

/// The message without the fields that would mislead the client, if it has such.
fn without_extras(mut message: Map<String, Value>) -> Option<Value> {
    let before = message.len();
    if message.contains_key("result") && message.contains_key("error") {
        message.retain(|_, field| !field.is_null());
    }
    let mut has_changed = message.len() < before;
    if let Some(Value::Object(result)) = message.get_mut("result")
        && result.get("content").is_some_and(Value::is_array)
    {
        let before = result.len();
        result.retain(|name, _| RESULT_FIELDS.contains(&name.as_str()));
        has_changed |= result.len() < before;
    }
    has_changed.then(|| message.into())
}

/// Replaces half surrogate pairs, bare control characters and [`NO_NUMBERS`].
fn as_json(text: &str) -> String {
    let (mut json, mut rest, mut in_string) = (String::with_capacity(text.len()), text, false);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let mut replacement = None;
        match next {
            '"' => in_string = !in_string,
            '\\' if in_string => match (code_unit(rest), rest.get(6..).and_then(code_unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => length = 12,
                (Some(0xd800..0xe000), _) => (length, replacement) = (6, Some("\u{fffd}".into())),
                _ => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            },
            ..' ' if in_string => replacement = Some(format!("\\u{:04x}", u32::from(next))),
            _ if in_string => {}
            _ => {
                if let Some(word) = NO_NUMBERS.iter().find(|word| rest.starts_with(**word)) {
                    (length, replacement) = (word.len(), Some(format!("\"{word}\"")));
                }
            }
        }
        json.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    json
}

/// The number in a `\uXXXX` at the start.
fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_a_log_answers_no_request() {
        let line = r#"{"level":"info","id":3}"#;
        assert_eq!(readable(line), line);
    }

    #[test]
    fn any_string_reads_as_a_lossy_decoder_reads_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let units = [0xd83d, 0xde00, 0x5c, 0x22, 0x75, 0x4e, 0x9, 0xe9];
        for _ in 0..2000 {
            let text: Vec<u16> = (0..random.usize(..8)).map(|_| units[random.usize(..8)]).collect();
            let written = text.iter().map(|&unit| match char::from_u32(unit.into()) {
                Some(letter @ ('\\' | '"')) => format!("\\{letter}"),
                Some(letter) => letter.to_string(),
                None => format!("\\u{unit:x}"),
            });
            let json = as_json(&format!("[\"{}\", NaN]", written.collect::<String>()));
            let read: [String; 2] = serde_json::from_str(&json).unwrap();
            assert_eq!(read, [&String::from_utf16_lossy(&text), "NaN"]);
        }
    }
}
