//! The messages as a client holds them, and the events that keep it so.
//!
//! A message is named by its place in its thread. So streamed text, the stored reply and a later
//! snapshot all have one id.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::input::{Input, OWN_ID};
use crate::RunId;

/// How the library's own notes to the model begin.
const NOTE: &str = "[Note: ";

pub(super) struct Chat {
    root: RunId,
    /// Each with its run and its position.
    messages: Vec<(RunId, u32, Value)>,
    /// The user's messages in the request that no stored one has matched yet, with their texts.
    unmatched: Vec<(String, Value)>,
    /// Those of them that are on their way into the thread.
    on_their_way: HashSet<String>,
    /// The ids that the client has, in its order.
    held: Vec<String>,
    /// The ids among them that are a subagent's, or no part of the thread.
    foreign: HashSet<String>,
    drafts: HashMap<RunId, Draft>,
    /// Where each run's next message goes.
    next: HashMap<RunId, u32>,
    pub(super) events: Vec<Value>,
}

/// A reply as far as it has been streamed.
#[derive(Default)]
struct Draft {
    position: u32,
    thinking: String,
    text: String,
    open: Option<Piece>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Piece {
    Thinking,
    Text,
}

impl Chat {
    pub(super) fn new(root: RunId, input: &Input) -> Self {
        let sent =
            input.messages.iter().filter(|it| it.role == "user" && !it.id.starts_with(OWN_ID));
        let foreign = input
            .messages
            .iter()
            .filter(|it| it.subagent_run_id.is_some() || !is_of_thread(&it.role));
        Self {
            root,
            messages: Vec::new(),
            unmatched: sent
                .map(|it| (it.text(), json!({"id": it.id, "role": "user", "content": it.content})))
                .collect(),
            on_their_way: input.newest().map(|it| it.id.clone()).collect(),
            held: input.messages.iter().map(|it| it.id.clone()).collect(),
            foreign: foreign.map(|it| it.id.clone()).collect(),
            drafts: HashMap::new(),
            next: HashMap::new(),
            events: Vec::new(),
        }
    }

    /// The id of a call, which is unique only in its own thread.
    pub(super) fn call_id(&self, run: &RunId, id: &str) -> String {
        if *run == self.root { id.to_owned() } else { format!("{run}-{id}") }
    }

