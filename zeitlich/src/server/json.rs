//! Runs, messages and errors in the API's JSON, for routes and commands of your own.
//!
//! The manual's page on the server has the fields. Later versions may add some.
//!
//! An error here has its whole cause, which the API's own routes keep from their callers.

use std::fmt::Display;

use serde_json::{Value, json};

use super::error::ApiError;
use crate::journal::{Entry, Fact};
use crate::message::{
    Citation, Content, DocumentSource, Message, SubagentRun, ToolCall, UserMessage,
};
use crate::util::time::{instant, millis};
use crate::{Error, Event, EventKind, Exit, Failure, Kept, PendingItem, RunInfo, RunStatus};

/// The body with which the API answers `error`.
pub fn error(error: &Error) -> Value {
    ApiError::from(error).json()
}

/// The same form, for a refusal with a code of your own.
pub fn refusal(code: &str, message: impl Display) -> Value {
    super::error::body(code, message)
}

/// A run.
pub fn run(run: &RunInfo) -> Value {
    let (exit, error) = match &run.status {
        RunStatus::Stopped(exit) => (Some(exit), exit.failure().map(failure)),
        RunStatus::WaitingForStore(why) => (None, Some(error(&why.clone().into())["error"].take())),
        _ => (None, None),
    };
    json!({
        "run_id": run.run_id,
        "thread_id": run.thread_id,
        "parent": run.parent,
        "root": run.root,
        "forked_from": run.forked_from.as_ref().map(|it| json!({"run_id": it.run_id, "turn": it.turn})),
        "agent": run.agent,
        "is_workflow": run.is_workflow,
        "handed_to": run.handed_to,
        "title": run.title,
        "status": run.status.name(),
        "exit_reason": exit.map(Exit::reason),
        "error": error,
        "started_at": instant(run.started_at),
        "worked_ms": millis(run.worked),
        "text": run.text,
        "turns": run.turns,
        "usage": run.usage,
        "positions": {"from": run.messages.start, "to": run.messages.end},
        "metadata": run.metadata,
        "pending": pending(&run.pending),
        "sandbox_id": run.sandbox_id,
        "kept": run.kept.iter().map(kept).collect::<Value>(),
    })
}

/// Why a run failed or stalled, in the form of a refusal's `error`.
pub fn failure(failure: &Failure) -> Value {
    json!({"code": failure.kind(), "message": failure.to_string()})
}

/// Something that outlives a run, without a snapshot's data, which only its provider understands.
pub fn kept(kept: &Kept) -> Value {
    let (kind, agent, snapshot, turn) = match kept {
        Kept::Sandbox { agent, provider, id, paused, .. } => {
            return json!({
                "kind": "sandbox",
                "agent": agent,
                "provider": provider,
                "sandbox_id": id,
                "paused": paused,
            });
        }
        Kept::Request { agent, provider, request, .. } => {
            return json!({"kind": "request", "agent": agent, "provider": provider, "key": request.key});
        }
        Kept::Snapshot { agent, snapshot, .. } => ("snapshot", agent, snapshot, None),
        Kept::BaseSnapshot { agent, snapshot, .. } => ("base_snapshot", agent, snapshot, None),
        Kept::Checkpoint { agent, snapshot, turn, .. } => {
            ("checkpoint", agent, snapshot, Some(turn))
        }
        #[expect(unreachable_patterns)]
        _ => return json!({"kind": "unknown"}),
    };
    json!({
        "kind": kind,
        "agent": agent,
        "provider": snapshot.provider,
        "sandbox_id": snapshot.sandbox_id,
        "taken_at": instant(snapshot.taken_at),
        "turn": turn,
    })
}

/// What a run waits for.
pub fn pending(items: &[PendingItem]) -> Value {
    let item = |item: &PendingItem| {
        json!({
            "id": item.id,
            "kind": item.kind,
            "run_id": item.run_id,
            "agent": item.agent,
            "tool": item.tool,
            "arguments": item.arguments,
            "reason": item.reason,
            "url": item.url,
            "form": item.form,
            "deadline": item.deadline.map(instant),
        })
    };
    items.iter().map(item).collect()
}

