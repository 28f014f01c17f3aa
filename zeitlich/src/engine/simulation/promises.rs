//! What must hold of each commit, each receipt, each rest and each end.
//!
//! The model, the tools and the provider check what only they can see.

use super::model::{Call, number};
use super::tools::Kind;
use super::world::World;
use crate::agent::Shutdown;
use crate::session::{Command, Start, Step, StepResult};
use crate::store::RunRecord;
use crate::types::inbox::InboxEntry;
use crate::types::message::Message;
use crate::types::message::valid::is_valid;
use crate::types::{Exit, FailureKind, Kept};

impl World {
    pub(super) fn check_message(&mut self, message: &Message) {
        let Message::Tool(result) = message else { return };
        let call = &mut self.calls[number(&result.call_id)];
        let is_first = call.succeeded.replace(!result.is_error).is_none();
        if is_first && result.is_error && call.had_effect && !call.kind.unwrap().may_repeat() {
            let text = result.text();
            let is_unknown = text.contains("outcome is unknown");
            self.met.extend(is_unknown.then_some("unknown"));
            let is_own = text.starts_with("own: ") || text.contains("internal error");
            self.check(is_unknown || is_own, "a call that ran is never said not to have");
        }
    }

    pub(super) fn check_commands(&mut self, run: usize, commands: &[Command]) {
        let record = &self.runs[run].record;
        commands.iter().for_each(|it| self.trace(format_args!("{}: {it:?}", record.key.id)));
        let starts = || {
            commands
                .iter()
                .filter_map(|it| if let Command::Start(it) = it { Some(it) } else { None })
        };
        let is_work = |it: &Start| {
            matches!(it.step, Step::Model { .. } | Step::Tool { .. } | Step::Subagent(_))
        };
        let is_ending = !record.session.inbox_is_open();
        let works = starts().any(|it| is_work(it) && !it.cancelled);

        // When the first call of a reply starts, so does every one that need not wait.
        let thread = &self.threads[self.runs[run].thread].messages;
        let is_parallel = match (starts().next(), thread.last_key_value()) {
            (
                Some(Start { interrupted: false, decided, .. }),
                Some((_, Message::Assistant(reply))),
            ) if works && decided.is_empty() && self.odds.provider_fault == 0 => {
                let kinds = reply.calls().map(|it| self.calls[number(&it.id)].kind);
                let kinds = kinds.collect::<Option<Vec<_>>>().unwrap_or_default();
                let waits =
                    |at: &usize| kinds[..*at].iter().any(|it| it.is_ordered_with(kinds[*at]));
                starts().count() >= (0..kinds.len()).filter(|at| !waits(at)).count()
            }
            _ => true,
        };
        self.check(!(is_ending && works), "a run that is ending starts no more work");
        self.check(is_parallel, "calls that need not wait run in parallel");
    }

    pub(super) fn is_over_budget(&self, run: usize) -> bool {
        let mut budgets = self.runs[run].record.input.budgets.iter();
        budgets.any(|(id, budget)| budget.is_spent_by(self.runs[self.find_run(id).unwrap()].spent))
    }

    pub(super) fn check_receipt(
        &mut self,
        run: usize,
        start: &Start,
        it: &StepResult,
        spent: bool,
    ) {
        let record = &self.runs[run].record;
        self.trace(format_args!("{}: {} gives {it:?}", record.key.id, start.id));
        match (&start.step, it) {
            (Step::Acquire { .. } | Step::Snapshot { .. }, StepResult::Failed { failure, .. })
                if failure.to_string().contains("injected") =>
            {
                let key = format!("{}-{}", record.input.nonce, start.id);
                let made = self.things.iter_mut().filter(|it| it.key.trim_end_matches("-s") == key);
                made.for_each(|it| it.is_untold = true);
            }
            (_, StepResult::Replied { .. }) => self.check(!spent, "a spent budget stops the model"),
            (Step::Rewind(_), _) => self.meet("rewind"),
            _ => {}
        }
    }

    fn children(&self, run: usize) -> impl Iterator<Item = &RunRecord> {
        let id = &self.runs[run].record.key.id;
        self.runs.iter().map(|it| &it.record).filter(move |it| it.parent.as_ref() == Some(id))
    }

    pub(super) fn check_rest(&mut self, run: usize, exit: &Exit) {
        self.trace(format_args!("{} rests: {exit:?}", self.runs[run].record.key.id));
        self.met.push(exit.reason());
        self.check_causes(run, exit);
        let is_stalled =
            |it: &RunRecord| matches!(it.session.stop_reason(), Some(Exit::Stalled(_)));
        let hides_stall = self.children(run).any(is_stalled) && !matches!(exit, Exit::Stalled(_));
        self.check(!hides_stall, "a stalled child stalls its parent");
        let session = &self.runs[run].record.session;
        if exit.has_ended() {
            self.check_thread(run, exit);
            self.check_accounts(run);
        } else if let (Exit::WaitingForInput, Some(plan), Some(id)) =
            (exit, &session.plan().sandbox, session.sandbox_id())
        {
            let sandbox = &self.things[number(id.as_str())];
            let is_root = session.plan().depth == 0;
            let must_pause = is_root && plan.can_pause && sandbox.key != "lent";
            let is_excused = self.odds.provider_fault != 0 || sandbox.is_lost;
            self.check(
                !must_pause || is_excused || sandbox.is_paused,
                "a waiting sandbox is paused",
            );
        }
    }

