//! Standing between a driver and its steps, to compare each request and to pick its reply.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::difference::{diff, of_brief, of_messages};
use super::recorded;
use crate::engine::embedded::interceptor::{Halt, StepInterceptor, Work};
use crate::execution::registry::Registry;
use crate::execution::step::overrun::{GO_ON, SAY_SOMETHING, THINK_LESS};
use crate::execution::step::{Finished, Scope, aside, result, subagent};
use crate::model::{Model, ModelError, Reply, Request, StopReason};
use crate::runtime::Recording;
use crate::runtime::recording::{Brief, RecordedRun};
use crate::session::{Start, Step, StepResult};
use crate::tool::ToolError;
use crate::types::inbox::InboxEntry;
use crate::types::message::{Content, Message, Part, ToolCall, ToolResult};
use crate::types::{Decision, Exit, Failure, FailureKind, PendingItem, RunId, ThreadId, Usage};
use crate::util::sync::lock;

#[derive(Debug)]
pub(super) struct Player {
    recording: Recording,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
struct Progress {
    /// The recorded thread of each subagent's run. Ids are random, and so differ from the recorded ones.
    children: BTreeMap<RunId, ThreadId>,
    /// The same for their threads, whose ids show in results and in later calls.
    threads: BTreeMap<ThreadId, ThreadId>,
    /// The next reply on each thread.
    replies: BTreeMap<String, Reply>,
    /// The recorded result of each item's call.
    results: BTreeMap<String, ToolResult>,
    /// The positions of the messages that have been sent again.
    sent: BTreeSet<u32>,
    briefs: BTreeMap<&'static str, Brief>,
    difference: Option<String>,
}

/// What a person did about an item.
pub(super) enum Choice {
    Decide(Decision),
    Send(Vec<Content>),
    Cancel,
}

impl Player {
    pub(super) fn new(recording: Recording) -> Self {
        Self { recording, progress: Mutex::default() }
    }

    pub(super) fn root_thread(&self) -> &[Message] {
        self.thread(&self.recording.thread_id)
    }

    /// `position` is where the run's next message goes.
    pub(super) fn choice(&self, run: &RecordedRun, item: &PendingItem, position: u32) -> Choice {
        let thread = self.root_thread();
        let mut results = thread
            .iter()
            .take(position as usize)
            .rev()
            .take_while(|it| matches!(it, Message::Tool(_)));
        if results.any(|it| it.text().starts_with(aside::INTERIM)) {
            let sent = run
                .sent
                .iter()
                .find(|at| **at >= position && lock(&self.progress).sent.insert(**at));
            return match sent.and_then(|at| thread.get(*at as usize)) {
                Some(Message::User(sent)) => Choice::Send(sent.content.clone()),
                _ => Choice::Cancel,
            };
        }
        let recorded = lock(&self.progress).results.remove(&item.id);
        recorded.and_then(|it| recorded::decision(item, &it)).map_or(Choice::Cancel, Choice::Decide)
    }

    /// Notes what this build tells its agents' models, from the registry that a recording reads too.
    pub(super) fn brief(&self, registry: &Registry) {
        let briefs =
            registry.agents.iter().map(|(name, agent)| (*name, self.recording.brief_of(agent)));
        lock(&self.progress).briefs = briefs.collect();
    }

    pub(super) fn difference_at_end(
        &self,
        run: &RecordedRun,
        exit: &Exit,
        thread: &[Message],
    ) -> Option<String> {
        if let Some(first) = lock(&self.progress).difference.take() {
            return Some(first);
        }
        let (id, recorded, mut end) = (&run.run_id, &run.exit, run.messages.end);
        let mut thread = thread;
        if was_cut_short(run) {
            // It must get as far as the last reply.
            let is_reply = |at: &u32| {
                matches!(self.root_thread().get(*at as usize), Some(Message::Assistant(_)))
            };
            end = run.messages.clone().rfind(is_reply).unwrap_or(run.messages.start) + 1;
            thread = thread.get(..end as usize).unwrap_or(thread);
        }
        let changed = self.diff_of(self.root_thread(), end, thread);
        let changed = changed.map(|diff| format!("the run `{id}` leaves another thread:\n{diff}"));
        if exit.reason() == recorded || was_cut_short(run) {
            return changed;
        }
        let ending = format!("the run `{id}` {exit}, where the recorded one ended as `{recorded}`");
        Some(changed.map_or(ending.clone(), |changed| format!("{ending}\n{changed}")))
    }