/// A message, without what only a model service understands, such as signatures.
pub fn message(position: u32, message: &Message) -> Value {
    let text = message.text();
    match message {
        Message::User(UserMessage { content, .. }) => json!({
            "position": position,
            "role": "user",
            "text": text,
            "attachments": attachments(content),
        }),
        Message::Assistant(reply) => json!({
            "position": position,
            "role": "assistant",
            "text": text,
            "thinking": reply.thinking(),
            "citations": reply.citations.iter().map(|it| citation(it, &text)).collect::<Value>(),
            "model": reply.model,
            "served_model": reply.receipt.as_ref().and_then(|it| it.model.as_ref()),
            "response_id": reply.receipt.as_ref().and_then(|it| it.id.as_ref()),
            "usage": reply.receipt.as_ref().map(|it| it.usage),
            "calls": reply.calls().map(call).collect::<Value>(),
        }),
        Message::Tool(result) => json!({
            "position": position,
            "role": "tool",
            "text": result.text(),
            "attachments": attachments(&result.content),
            "call_id": result.call_id,
            "is_error": result.is_error,
            "subagent": result.subagent.as_deref().map(subagent),
        }),
        #[expect(unreachable_patterns)]
        _ => json!({"position": position, "role": "unknown", "text": text}),
    }
}

/// With the text that it belongs to, since few languages count in bytes.
fn citation(citation: &Citation, text: &str) -> Value {
    let passage = text.get(citation.span.clone()).map(|it| crate::util::text::excerpt(it, 2000));
    json!({"url": citation.url, "title": citation.title, "text": passage})
}

/// The arguments stay text: they may not be JSON, and a browser would round their numbers.
fn call(call: &ToolCall) -> Value {
    json!({"id": call.id, "name": call.name, "arguments": call.arguments()})
}

fn subagent(child: &SubagentRun) -> Value {
    json!({"agent": child.agent, "run_id": child.run_id, "thread_id": child.thread_id})
}

fn attachments(content: &[Content]) -> Value {
    let attachment = |content: &Content| match content {
        Content::Text(_) => None,
        Content::Image(image) => {
            Some(json!({"type": "image", "media_type": image.media_type(), "data": image.base64()}))
        }
        Content::Document(document) => Some(match document.source() {
            DocumentSource::Pdf(pdf) => {
                json!({"type": "pdf", "name": document.name(), "data": pdf.base64()})
            }
            DocumentSource::Text(text) => {
                json!({"type": "text", "name": document.name(), "text": text})
            }
            #[expect(unreachable_patterns)]
            _ => return None,
        }),
        #[expect(unreachable_patterns)]
        _ => None,
    };
    content.iter().filter_map(attachment).collect()
}

pub(super) fn entry(entry: &Entry) -> Value {
    let mut shown = match &entry.fact {
        Fact::Stopped { exit, .. } => json!({
            "type": "stopped",
            "exit_reason": exit.reason(),
            "error": exit.failure().map(failure),
        }),
        fact => json!(fact),
    };
    shown["id"] = entry.number.into();
    shown["run_id"] = json!(entry.run_id);
    shown["at"] = instant(entry.at).into();
    shown["took_ms"] = millis(entry.took).into();
    shown
}

/// None for an event that the journal tells of too.
pub(super) fn passing(Event { run_id, kind, .. }: &Event) -> Option<Value> {
    let mut shown = match kind {
        EventKind::Text(text) => json!({"type": "text", "text": text}),
        EventKind::Thinking(text) => json!({"type": "thinking", "text": text}),
        EventKind::DiscardText => json!({"type": "discard_text"}),
        EventKind::Retrying { cause, wait, .. } => {
            json!({"type": "retrying", "cause": cause, "wait_ms": millis(*wait)})
        }
        EventKind::ToolStarted { call, .. } => json!({"type": "tool_started", "call_id": call.id}),
        EventKind::ToolProgress { call_id, message, .. } => {
            json!({"type": "tool_progress", "call_id": call_id, "text": message})
        }
        _ => return None,
    };
    shown["run_id"] = json!(run_id);
    Some(shown)
}
