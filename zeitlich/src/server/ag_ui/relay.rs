//! Telling one request's client what happens, until the run stands still.

use std::pin::pin;
use std::time::{Duration, Instant};

use axum::response::sse;
use serde_json::{Value, json};

use super::super::access::{CallerRuntime, is_callers_call};
use super::super::error::ApiError;
use super::super::json;
use super::super::stream::{Client, Gone};
use super::chat::{Chat, Piece, without_nulls};
use super::input::Input;
use super::interrupts::interrupt;
use crate::journal::{Entry, Fact};
use crate::message::Message;
use crate::{
    Error, EventKind, Exit, Feed, Outcome, PendingItem, PendingKind, RunHandle, RunId, RunInfo,
    Runtime, Update,
};

/// The state is read with its whole thread, so not after each of many quick calls.
const STATE_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Relay {
    access: CallerRuntime,
    /// The client's ids for the thread and for this request.
    names: (String, String),
    run: RunInfo,
    feed: Feed,
    /// The number of the last entry that the feed has given.
    read: u32,
    chat: Chat,
    /// In the order in which they began.
    subagents: Vec<Subagent>,
    state: Value,
    state_read_at: Instant,
}

struct Subagent {
    run_id: RunId,
    started: Value,
    /// Whether this client has been told of its start, and not of its end.
    is_open: bool,
    has_ended: bool,
}

enum Break {
    Gone,
    Failed(Error),
}

impl From<Gone> for Break {
    fn from(_: Gone) -> Self {
        Self::Gone
    }
}

impl From<Error> for Break {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// `known` is a length that it has had.
pub(super) async fn journal_length(
    runtime: &Runtime,
    run: &RunId,
    known: u32,
) -> Result<u32, Error> {
    let mut journal = runtime.journal(run).await?;
    journal.seek_after(known);
    Ok(journal.read(u32::MAX).await?.last().map_or(known, |last| last.number))
}

impl Relay {
    /// The journal's first `stored` entries are from before the request, and so no news.
    pub(super) async fn new(
        access: CallerRuntime,
        input: Input,
        has_news: bool,
        run: &RunId,
        stored: u32,
    ) -> Result<Self, Error> {
        let (feed, run) = (access.runtime.feed(run, 0).await?, access.runtime.run_info(run).await?);
        let chat = Chat::new(run.run_id.clone(), &input);
        let names = (input.thread_id, input.run_id);
        let mut relay = Self {
            access,
            names,
            run,
            feed,
            read: 0,
            chat,
            subagents: Vec::new(),
            state: Value::Null,
            state_read_at: Instant::now(),
        };
        let (thread, run) = &relay.names;
        let started = json!({"type": "RUN_STARTED", "threadId": thread, "runId": run, "protocolVersion": "1.0", "metadata": {"runId": relay.run.run_id}});
        relay.chat.events.push(started);

        let root = relay.run.run_id.clone();
        for (position, message) in
            relay.access.runtime.messages(&relay.run.thread_id, 0..relay.run.messages.start).await?
        {
            relay.add(&root, position, &message, false);
        }
        while relay.read < stored
            && let Some(update) = relay.feed.next_update().await?
        {
            if let Update::Stored(entry, message) = update {
                relay.take(&entry, message.as_ref(), false);
            }
        }
        // A client that asks again may hold half of a reply under the right id.
        if !(has_news && relay.chat.is_in_step()) {
            relay.chat.snapshot();
        }
        relay.tell_state().await?;
        Ok(relay)
    }

    pub(super) async fn serve(mut self, handle: RunHandle, client: Client) -> Result<(), Gone> {
        let error = match self.until_it_stands_still(handle, &client).await {
            Ok(()) => return Ok(()),
            Err(Break::Gone) => return Err(Gone),
            Err(Break::Failed(error)) => {
                ApiError::from(error).json_for_callers(&self.access.causes)
            }
        };
        self.chat.events.push(run_error(&error["error"]));
        self.flush(&client).await
    }