    pub(super) fn subagent<'a>(&self, run: &'a RunId) -> Option<&'a RunId> {
        (*run != self.root).then_some(run)
    }

    /// The id of the call whose result goes to `position`, and that of its message.
    pub(super) fn call_for(&self, run: &RunId, position: u32) -> Option<(&Value, &Value)> {
        let mut earlier =
            self.messages.iter().rev().filter(|(of, at, _)| of == run && *at < position);
        let (_, at, reply) = earlier.find(|(.., message)| message["role"] == "assistant")?;
        Some((&reply["toolCalls"].get((position - at - 1) as usize)?["id"], &reply["id"]))
    }

    fn id(&self, run: &RunId, position: u32, piece: Piece) -> String {
        let suffix = if piece == Piece::Thinking { "-thinking" } else { "" };
        format!("{OWN_ID}{}{suffix}", self.call_id(run, &position.to_string()))
    }

    fn emit(&mut self, run: &RunId, mut event: Value) {
        event["subagentRunId"] = json!(self.subagent(run));
        self.events.push(event);
    }

    /// Takes in a stored message, given in the API's JSON, and tells the client of it if `is_news`.
    pub(super) fn add(&mut self, run: &RunId, position: u32, message: &Value, is_news: bool) {
        let (id, text) =
            (self.id(run, position, Piece::Text), message["text"].as_str().unwrap_or_default());
        let next = self.next.entry(run.clone()).or_default();
        *next = (*next).max(position + 1);
        match message["role"].as_str() {
            Some("assistant") => self.add_reply(run, position, message, is_news),
            Some("tool") => {
                let call = self.call_id(run, message["call_id"].as_str().unwrap_or_default());
                let error = (message["is_error"] == true).then_some(text);
                self.keep(run, position, json!({"id": id, "role": "tool", "toolCallId": call, "content": text, "error": error}));
                if is_news {
                    self.emit(run, json!({"type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call, "content": text}));
                    self.held.push(id);
                }
            }
            // A subagent's prompt is in its call.
            _ if *run != self.root => {}
            _ if let Some(own) =
                self.unmatched.iter().position(|(sent, _)| sent.trim() == text.trim())
                && !self.held.contains(&id) =>
            {
                let (_, own) = self.unmatched.remove(own);
                self.keep(run, position, own);
            }
            _ if text.starts_with(NOTE) => {}
            _ => {
                self.keep(run, position, json!({"id": id, "role": "user", "content": text}));
                if is_news {
                    self.emit(
                        run,
                        json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "user"}),
                    );
                    self.emit(
                        run,
                        json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": text}),
                    );
                    self.emit(run, json!({"type": "TEXT_MESSAGE_END", "messageId": id}));
                    self.held.push(id);
                }
            }
        }
    }

    fn add_reply(&mut self, run: &RunId, position: u32, reply: &Value, is_news: bool) {
        let [thinking, text] =
            ["thinking", "text"].map(|field| reply[field].as_str().unwrap_or_default());
        let id = self.id(run, position, Piece::Text);
        let call = |call: &Value| {
            let id = self.call_id(run, call["id"].as_str().unwrap_or_default());
            json!({"id": id, "type": "function", "function": {"name": call["name"], "arguments": call["arguments"]}})
        };
        let calls = Vec::from_iter(reply["calls"].as_array().into_iter().flatten().map(call));
        if is_news {
            self.complete(run, position, thinking, text);
            for call in &calls {
                let (call, function) = (&call["id"], &call["function"]);
                self.emit(run, json!({"type": "TOOL_CALL_START", "toolCallId": call, "toolCallName": function["name"], "parentMessageId": id}));
                self.emit(run, json!({"type": "TOOL_CALL_ARGS", "toolCallId": call, "delta": function["arguments"]}));
                self.emit(run, json!({"type": "TOOL_CALL_END", "toolCallId": call}));
            }
            self.hold(id.clone());
        }
        if !thinking.is_empty() {
            let id = self.id(run, position, Piece::Thinking);
            self.keep(run, position, json!({"id": id, "role": "reasoning", "content": thinking}));
        }
        let (text, calls) =
            (Some(text).filter(|it| !it.is_empty()), Some(calls).filter(|it| !it.is_empty()));
        self.keep(
            run,
            position,
            json!({"id": id, "role": "assistant", "content": text, "toolCalls": calls}),
        );
    }

    /// Streams what the client lacks of a reply. If it has something else, that is taken back first.
    fn complete(&mut self, run: &RunId, position: u32, thinking: &str, text: &str) {
        let is_its_start = |it: &Draft| it.position == position && text.starts_with(&it.text);
        if !self.drafts.get(run).is_none_or(is_its_start) {
            self.discard(run);
        }
        let draft = self
            .drafts
            .entry(run.clone())
            .or_insert_with(|| Draft { position, ..Draft::default() });
        let rest_of_thinking =
            thinking.strip_prefix(&draft.thinking).filter(|_| draft.text.is_empty());
        let rest = &text[draft.text.len()..];
        self.stream(run, Piece::Thinking, rest_of_thinking.unwrap_or_default());
        self.stream(run, Piece::Text, rest);
        self.close(run);
        self.drafts.remove(run);
    }

    pub(super) fn stream(&mut self, run: &RunId, piece: Piece, delta: &str) {
        if delta.is_empty() {
            return;
        }
        let position = self.next.get(run).copied().unwrap_or_default();
        let draft = self
            .drafts
            .entry(run.clone())
            .or_insert_with(|| Draft { position, ..Draft::default() });
        let (is_open, position) = (draft.open == Some(piece), draft.position);
        *(if piece == Piece::Text { &mut draft.text } else { &mut draft.thinking }) += delta;
        let id = self.id(run, position, piece);
        let (kind, role) =
            if piece == Piece::Text { ("TEXT", "assistant") } else { ("REASONING", "reasoning") };
        if !is_open {
            self.close(run);
            if piece == Piece::Thinking {
                self.emit(run, json!({"type": "REASONING_START", "messageId": id}));
            }
            self.emit(
                run,
                json!({"type": format!("{kind}_MESSAGE_START"), "messageId": id, "role": role}),
            );
            self.drafts.entry(run.clone()).or_default().open = Some(piece);
            self.hold(id.clone());
        }
        self.emit(
            run,
            json!({"type": format!("{kind}_MESSAGE_CONTENT"), "messageId": id, "delta": delta}),
        );
    }

    fn close(&mut self, run: &RunId) {
        let Some((piece, position)) =
            self.drafts.get_mut(run).and_then(|it| Some((it.open.take()?, it.position)))
        else {
            return;
        };
        let id = self.id(run, position, piece);
        let ends: &[_] = if piece == Piece::Text {
            &["TEXT_MESSAGE_END"]
        } else {
            &["REASONING_MESSAGE_END", "REASONING_END"]
        };
        for end in ends {
            self.emit(run, json!({"type": end, "messageId": id}));
        }
    }

    /// Takes back what has been streamed of a reply that will not be stored. A client would append
    /// the next attempt to it.
    pub(super) fn discard(&mut self, run: &RunId) {
        if self.drafts.contains_key(run) {
            self.snapshot();
        }
    }

    pub(super) fn rewind(&mut self, run: &RunId, position: u32, is_news: bool) {
        self.messages.retain(|(of, at, _)| of != run || *at < position);
        self.next.insert(run.clone(), position);
        if is_news {
            self.snapshot();
        }
    }

    /// Whether the client has the thread's messages and no others, by their ids.
    pub(super) fn is_in_step(&self) -> bool {
        let all = self.all();
        let own = all.iter().filter(|it| {
            it["subagentRunId"].is_null() && it["role"].as_str().is_some_and(is_of_thread)
        });
        let held = self.held.iter().filter(|id| !self.foreign.contains(*id));
        HashSet::<&str>::from_iter(own.filter_map(|it| it["id"].as_str()))
            == held.map(String::as_str).collect()
    }

    /// Has the client drop all else, with what is being streamed.
    pub(super) fn snapshot(&mut self) {
        for run in Vec::from_iter(self.drafts.keys().cloned()) {
            self.close(&run);
        }
        self.drafts.clear();
        let messages = Vec::from_iter(self.all().into_iter().cloned());
        let ids =
            Vec::from_iter(messages.iter().filter_map(|it| Some(it["id"].as_str()?.to_owned())));
        let stay = HashSet::<&String>::from_iter(&ids);
        // A client keeps its order, and appends what is new to it.
        if !self.held.iter().filter(|id| stay.contains(id)).zip(&ids).all(|(held, id)| held == id) {
            self.events.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": []}));
        }
        self.events.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": messages}));
        self.held = ids;
    }

    fn all(&self) -> Vec<&Value> {
        let is_on_its_way =
            |it: &&Value| it["id"].as_str().is_some_and(|id| self.on_their_way.contains(id));
        let on_their_way = self.unmatched.iter().map(|(_, message)| message).filter(is_on_its_way);
        self.messages.iter().map(|(.., message)| message).chain(on_their_way).collect()
    }

    fn keep(&mut self, run: &RunId, position: u32, mut message: Value) {
        message["subagentRunId"] = json!(self.subagent(run));
        self.messages.push((run.clone(), position, without_nulls(message)));
    }

    fn hold(&mut self, id: String) {
        if !self.held.iter().rev().any(|held| *held == id) {
            self.held.push(id);
        }
    }
}

fn is_of_thread(role: &str) -> bool {
    matches!(role, "user" | "assistant" | "tool")
}

/// The protocol leaves out what is absent, and its clients refuse a null.
pub(super) fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    object
}
