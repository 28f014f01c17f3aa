//! A model that makes random calls, and fails.

use std::time::Duration;

use super::tools::Kind;
use super::world::{Shared, World};
use crate::agent::subagent_tool;
use crate::model::{Model, ModelError, ModelErrorKind, Reply, Request, StopReason};
use crate::types::Usage;
use crate::types::message::valid::is_valid;
use crate::types::message::{Message, Part, ToolCall};

/// A call that the model made, and what became of it. Its id is `c` and its number.
#[derive(Debug, Default)]
pub(super) struct Call {
    pub(super) run: usize,
    pub(super) made_at: Duration,
    /// The number of the first call in its reply.
    pub(super) first: usize,
    /// None for a subagent's.
    pub(super) kind: Option<Kind>,
    /// Its idempotency key, once it has run.
    pub(super) key: Option<String>,
    pub(super) had_effect: bool,
    pub(super) is_approved: bool,
    /// Once its result is stored: whether that is a success.
    pub(super) succeeded: Option<bool>,
    pub(super) is_rewound: bool,
    /// A late process ran it, perhaps after its turn was over.
    pub(super) ran_late: bool,
}

/// The number in the id of a call, a thing or a driver.
pub(super) fn number(id: &str) -> usize {
    id[1..].parse().unwrap()
}

fn finished(parts: Vec<Part>) -> Result<Reply, ModelError> {
    Ok(Reply::new(parts, StopReason::Finished, Usage::new(10, 5)))
}

impl Model for Shared {
    fn name(&self) -> &str {
        "simulated"
    }

    async fn reply(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        // An agent's system prompt is the id of its run. A request for a summary has another.
        let id = request.system.lines().next().unwrap_or_default();
        let Some(run) = self.world().stored.find_run(&id.into()) else {
            return self.slowly(|world| world.summarise(request)).await;
        };
        let reply = self.work(run, None, |world| world.reply(run, request)).await?;
        let observed = &mut self.world().stored.runs[run].observed;
        observed.replies += 1;
        observed.empty_replies += usize::from(reply.parts == [Part::Text(String::new())]);
        Ok(reply)
    }
}

impl World {
    fn accept(&mut self, request: Request<'_>) -> Result<(), ModelError> {
        use ModelErrorKind::{Configuration, ContextOverflow, Rejected, Transient};

        let awaits_reply = !matches!(request.messages.last(), None | Some(Message::Assistant(_)));
        self.check(awaits_reply && is_valid(request.messages).is_ok(), "a request is valid");
        if self.one_in(self.odds.model_fault) {
            let kinds = [Transient, Transient, Transient, Configuration, ContextOverflow, Rejected];
            return Err(ModelError::new(self.dice.choice(kinds).unwrap(), "injected"));
        }
        Ok(())
    }

    fn summarise(&mut self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.accept(request)?;
        self.meet("compaction");
        finished(vec![Part::Text("A summary.".to_owned())])
    }

    fn reply(&mut self, run: usize, request: Request<'_>) -> Result<Reply, ModelError> {
        self.accept(request)?;
        let stored = &self.stored.threads[self.stored.runs[run].thread].messages;
        let is_stored = match (stored.values().next_back(), request.messages) {
            // After an overflow, a summary may stand for the last results too.
            (Some(Message::Tool(_)), [only]) => only.text().starts_with("[A summary"),
            (last, messages) => last == messages.last(),
        };
        if is_stored {
            self.stored.runs[run].observed.asked_up_to = stored.len();
        }
        if !self.is_late() {
            self.check(is_stored, "a request ends as the stored thread does");
            self.check_known_jobs(run);
        }

        if self.one_in(12) {
            self.meet("token-limit");
            let parts = vec![Part::Text(self.dice.choice(["tr", ""]).unwrap().to_owned())];
            return Ok(Reply::new(parts, StopReason::TokenLimit, Usage::new(10, 5)));
        }
        if self.calls_left == 0 || self.one_in(6) {
            let text = self.dice.choice(["true", "true", "true", "Done.", ""]).unwrap();
            return finished(vec![Part::Text(text.to_owned())]);
        }
        let (first, count) = (self.calls.len(), self.dice.u32(1..=3).min(self.calls_left));
        self.calls_left -= count;
        finished((0..count).map(|_| Part::Call(self.call(run, first, request.messages))).collect())
    }

    fn call(&mut self, run: usize, first: usize, messages: &[Message]) -> ToolCall {
        let (shape, id) = (self.shape.clone(), format!("c{}", self.calls.len()));
        let node = shape.node(&self.stored.runs[run].record.input.context.agent);
        if let Some((name, arguments)) = self.call_about_waiting(run) {
            self.calls.push(Call { run, made_at: self.now, first, ..Call::default() });
            return ToolCall::new(id, name, &arguments);
        }
        let child = self.dice.choice(&node.children).filter(|_| !self.one_in(2));
        let kind = self.dice.choice(Kind::of(node)).copied().filter(|_| child.is_none());
        self.calls.push(Call { run, made_at: self.now, first, kind, ..Call::default() });
        let Some(&child) = child else {
            let name = if self.one_in(30) { "misspelt" } else { kind.unwrap().name() };
            return ToolCall::new(&id, name, &format!(r#"{{"id":"{id}"}}"#));
        };
        let name = shape.nodes[child].outline.name;
        let earlier = Vec::from_iter(messages.iter().filter_map(|message| match message {
            Message::Tool(result) => result.subagent.as_ref().filter(|it| it.agent == name),
            _ => None,
        }));
        let goes_on = shape.nodes[child].outline.thread_goes_on() && !self.one_in(4);
        let thread = self.dice.choice(earlier).filter(|_| goes_on);
        let thread = thread.map_or("", |it| it.thread_id.as_str());
        let prompt = shape.nodes[child].prompt();
        let task = format!(r#"{{"subagent":"{name}","prompt":"{prompt}","thread_id":"{thread}"}}"#);
        ToolCall::new(id, subagent_tool::NAME, &task)
    }
}