    async fn until_it_stands_still(
        &mut self,
        handle: RunHandle,
        client: &Client,
    ) -> Result<(), Break> {
        let mut stopped = pin!(handle.outcome());
        let outcome = loop {
            self.flush(client).await?;
            tokio::select! {
                biased;
                update = self.feed.next_update() => match update? {
                    Some(update) => self.tell(update).await?,
                    None => break stopped.await?,
                },
                outcome = &mut stopped => break outcome?,
            }
        };
        let length = journal_length(&self.access.runtime, &self.run.run_id, self.read).await?;
        while self.read < length
            && let Some(update) = self.feed.next_update().await?
        {
            self.tell(update).await?;
            self.flush(client).await?;
        }
        self.tell_state().await?;
        self.finish(outcome);
        Ok(self.flush(client).await?)
    }

    async fn flush(&mut self, client: &Client) -> Result<(), Gone> {
        for event in std::mem::take(&mut self.chat.events) {
            client.send(sse::Event::default().data(without_nulls(event).to_string())).await?;
        }
        Ok(())
    }

    async fn tell(&mut self, update: Update) -> Result<(), Error> {
        match update {
            Update::Stored(entry, message) => {
                self.take(&entry, message.as_ref(), true);
                if entry.run_id == self.run.run_id
                    && self.state_read_at.elapsed() > STATE_INTERVAL
                    && matches!(entry.fact, Fact::CallResult { .. } | Fact::Rewound { .. })
                {
                    self.tell_state().await?;
                }
            }
            Update::Passing(event) if self.open(&event.run_id) => match &event.kind {
                EventKind::Text(text) => self.chat.stream(&event.run_id, Piece::Text, text),
                EventKind::Thinking(text) => self.chat.stream(&event.run_id, Piece::Thinking, text),
                EventKind::DiscardText => self.chat.discard(&event.run_id),
                _ => {}
            },
            Update::Passing(_) => {}
        }
        Ok(())
    }

    fn take(
        &mut self,
        Entry { number, run_id: run, fact, .. }: &Entry,
        message: Option<&Message>,
        is_news: bool,
    ) {
        self.read = *number;
        if is_news {
            self.open(run);
        }
        match (fact, fact.message().zip(message)) {
            (_, Some((position, message))) => self.add(run, position, message, is_news),
            (Fact::Reply { .. }, None) => self.chat.discard(run),
            (Fact::Rewound { position, .. }, _) => self.chat.rewind(run, *position, is_news),
            (Fact::SubagentCall { position, step, child_run_id, agent, .. }, _) => {
                let call = self.chat.call_for(run, *position).filter(|_| step.is_none());
                let started = json!({
                    "type": "SUBAGENT_STARTED",
                    "subagentRunId": child_run_id,
                    "name": agent,
                    "parentSubagentRunId": self.chat.subagent(run),
                    "parentToolCallId": step.as_ref().map(|it| json!(self.chat.call_id(run, it))).or(call.map(|it| it.0.clone())),
                    "parentMessageId": call.map(|it| it.1),
                });
                if self.subagents.iter().all(|it| it.run_id != *child_run_id) {
                    self.subagents.push(Subagent {
                        run_id: child_run_id.clone(),
                        started,
                        is_open: false,
                        has_ended: false,
                    });
                }
                if is_news {
                    self.open(child_run_id);
                }
            }
            (Fact::Stopped { exit, .. }, _) if exit.has_ended() => self.end_subagent(run, exit),
            _ => {}
        }
    }

    fn add(&mut self, run: &RunId, position: u32, message: &Message, is_news: bool) {
        self.chat.add(
            run,
            position,
            &self.access.causes.hide_in_message(json::message(position, message)),
            is_news,
        );
    }

    /// Tells of a subagent's start, once in each request. False if it is unknown or has ended.
    fn open(&mut self, run: &RunId) -> bool {
        let Some(child) = self.subagents.iter_mut().find(|it| it.run_id == *run && !it.has_ended)
        else {
            return *run == self.run.run_id;
        };
        if !std::mem::replace(&mut child.is_open, true) {
            let started = child.started.clone();
            if let Some(parent) = started["parentSubagentRunId"].as_str() {
                self.open(&parent.into());
            }
            self.chat.events.push(started);
        }
        true
    }

