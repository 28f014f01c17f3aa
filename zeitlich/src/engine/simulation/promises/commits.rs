//! What must hold of everything that is written to the store.

use super::Item;
use crate::engine::simulation::model::number;
use crate::engine::simulation::world::{EngineKind, World, since_start};
use crate::session::{Session, Start, Step};
use crate::store::{Commit, Parked, Write};
use crate::types::Verdict;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Fact;
use crate::types::message::Message;
use crate::types::{Exit, PendingItem, PendingKind};

impl World {
    pub(in crate::engine::simulation) fn check_new_run(&mut self, run: usize) {
        let root = self.stored.runs[run].root;
        self.stored.runs[root].observed.active_at = self.now;
        match self.stored.upwards(run).count() {
            1 => return,
            2 => self.meet("child"),
            _ => self.meet("grandchild"),
        }
        if self.engine == EngineKind::Embedded {
            self.check_is_driver(run);
        }
    }

    /// The store has compared fences. This asks who wrote, which the store cannot know.
    pub(in crate::engine::simulation) fn check_writer(&mut self, run: usize, before: &Session) {
        self.check(!before.has_ended(), "a run that has ended stays as it is");
        match self.engine {
            EngineKind::Embedded => self.check_is_driver(run),
            #[cfg(feature = "temporal")]
            EngineKind::Temporal => self.check_claims(run, before),
        }
    }

    fn check_is_driver(&mut self, run: usize) {
        let driver = &self.stored.runs[self.stored.runs[run].root].record.driver;
        let is_driver = driver.as_deref().map(number) == Some(self.process);
        self.check(is_driver, "a late driver writes nothing");
    }

    /// Before the write is applied.
    pub(in crate::engine::simulation) fn check_write(&mut self, run: usize, write: &Write) {
        let messages = &self.stored.threads[self.stored.runs[run].thread].messages;
        match write {
            Write::Message(position, message) => {
                let is_new = !messages.contains_key(position);
                self.check(is_new, "a stored reply or result is not asked for again");
                if !self.follow_calls(run, message) {
                    self.check_message(message);
                }
            }
            Write::Truncate(length) => {
                for (_, message) in messages.range(length..) {
                    let Message::Assistant(reply) = message else { continue };
                    for call in reply.calls() {
                        let call = self.call_named(&call.id);
                        self.calls[call].is_rewound |= self.calls[call].run == run;
                    }
                }
            }
            Write::Journal(entry) => self.check_fact(run, &entry.fact),
            Write::Checkpoint { taken, .. } => {
                if let Some(snapshot) = taken.as_ref().and_then(|it| it.item.kept.snapshot()) {
                    self.things[number(&snapshot.data)].is_checkpoint = true;
                }
            }
            Write::Keep(_) => self.meet("kept"),
            Write::Unkeep(_) => self.meet("unkept"),
            Write::State(_)
            | Write::StateChange(_)
            | Write::Spend(..)
            | Write::Bill(..)
            | Write::ForgetPrompt
            | Write::End { .. } => {}
        }
    }

    fn check_message(&mut self, message: &Message) {
        let Message::Tool(result) = message else { return };
        let call = self.call_named(&result.call_id);
        let call = &mut self.calls[call];
        let is_first = call.succeeded.replace(!result.is_error).is_none();
        if is_first && result.is_error && call.had_effect && !call.kind.unwrap().may_repeat() {
            let text = result.text();
            let is_unknown = text.contains("outcome is unknown");
            if is_unknown {
                self.meet("unknown");
            }
            let is_own = text.starts_with("own: ") || text.contains("internal error");
            self.check(is_unknown || is_own, "a call that ran is never said not to have");
        }
    }

    fn check_fact(&mut self, run: usize, fact: &Fact) {
        let observed = &mut self.stored.runs[run].observed;
        if let Fact::Reply { usage, .. } = fact {
            observed.stalled_at = None;
            let was_over_budget = observed.was_over_budget && usage.total_tokens() > 0;
            self.check(!was_over_budget, "a spent budget stops the model");
        } else if let Fact::Rewound { .. } = fact {
            self.meet("rewind");
        }
    }

    /// After the commit is applied.
    pub(in crate::engine::simulation) fn check_commit(
        &mut self,
        run: usize,
        before: &Session,
        commit: &Commit,
    ) {
        let stored = &self.stored.runs[run];
        let (session, root) = (&stored.record.session, stored.root);
        let is_new = |start: &Start| before.under_way().all(|earlier| earlier.id != start.id);
        let starts = Vec::from_iter(session.under_way().filter(is_new));
        let (stop, has_steps) = (session.stop_reason(), session.under_way().next().is_some());
        if self.prints_trace {
            let facts = commit.writes.iter().filter_map(|write| match write {
                Write::Journal(entry) => Some(&entry.fact),
                _ => None,
            });
            let (facts, worked) = (Vec::from_iter(facts), session.worked());
            self.trace(format_args!("run {run} commits {facts:?}, worked {worked:?}: {starts:?}"));
        }
        if matches!(before.stop_reason(), Some(Exit::Stalled(_)))
            && session.inbox_is_open()
            && !starts.is_empty()
        {
            self.meet("resumed-stall");
        }
        self.stored.runs[root].observed.active_at = self.now;
        self.stored.runs[run].observed.has_steps = has_steps;
        if commit.parked == Some(Parked::Stalled) {
            self.stored.runs[run].observed.stalled_at.get_or_insert(since_start(commit.at));
        }
        self.check_starts(run, &starts);
        self.check_new_items(run);
        self.check_working_time(run);
        if let Some(exit) = stop {
            self.check_stop(run, &exit);
        }
    }

