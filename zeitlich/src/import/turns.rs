//! Putting messages in the order that every service demands, whatever order they were stored in.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::types::message::valid::repair;
use crate::types::message::{AssistantMessage, Content, Message, Part, ToolCall, ToolResult};

const NO_RESULT: &str = "no result of this call was stored, so its outcome is unknown";
const NO_CALL: &str = "(the result of an earlier tool call follows)";
const NO_PROMPT: &str = "(the start of the conversation was not stored)";

/// What any adapter's messages come down to.
pub(super) enum Imported {
    User(Vec<Content>),
    Reply(AssistantMessage),
    Result { result: ToolResult, tool: Option<String> },
}

/// A call as any adapter stores it.
#[derive(Deserialize)]
#[serde(expecting = "a tool call")]
pub(super) struct Call {
    id: Option<String>,
    name: Option<String>,
    #[serde(alias = "input")]
    args: Option<Box<RawValue>>,
}

impl From<Call> for ToolCall {
    fn from(Call { id, name, args }: Call) -> Self {
        let json = args.as_deref().map_or("", RawValue::get);
        // Arguments that were not JSON are stored as a string.
        let text = serde_json::from_str::<String>(json);
        Self::new(id.unwrap_or_default(), name.unwrap_or_default(), text.as_deref().unwrap_or(json))
    }
}

/// How a result names its call.
#[derive(PartialEq, Eq, Hash)]
enum CallKey {
    Id(String),
    /// For calls without an id.
    Tool(String),
}

#[derive(Default)]
pub(super) struct Turns {
    /// Each call has a result from the start, which the stored one replaces.
    messages: Vec<Message>,
    /// The positions of the results that have not come yet, in the calls' order.
    awaited: HashMap<CallKey, VecDeque<usize>>,
    call_ids: HashSet<String>,
}

impl Turns {
    pub(super) fn push(&mut self, imported: Imported) {
        match imported {
            Imported::User(content) if content.is_empty() => {}
            Imported::User(content) => self.messages.push(Message::from(content)),
            Imported::Reply(reply) => self.reply(reply),
            Imported::Result { result, tool } => self.result(result, tool),
        }
    }

    pub(super) fn finish(self) -> Vec<Message> {
        self.messages
    }

    fn reply(&mut self, mut reply: AssistantMessage) {
        // No service takes back a reply that says nothing.
        if reply.calls().next().is_none() && reply.text().trim().is_empty() {
            return;
        }
        if self.messages.is_empty() {
            self.messages.push(Message::user(NO_PROMPT));
        }
        let position = self.messages.len();
        let (mut results, mut awaited) = (Vec::new(), HashMap::<_, VecDeque<_>>::new());
        for part in &mut reply.parts {
            let Part::Call(call) = part else { continue };
            let key = match call.id.as_str() {
                "" => CallKey::Tool(call.name.clone()),
                id => CallKey::Id(id.to_owned()),
            };
            let at = position + 1 + results.len();
            awaited.entry(key).or_default().push_back(at);
            repair(call, at as u32, |id| self.call_ids.insert(id.to_owned()));
            results.push(Message::Tool(ToolResult::error(&call.id, NO_RESULT)));
        }
        // An id that is used again means the newer call.
        self.awaited.extend(awaited);
        self.messages.push(Message::Assistant(reply));
        self.messages.extend(results);
    }

    fn result(
        &mut self,
        ToolResult { call_id, mut content, is_error, .. }: ToolResult,
        tool: Option<String>,
    ) {
        let mut links = [CallKey::Id(call_id)].into_iter().chain(tool.map(CallKey::Tool));
        let position = links.find_map(|key| self.awaited.get_mut(&key)?.pop_front());
        if let Some(Message::Tool(place)) = position.and_then(|at| self.messages.get_mut(at)) {
            place.content = content;
            place.is_error = is_error;
        } else {
            content.insert(0, Content::Text(NO_CALL.to_owned()));
            self.messages.push(Message::from(content));
        }
    }
}
