//! Runs, messages and errors in the API's JSON, for routes and commands of your own.
//!
//! The manual's page on the server has the fields. Later versions may add some.
//!
//! An error here has its whole cause, which the API's own routes keep from their callers.

use std::fmt::Display;

use serde_json::{Value, json};

use super::error::ApiError;
use super::shapes::{self, Attached, Role};
use crate::journal::{Entry, Fact};
use crate::message::{
    Citation, Content, DocumentSource, Message, SubagentRun, ToolCall, UserMessage,
};
use crate::sandbox::SandboxSnapshot;
use crate::util::text::excerpt;
use crate::util::time::{instant, millis};
use crate::{
    DecisionInfo, Error, Event, EventKind, Exit, Failure, Kept, PendingItem, RunId, RunInfo,
    RunStatus, SandboxId, Spending, Usage, Verdict,
};

/// The body with which the API answers `error`.
pub fn error(error: &Error) -> Value {
    ApiError::from(error).json()
}

/// The same form, for a refusal with a code of your own.
pub fn refusal(code: &str, message: impl Display) -> Value {
    json!(shapes::Refusal { error: super::error::shape(code, message) })
}

/// A run.
pub fn run(run: &RunInfo) -> Value {
    let (exit, error) = match &run.status {
        RunStatus::Stopped(exit) => (Some(exit), exit.failure().map(failure_shape)),
        RunStatus::WaitingForStore(why) => (None, Some(super::error::shape("store", why))),
        _ => (None, None),
    };
    let sent = run.sent.iter().map(|it| shapes::Sent {
        message_id: &it.id,
        text: &it.text,
        is_in_thread: it.is_in_thread,
    });
    json!(shapes::Run {
        run_id: run.run_id.as_str(),
        thread_id: run.thread_id.as_str(),
        parent: run.parent.as_ref().map(RunId::as_str),
        root: run.root.as_str(),
        forked_from: (run.forked_from.as_ref())
            .map(|it| shapes::ForkPoint { run_id: it.run_id.as_str(), turn: it.turn }),
        agent: &run.agent,
        is_workflow: run.is_workflow,
        handed_to: run.handed_to.as_deref(),
        title: &run.title,
        status: run.status.name(),
        exit_reason: exit.map(Exit::reason),
        error,
        started_at: instant(run.started_at),
        worked_ms: millis(run.worked),
        text: &run.text,
        turns: run.turns,
        usage: run.usage.into(),
        cost_usd: run.usage.cost_usd(),
        positions: shapes::Positions { from: run.messages.start, to: run.messages.end },
        metadata: &run.metadata,
        pending: run.pending.iter().map(item).collect(),
        sent: sent.collect(),
        sandbox_id: run.sandbox_id.as_ref().map(SandboxId::as_str),
        kept: run.kept.iter().map(kept_shape).collect(),
    })
}

/// The tokens, without their cost.
pub fn usage(usage: Usage) -> Value {
    json!(shapes::Usage::from(usage))
}

/// What a tenant has spent, with the sums.
pub fn spending(all: &[Spending]) -> Value {
    let day = |it: &Spending| {
        let day = instant(it.day).chars().take_while(|it| *it != 'T').collect();
        json!(shapes::Spending {
            day,
            model: &it.model,
            usage: it.usage.into(),
            cost_usd: it.usage.cost_usd()
        })
    };
    let sum: Usage = all.iter().map(|it| it.usage).sum();
    json!(shapes::Spent {
        days: all.iter().map(day).collect(),
        usage: sum.into(),
        cost_usd: sum.cost_usd()
    })
}

/// A decision that was taken.
pub fn decision(decision: &DecisionInfo) -> Value {
    let (verdict, text) = match &decision.verdict {
        Verdict::Approve => ("approve", None),
        Verdict::Deny(reason) => ("deny", Some(reason.as_str())),
        Verdict::Answer(text) => ("answer", Some(text.as_str())),
        Verdict::TimeUp => ("time_up", None),
        #[expect(unreachable_patterns)]
        _ => ("unknown", None),
    };
    json!(shapes::Decision {
        item: &decision.item,
        run_id: decision.run_id.as_ref().map(RunId::as_str),
        tool: decision.tool.as_deref(),
        call_id: decision.call_id.as_deref(),
        verdict,
        text,
        arguments: decision.arguments.as_deref(),
        by: decision.by.as_deref(),
        note: decision.note.as_deref(),
        at: decision.at.map(instant),
    })
}

/// Why a run failed or stalled, in the form of a refusal's `error`.
pub fn failure(failure: &Failure) -> Value {
    json!(failure_shape(failure))
}

fn failure_shape(failure: &Failure) -> shapes::Error {
    let code = json!(failure.kind()).as_str().unwrap_or_default().to_owned();
    shapes::Error { code, message: failure.to_string(), id: None }
}

/// Something that outlives a run, without a snapshot's data, which only its provider understands.
pub fn kept(kept: &Kept) -> Value {
    json!(kept_shape(kept))
}