    fn check_starts(&mut self, run: usize, starts: &[Start]) {
        if starts.iter().any(|start| matches!(start.step, Step::Model { .. })) {
            self.stored.runs[run].observed.was_over_budget = self.is_over_budget(run);
        }
        let stored = &self.stored.runs[run];
        let is_work = |start: &Start| {
            matches!(start.step, Step::Model { .. } | Step::Tool { .. } | Step::Subagent(_))
                && !start.cancelled
        };
        let is_ending = !stored.record.session.inbox_is_open();
        let works = starts.iter().any(is_work);

        // When the first call of a reply starts, so does every one that need not wait.
        let thread = &self.stored.threads[stored.thread].messages;
        let is_parallel = match (starts.first(), thread.last_key_value()) {
            (
                Some(Start { interrupted: false, decided, .. }),
                Some((_, Message::Assistant(reply))),
            ) if works
                && decided.is_empty()
                && !reply.calls().any(|call| self.is_kept(call))
                && !stored.record.session.plan().is_workflow
                && self.odds.provider_fault == 0 =>
            {
                let kinds = reply.calls().map(|call| self.calls[number(&call.id)].kind);
                let kinds = kinds.collect::<Option<Vec<_>>>().unwrap_or_default();
                let waits =
                    |at: &usize| kinds[..*at].iter().any(|kind| kind.is_ordered_with(kinds[*at]));
                starts.len() >= (0..kinds.len()).filter(|at| !waits(at)).count()
            }
            _ => true,
        };
        self.check(!(is_ending && works), "a run that is ending starts no more work");
        self.check(is_parallel, "calls that need not wait run in parallel");
    }

    fn is_over_budget(&self, run: usize) -> bool {
        let stored = &self.stored;
        let mut budgets = stored.runs[run].record.input.budgets.iter();
        budgets
            .any(|(id, budget)| budget.is_spent_by(stored.runs[stored.find_run(id).unwrap()].spent))
    }

    fn check_new_items(&mut self, run: usize) {
        let stored = &self.stored.runs[run];
        let root = stored.root;
        let is_new = |item: &&PendingItem| {
            item.run_id == stored.record.key.id
                && !self.stored.runs[root].observed.items.contains_key(&item.id)
        };
        for item in Vec::from_iter(stored.record.session.items().filter(is_new).cloned()) {
            let deadline = item.deadline.map(since_start);
            if matches!(item.kind, PendingKind::Signal | PendingKind::Sleep | PendingKind::Outcome)
            {
                self.stored.runs[root]
                    .observed
                    .items
                    .insert(item.id, Item { call: None, deadline });
                continue;
            }
            let call = self.call_of(run, &item);
            let is_right = match (deadline, self.shape.answer_deadline) {
                (Some(at), Some(wait)) => {
                    (self.calls[call].made_at..=self.now).contains(&(at - wait))
                }
                (deadline, wait) => deadline == wait,
            };
            self.check(is_right, "an item gets the time that was set");
            self.stored.runs[root]
                .observed
                .items
                .insert(item.id, Item { call: Some(call), deadline });
        }
    }

    fn call_of(&self, run: usize, item: &PendingItem) -> usize {
        let run = &self.stored.runs[run];
        let step = item.id.split('-').nth(1).unwrap().parse::<u64>().unwrap() / 2;
        let call = match run.record.session.step(step) {
            Some(Step::Tool { call, .. }) => call,
            Some(Step::Subagent(step)) => &step.call,
            other => panic!("{other:?} has an item"),
        };
        let Message::Assistant(reply) = &self.stored.threads[run.thread].messages[&call.reply]
        else {
            panic!("the call of an item is in no reply")
        };
        self.call_named(&reply.calls().nth(call.index as usize).unwrap().id)
    }

    pub(in crate::engine::simulation) fn check_inbox_entry(
        &mut self,
        run: usize,
        entry: &InboxEntry,
    ) {
        self.trace(format_args!("run {run} is sent {entry:?}"));
        let root = self.stored.runs[run].root;
        self.stored.runs[root].observed.active_at = self.now;
        let InboxEntry::Decision { item, verdict: decision, .. } = entry else {
            return self.meet(if let InboxEntry::Signal(_) = entry { "signal" } else { "message" });
        };
        // An item can be overdue before its first commit, if its process froze.
        let Some(&Item { call, deadline }) = self.stored.runs[root].observed.items.get(item) else {
            return;
        };
        match decision {
            Verdict::Approve => self.calls[call.unwrap()].is_approved = true,
            // A person here gives no reason.
            Verdict::Deny(reason) if !reason.is_empty() => {
                self.meet(if self.work.is_empty() {
                    "overdue-item"
                } else {
                    "overdue-beside-work"
                });
                self.check(deadline.is_some_and(|at| at <= self.now), "no timer fires early");
            }
            Verdict::TimeUp => {
                self.meet("time-up");
                self.check(deadline.is_some_and(|at| at <= self.now), "no timer fires early");
            }
            Verdict::Deny(_) | Verdict::Answer(_) => {}
        }
    }
}