    fn end_subagent(&mut self, run: &RunId, exit: &Exit) {
        let Some(child) = self.subagents.iter_mut().find(|it| it.run_id == *run) else { return };
        child.has_ended = true;
        if std::mem::take(&mut child.is_open) {
            self.chat.discard(run);
            self.chat.events.push(match exit {
                Exit::Completed => json!({"type": "SUBAGENT_FINISHED", "subagentRunId": run, "outcome": {"type": "success"}}),
                _ => json!({"type": "SUBAGENT_ERROR", "subagentRunId": run, "code": exit.reason(), "message": "the subagent did not complete"}),
            });
        }
    }

    async fn tell_state(&mut self) -> Result<(), Error> {
        let thread = self.access.runtime.thread(&self.run.thread_id).await?;
        let state = thread
            .state_of::<Value>(thread.handed_to.as_ref().unwrap_or(&self.run.agent))
            .unwrap_or_default();
        self.state_read_at = Instant::now();
        if state != self.state && !state.is_null() {
            self.chat.events.push(json!({"type": "STATE_SNAPSHOT", "snapshot": state}));
            self.state = state;
        }
        Ok(())
    }

    fn finish(&mut self, outcome: Outcome) {
        self.run.pending = outcome.pending;
        let (run, chat) = (&self.run, &mut self.chat);
        let is_asked =
            |item: &&PendingItem| !matches!(item.kind, PendingKind::Sleep | PendingKind::Signal);
        let (calls, items): (Vec<_>, Vec<_>) =
            run.pending.iter().filter(is_asked).partition(|it| is_callers_call(run, it));
        chat.discard(&run.run_id);
        for Subagent { run_id, .. } in self.subagents.iter().rev().filter(|it| it.is_open) {
            let own =
                Vec::from_iter(items.iter().filter(|it| it.run_id == *run_id).map(|it| &it.id));
            chat.discard(run_id);
            chat.events.push(json!({"type": "SUBAGENT_FINISHED", "subagentRunId": run_id, "outcome": {"type": "suspended", "interruptIds": own}}));
        }
        let interrupts = items.iter().map(|item| {
            let mut shown = interrupt(item, self.access.check_may_decide(run, &item.id).is_ok());
            shown["toolCallId"] =
                json!(item.call_id.as_ref().map(|id| chat.call_id(&item.run_id, id)));
            shown["subagentRunId"] = json!(chat.subagent(&item.run_id));
            without_nulls(shown)
        });
        let result = match &outcome.exit {
            Exit::Cancelled => Ok(json!({"type": "cancelled"})),
            exit if let Some(failure) = exit.failure() => Err(self
                .access
                .causes
                .hide_in_error(json!({"error": json::failure(failure)}))["error"]
                .take()),
            Exit::MaxTurns | Exit::Budget => Err(
                json!({"code": outcome.exit.reason(), "message": format!("the run {}", outcome.exit)}),
            ),
            _ if !items.is_empty() => {
                Ok(json!({"type": "interrupt", "interrupts": interrupts.collect::<Value>()}))
            }
            _ if calls.is_empty() => Ok(json!({"type": "success"})),
            _ => Ok(
                json!({"type": "success", "pendingToolCallIds": Vec::from_iter(calls.iter().flat_map(|it| &it.call_id))}),
            ),
        };
        let ((thread, run), text) =
            (&self.names, (outcome.exit == Exit::Completed).then_some(outcome.text));
        chat.events.push(match result {
            Ok(outcome) => json!({"type": "RUN_FINISHED", "threadId": thread, "runId": run, "outcome": outcome, "result": text}),
            Err(error) => run_error(&error),
        });
    }
}

fn run_error(error: &Value) -> Value {
    json!({"type": "RUN_ERROR", "code": error["code"], "message": error["message"]})
}