fn kept_shape<'a>(kept: &'a Kept) -> shapes::Kept<'a> {
    let taken = |agent: &'a String, snapshot: &'a SandboxSnapshot, turn| shapes::Snapshot {
        agent,
        provider: &snapshot.provider,
        sandbox_id: snapshot.sandbox_id.as_str(),
        taken_at: instant(snapshot.taken_at),
        turn,
    };
    match kept {
        Kept::Sandbox { agent, provider, id, paused, .. } => {
            shapes::Kept::Sandbox { agent, provider, sandbox_id: id.as_str(), paused: *paused }
        }
        Kept::Request { agent, provider, request, .. } => {
            shapes::Kept::Request { agent, provider, key: &request.key }
        }
        Kept::Snapshot { agent, snapshot, .. } => {
            shapes::Kept::Snapshot(taken(agent, snapshot, None))
        }
        Kept::BaseSnapshot { agent, snapshot, .. } => {
            shapes::Kept::BaseSnapshot(taken(agent, snapshot, None))
        }
        Kept::Checkpoint { agent, snapshot, turn, .. } => {
            shapes::Kept::Checkpoint(taken(agent, snapshot, Some(*turn)))
        }
        #[expect(unreachable_patterns)]
        _ => shapes::Kept::Unknown,
    }
}

/// What a run waits for.
pub fn pending(items: &[PendingItem]) -> Value {
    json!(Vec::from_iter(items.iter().map(item)))
}

fn item(item: &PendingItem) -> shapes::Item<'_> {
    shapes::Item {
        id: &item.id,
        kind: item.kind,
        run_id: item.run_id.as_str(),
        agent: &item.agent,
        tool: &item.tool,
        call_id: item.call_id.as_deref(),
        arguments: &item.arguments,
        reason: item.reason.as_deref(),
        url: item.url.as_deref(),
        form: item.form.as_deref(),
        deadline: item.deadline.map(instant),
    }
}

/// A message, without what only a model service understands, such as signatures.
pub fn message(position: u32, message: &Message) -> Value {
    let text = &message.text();
    let role = match message {
        Message::User(UserMessage { content, .. }) => {
            Role::User { attachments: attachments(content) }
        }
        Message::Assistant(reply) => {
            let receipt = reply.receipt.as_deref();
            Role::Assistant {
                thinking: reply.thinking(),
                citations: reply.citations.iter().map(|it| citation(it, text)).collect(),
                model: &reply.model,
                served_model: receipt.and_then(|it| it.model.as_deref()),
                response_id: receipt.and_then(|it| it.id.as_deref()),
                usage: receipt.map(|it| it.usage.into()),
                cost_usd: receipt.and_then(|it| it.usage.cost_usd()),
                calls: reply.calls().map(call).collect(),
            }
        }
        Message::Tool(result) => Role::Tool {
            attachments: attachments(&result.content),
            call_id: &result.call_id,
            is_error: result.is_error,
            subagent: result.subagent.as_deref().map(subagent),
        },
        #[expect(unreachable_patterns)]
        _ => Role::Unknown,
    };
    json!(shapes::Message { position, text, role })
}

/// With the text that it belongs to, since few languages count in bytes.
fn citation<'a>(citation: &'a Citation, text: &str) -> shapes::Citation<'a> {
    let text = text.get(citation.span.clone()).map(|it| excerpt(it, 2000).into_owned());
    shapes::Citation { url: &citation.url, title: &citation.title, text }
}

fn call(call: &ToolCall) -> shapes::Call<'_> {
    shapes::Call { id: &call.id, name: &call.name, arguments: call.arguments() }
}

fn subagent(child: &SubagentRun) -> shapes::Subagent<'_> {
    shapes::Subagent {
        agent: &child.agent,
        run_id: child.run_id.as_str(),
        thread_id: child.thread_id.as_str(),
    }
}

fn attachments<'a>(content: &'a [Content]) -> Vec<Attached<'a>> {
    let attachment = |content: &'a Content| match content {
        Content::Text(_) => None,
        Content::Image(image) => {
            Some(Attached::Image { media_type: image.media_type(), data: image.base64() })
        }
        Content::Document(document) => Some(match document.source() {
            DocumentSource::Pdf(pdf) => Attached::Pdf { name: document.name(), data: pdf.base64() },
            DocumentSource::Text(text) => Attached::Text { name: document.name(), text },
            #[expect(unreachable_patterns)]
            _ => return None,
        }),
        #[expect(unreachable_patterns)]
        _ => None,
    };
    content.iter().filter_map(attachment).collect()
}

pub(super) fn entry(entry: &Entry) -> Value {
    let mut fact = match &entry.fact {
        Fact::Stopped { exit, .. } => json!({
            "type": "stopped",
            "exit_reason": exit.reason(),
            "error": exit.failure().map(failure),
        }),
        fact => json!(fact),
    };
    if let Fact::Reply { usage: spent, .. } | Fact::Compacted { usage: spent, .. } = entry.fact {
        (fact["usage"], fact["cost_usd"]) = (usage(spent), spent.cost_usd().into());
    }
    json!(shapes::Event {
        id: entry.number,
        run_id: entry.run_id.as_str(),
        at: instant(entry.at),
        took_ms: millis(entry.took),
        fact: fact.as_object_mut().map(std::mem::take).unwrap_or_default(),
    })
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