    fn thread(&self, id: &ThreadId) -> &[Message] {
        self.recording.threads.get(id).map_or(&[], Vec::as_slice)
    }

    fn run_of(&self, scope: &Scope) -> Option<&RecordedRun> {
        self.recording.runs.iter().find(|run| run.run_id == scope.key.id)
    }

    /// What was recorded of the run's thread, up to the run's end.
    fn thread_of(&self, scope: &Scope) -> &[Message] {
        if let Some(run) = self.run_of(scope) {
            return self.root_thread().get(..run.messages.end as usize).unwrap_or_default();
        }
        let mut progress = lock(&self.progress);
        let Some(recorded) = progress.children.get(&scope.key.id).cloned() else { return &[] };
        progress.threads.insert(scope.run.thread_id.clone(), recorded.clone());
        self.thread(&recorded)
    }

    /// Compares the first `length` of the recorded messages with the thread as it is now.
    fn diff_of(&self, recorded: &[Message], length: u32, now: &[Message]) -> Option<String> {
        let mut now = of_messages(now);
        for (live, recorded) in &lock(&self.progress).threads {
            now = replace_id(&now, live, recorded);
        }
        diff(&of_messages(recorded.get(..length as usize).unwrap_or(recorded)), &now)
    }

    /// The recorded reply to a request. Without one, the difference, unless the recording just ends.
    fn reply_to(
        &self,
        scope: &Scope,
        start: &Start,
        position: u32,
        turn: u32,
    ) -> Result<Reply, Option<String>> {
        let name = start.handed_to.as_ref().unwrap_or(&scope.run.agent);
        let differs = |diff| {
            Some(format!(
                "the request of `{name}` in turn {turn} of the run `{}` differs:\n{diff}",
                scope.root
            ))
        };
        if let Ok(agent) = scope.registry.agent(name)
            && let Some(recorded) =
                agent.definition.outline.names().find_map(|it| self.recording.agents.get(it))
            && let Some(now) = lock(&self.progress).briefs.get(agent.definition.outline.name)
            && let Some(diff) = diff(&of_brief(recorded, recorded), &of_brief(now, recorded))
        {
            return Err(differs(diff));
        }
        let recorded = self.thread_of(scope);
        if let Some(diff) = scope.inspect(|now| self.diff_of(recorded, position, now.messages())) {
            return Err(differs(diff));
        }
        let is_note = |at: u32, note: &str| matches!(recorded.get(at as usize), Some(it @ Message::User(_)) if it.text() == note);
        let stop = match is_note(position + 1, GO_ON) || is_note(position, THINK_LESS) {
            true => StopReason::TokenLimit,
            false => StopReason::Finished,
        };
        match recorded.get(position as usize) {
            Some(Message::Assistant(reply)) => {
                let usage = reply.receipt.as_ref().map(|it| it.usage).unwrap_or_default();
                Ok(Reply::new(reply.parts.iter().map(|it| self.as_live(it)).collect(), stop, usage))
            }
            Some(_) if is_note(position, THINK_LESS) || is_note(position, SAY_SOMETHING) => {
                Ok(Reply::new(Vec::new(), stop, Usage::default()))
            }
            Some(next) => {
                let missing = of_messages(std::slice::from_ref(next));
                Err(diff(&missing, "").and_then(differs))
            }
            None if self.run_of(scope).is_none_or(was_cut_short) => Err(None),
            None => Err(Some(format!(
                "`{name}` asks for a reply in turn {turn} of the run `{}`, where the recorded run had ended",
                scope.root
            ))),
        }
    }

    fn as_live(&self, part: &Part) -> Part {
        let as_live = |text: &str| {
            let threads = &lock(&self.progress).threads;
            threads
                .iter()
                .fold(text.to_owned(), |text, (live, recorded)| replace_id(&text, recorded, live))
        };
        match part {
            Part::Call(call) => {
                Part::Call(ToolCall::new(&call.id, &call.name, &as_live(call.arguments())))
            }
            Part::Text(text) => Part::Text(as_live(text)),
            other => other.clone(),
        }
    }