    /// Crashes, duplicates, cancels, rewinds and a tool's errors fail and stall nothing.
    fn check_causes(&mut self, run: usize, exit: &Exit) {
        let (odds, session) = (self.odds, &self.runs[run].record.session);
        let mut failures = exit.failure().into_iter().chain(session.later_failures());
        let have_causes = failures.clone().all(|failure| match failure.kind() {
            FailureKind::Model | FailureKind::ContextOverflow => odds.model_fault != 0,
            FailureKind::Sandbox => odds.provider_fault != 0,
            FailureKind::SandboxLost => odds.loss != 0,
            FailureKind::Hook => odds.hook_fault != 0,
            FailureKind::Program => failure.to_string() == "injected",
            _ => true,
        });
        let is_refused =
            odds.provider_fault == 0 && failures.any(|it| it.to_string().contains("paused"));
        self.check(have_causes && !is_refused, "a run fails or stalls only for a cause");
    }

    fn check_thread(&mut self, run: usize, exit: &Exit) {
        let stored = &self.runs[run];
        let (thread, session) = (&self.threads[stored.thread], &stored.record.session);
        let messages = Vec::from_iter(thread.messages.values().cloned());
        let is_whole = thread.messages.keys().copied().eq(0..session.position());
        let is_free = thread.record.writer.is_none();

        let sent = stored.inbox.iter().filter_map(|entry| match entry {
            InboxEntry::Message { content, .. } => Some(Message::from(content.clone())),
            InboxEntry::Decision { .. } => None,
        });
        let places =
            Vec::from_iter(sent.map(|sent| {
                Vec::from_iter((0..messages.len()).filter(|at| messages[*at] == sent))
            }));
        let may_reject = self.odds.hook_fault != 0;
        let landed = places.iter().all(|it| it.len() == 1 || (may_reject && it.is_empty()));
        let places = places.concat();
        let is_seen = *exit != Exit::Completed || places.iter().all(|at| *at < stored.asked_up_to);

        let counted = thread.record.state.as_ref().and_then(|state| state["own"].as_array());
        let counted = counted.map_or(&[][..], Vec::as_slice);
        let is_counted_right = |(at, call): (usize, &Call)| {
            let counts = call.succeeded == Some(true) && !call.is_rewound;
            call.run != run
                || call.kind != Some(Kind::Count)
                || counted.iter().filter(|it| **it == at).count() == usize::from(counts)
        };
        let has_state = self.calls.iter().enumerate().all(is_counted_right);

        self.check(is_whole && is_valid(&messages).is_ok(), "every call has one result");
        self.check(is_free, "a run that has ended frees its thread");
        self.check(landed && places.is_sorted(), "each accepted message lands once, in order");
        self.check(is_seen, "a run completes only once its model has seen every message");
        self.check(has_state, "the state is the one that the thread tells of");
    }

    fn check_accounts(&mut self, run: usize) {
        let stored = &self.runs[run];
        let session = &stored.record.session;
        let below: u64 = self.children(run).map(|it| it.session.usage().total_tokens()).sum();
        let adds_up = session.usage().total_tokens() == stored.tokens + below;
        let sent =
            stored.inbox.iter().filter(|it| matches!(it, InboxEntry::Message { .. })).count();
        let most_turns = self.shape.node(&session.plan().agent).max_turns as usize + sent;
        let is_within = session.turns() as usize <= most_turns;
        let is_last = self.children(run).all(|it| it.session.has_ended());
        self.check(is_last, "no child outlives its parent");
        self.check(adds_up, "a run's usage is its own and its children's");
        self.check(is_within, "a run keeps to its turns");
    }

    pub(super) fn check_nothing_leaks(&mut self, root: usize) {
        let session = self.runs[root].record.session.clone();
        let is_calm = self.odds.provider_fault == 0;
        self.trace(format_args!("kept: {:?}\nthere: {:?}", session.kept(), self.things));
        let (all_kept, mut listed) = (session.kept(), Vec::new());
        for kept in &all_kept {
            let (agent, id, paused) = match kept {
                Kept::Sandbox { agent, id, paused, .. } => (agent, id.as_str(), *paused),
                Kept::Snapshot { agent, snapshot }
                | Kept::BaseSnapshot { agent, snapshot }
                | Kept::Checkpoint { agent, snapshot, .. } => (agent, &*snapshot.data, false),
            };
            let is_wanted = matches!(
                (self.shape.node(agent).shutdown, kept.sandbox_id(), paused),
                (Some(Shutdown::Keep), Some(_), false)
                    | (Some(Shutdown::Pause), Some(_), true)
                    | (Some(Shutdown::Snapshot), None, _)
            );
            let thing = &mut self.things[number(id)];
            thing.is_listed = true;
            let is_there = thing.is_lost || (!thing.is_gone && thing.is_paused == paused);
            self.check(is_wanted || !is_calm, "only what the user asked to keep stays");
            self.check(is_there || !is_calm, "what an outcome lists exists, as it is listed");
            self.check(!listed.contains(&id), "an outcome lists a thing once");
            listed.push(id);
        }
        let is_known = self.things.iter().all(|it| it.is_gone || it.is_listed || it.is_untold);
        self.check(is_known, "nothing stays that no outcome lists");
        self.check_no_job_leaks();
    }
}
