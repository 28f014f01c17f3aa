//! The rules of a thread that every model service takes.

use std::collections::HashSet;

use super::{Message, ToolCall};

/// Says why model services would refuse a thread that starts with these messages.
pub(crate) fn is_valid(thread: &[Message]) -> Result<(), String> {
    if !matches!(thread.first(), None | Some(Message::User(_))) {
        return Err("a thread must start with a prompt".to_owned());
    }
    let mut messages = thread.iter();
    let mut ids = HashSet::new();
    while let Some(message) = messages.next() {
        match message {
            Message::Tool(result) => return Err(format!("`{}` answers no call", result.call_id)),
            Message::Assistant(reply) if reply.calls().next().is_some() => {
                for ToolCall { id, .. } in reply.calls() {
                    if id.is_empty() || !ids.insert(id) {
                        return Err(format!("the call id `{id}` is empty or repeated"));
                    }
                    if !matches!(messages.next(), Some(Message::Tool(it)) if it.call_id == *id) {
                        return Err(format!("the call `{id}` lacks its result"));
                    }
                }
            }
            Message::Assistant(reply) if reply.text().trim().is_empty() => {
                return Err("a reply is empty".to_owned());
            }
            Message::Assistant(_) | Message::User(_) => {}
        }
    }
    Ok(())
}

/// Whether every service takes this as the name of a tool.
pub(crate) const fn is_name(name: &str) -> bool {
    let mut valid = matches!(name.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..]);
    let mut bytes = name.as_bytes();
    while let [byte, rest @ ..] = bytes {
        valid &= matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-');
        bytes = rest;
    }
    valid && name.len() <= 64
}

/// Gives a call an id and a name that every service takes back. `position` is its result's, and
/// `reserve` says if an id is free.
pub(crate) fn repair(call: &mut ToolCall, position: u32, mut reserve: impl FnMut(&str) -> bool) {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    if !((1..=40).contains(&call.id.len()) && call.id.bytes().all(plain) && reserve(&call.id)) {
        let mut ids = (0_u64..).map(|n| format!("call_{position}_{n}"));
        call.id = ids.find(|id| reserve(id)).unwrap_or_default();
    }
    if !is_name(&call.name) {
        "unknown_tool".clone_into(&mut call.name);
    }
}