    /// Sends the run the message that the recorded one got at `position`, if it got one there.
    async fn send(&self, scope: &Scope, position: u32) -> Result<bool, Halt> {
        let is_due = self.run_of(scope).is_some_and(|run| run.sent.contains(&position))
            && lock(&self.progress).sent.insert(position);
        let Some(Message::User(sent)) =
            self.root_thread().get(position as usize).filter(|_| is_due)
        else {
            return Ok(false);
        };
        let entry = InboxEntry::Message { id: position.to_string(), content: sent.content.clone() };
        scope.with_store(|store| store.enqueue(&scope.key, &scope.run.thread_id, &entry)).await?;
        Ok(true)
    }

    /// Ends the run, which then cleans up.
    fn stop(&self, difference: Option<String>) -> Finished {
        let first = &mut lock(&self.progress).difference;
        *first = first.take().or(difference);
        let failure =
            Failure::new(FailureKind::Model, "the recording has no reply to this request");
        StepResult::Failed { failure, recoverable: false, usage: Usage::default() }.into()
    }
}

/// Whether something from outside ended it, which a replay does not repeat.
fn was_cut_short(run: &RecordedRun) -> bool {
    matches!(run.exit.as_str(), "cancelled" | "failed" | "budget")
}

/// An id ends with a step's number, so one can be the start of another.
fn replace_id(text: &str, from: &ThreadId, to: &ThreadId) -> String {
    let mut pieces = text.split(from.as_str());
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_longer = piece.starts_with(|next: char| next.is_ascii_digit());
        replaced += if is_longer { from } else { to }.as_str();
        replaced += piece;
    }
    replaced
}

#[async_trait::async_trait]
impl StepInterceptor for Player {
    async fn watch(
        &self,
        scope: &Scope,
        start: &Start,
        _: i64,
        work: Work<'_>,
    ) -> Result<Finished, Halt> {
        let result_at = |position: u32| match self.thread_of(scope).get(position as usize) {
            Some(Message::Tool(result)) => Some(result),
            _ => None,
        };
        match start.step {
            Step::Model { position, turn, .. } => {
                // As after a cancelled request, the session looks at its inbox and asks again.
                if self.send(scope, position).await? {
                    return Ok(StepResult::Done.into());
                }
                let reply = match self.reply_to(scope, start, position, turn) {
                    Ok(reply) if lock(&self.progress).difference.is_none() => reply,
                    other => return Ok(self.stop(other.err().flatten())),
                };
                lock(&self.progress).replies.insert(scope.run.thread_id.to_string(), reply);
                let finished = work.await?;
                if matches!(finished.result, StepResult::Replied { .. }) {
                    self.send(scope, position + 1).await?;
                }
                Ok(finished)
            }
            Step::Subagent(ref step) => {
                if let Some(child) = recorded::last_result(self.thread_of(scope), step.call)
                    .and_then(|it| it.subagent.as_ref())
                {
                    let live = subagent::child_key(scope, start.id).id;
                    lock(&self.progress).children.insert(live, child.thread_id.clone());
                }
                work.await
            }
            Step::Tool { call, .. } => {
                if let Some(recorded) =
                    result_at(call.result_position()).filter(|it| recorded::has_not_run(it))
                    && let Ok(made) = scope.call(call)
                {
                    return Ok(result::answer(
                        scope,
                        call,
                        &made,
                        Err(ToolError::new(recorded.text())),
                        None,
                    ));
                }
                let finished = work.await?;
                if let StepResult::Waits(items) = &finished.result
                    && let Some(result) = recorded::last_result(self.thread_of(scope), call)
                {
                    lock(&self.progress)
                        .results
                        .extend(items.iter().map(|it| (it.id.clone(), result.clone())));
                }
                Ok(finished)
            }
            _ => work.await,
        }
    }
}

impl Model for Player {
    fn name(&self) -> &str {
        "recording"
    }

    /// A request for a summary names no thread. No recorded reply depends on what that says.
    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let reply = request.thread.and_then(|thread| lock(&self.progress).replies.remove(thread));
        let summary = || vec![Part::Text("A summary.".to_owned())];
        Ok(reply.unwrap_or_else(|| Reply::new(summary(), StopReason::Finished, Usage::default())))
    }
}
