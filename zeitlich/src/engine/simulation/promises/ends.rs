//! What must hold when a run stops, and when it ends.

use std::collections::BTreeSet;

use super::Observed;
use crate::engine::simulation::model::{Call, number};
use crate::engine::simulation::store::Run;
use crate::engine::simulation::tools::Kind;
use crate::engine::simulation::world::World;
use crate::types::inbox::InboxEntry;
use crate::types::journal::Fact;
use crate::types::message::Message;
use crate::types::message::valid::is_valid;
use crate::types::{Exit, Failure, FailureKind};

impl World {
    fn children(&self, run: usize) -> impl Iterator<Item = &Run> {
        self.stored.runs.iter().filter(move |child| child.parent == Some(run))
    }

    pub(super) fn check_stop(&mut self, run: usize, exit: &Exit) {
        self.meet(exit.reason());
        let session = self.stored.runs[run].record.session.clone();
        let is_idle =
            session.under_way().next().is_none() && self.current_work().all(|work| work.run != run);
        self.check(is_idle, "a run that has stopped holds no task");
        for failure in exit.failure().into_iter().chain(session.later_failures()) {
            self.check_cause(run, failure);
        }
        let is_stalled =
            |child: &Run| matches!(child.record.session.stop_reason(), Some(Exit::Stalled(_)));
        let hides_stall = self.children(run).any(is_stalled) && !matches!(exit, Exit::Stalled(_));
        self.check(!hides_stall, "a stalled child stalls its parent");
        if exit.has_ended() {
            self.check_thread(run, exit);
            self.check_journal(run, exit);
            self.check_accounts(run);
            if session.is_root() {
                self.check_nothing_leaks(run, exit);
            }
        } else if let (Exit::WaitingForInput | Exit::Sleeping, Some(plan), Some(id)) =
            (exit, &session.plan().sandbox, session.sandbox_id())
        {
            let sandbox = &self.things[number(id.as_str())];
            let must_pause = session.is_root() && plan.can_pause && !sandbox.is_lent();
            let is_excused = sandbox.had_fault || sandbox.is_lost || sandbox.was_changed_late;
            let is_paused = sandbox.is_paused;
            self.check(!must_pause || is_excused || is_paused, "a waiting sandbox is paused");
        }
        if session.is_root() {
            self.check_signals(run, exit);
        }
        if *exit == Exit::WaitingForInput {
            let has_item = session.items().next().is_some();
            self.check(has_item, "a run that waits lists something to decide");
        }
    }

    /// A single crash or freeze, store errors, cancels, rewinds and a tool's errors fail and stall nothing.
    fn check_cause(&mut self, run: usize, failure: &Failure) {
        let odds = self.odds;
        let was_changed_late = self.things.iter().any(|thing| thing.was_changed_late);
        let has_cause = match failure.kind() {
            FailureKind::Model if failure.to_string().contains("one empty reply after") => true,
            FailureKind::Model | FailureKind::ContextOverflow => odds.model_fault != 0,
            FailureKind::Sandbox => odds.provider_fault != 0 || was_changed_late,
            FailureKind::SandboxLost => {
                self.things.iter().any(|it| it.is_lost || it.was_removed_untold)
            }
            FailureKind::Hook => odds.hook_fault != 0,
            FailureKind::Credentials
            | FailureKind::Program
            | FailureKind::Misfit
            | FailureKind::Tool
            | FailureKind::Refused
            | FailureKind::Workflow
            | FailureKind::Other => false,
            FailureKind::UnknownOutcome => {
                self.calls.iter().any(|call| call.succeeded == Some(false))
            }
            FailureKind::Crashes => odds.crash != 0 || odds.freeze != 0,
            FailureKind::StoreWentBack => self.has_gone_back(),
            FailureKind::Timeout => {
                let cause = self.cause_of_time_out(run, failure);
                self.met.extend(cause);
                return self.check(cause.is_some(), "a time-out has a cause");
            }
            // The model gives these in any seed.
            FailureKind::Output | FailureKind::TokenLimit => true,
        };
        let is_refused = failure.to_string().contains("it is paused")
            && self.things.iter().all(|thing| !thing.had_fault && !thing.was_changed_late);
        self.check(has_cause && !is_refused, "a run fails or stalls only for a cause");
    }

    fn check_thread(&mut self, run: usize, exit: &Exit) {
        let stored = &self.stored.runs[run];
        let (thread, session) = (&self.stored.threads[stored.thread], &stored.record.session);
        let messages = Vec::from_iter(thread.messages.values().cloned());
        let is_whole = thread.messages.keys().copied().eq(0..session.position());
        let is_free = thread.record.writer.is_none();

        let sent = stored.inbox.iter().filter_map(|entry| match entry {
            InboxEntry::Message { content, .. } => Some(Message::from(content.clone())),
            InboxEntry::Decision { .. } | InboxEntry::Signal(_) => None,
        });
        let places_of =
            |sent| Vec::from_iter((0..messages.len()).filter(|at| messages[*at] == sent));
        let places = Vec::from_iter(sent.map(places_of));
        let may_reject = self.odds.hook_fault != 0;
        let landed = places.iter().all(|it| it.len() == 1 || (may_reject && it.is_empty()));
        let places = places.concat();
        let is_seen =
            *exit != Exit::Completed || places.iter().all(|at| *at < stored.observed.asked_up_to);

        let states = thread.record.state.iter().filter_map(|state| state["states"].as_object());
        let counts = states.flatten().filter_map(|(_, state)| state.as_array());
        let counted = Vec::from_iter(counts.flatten().cloned());
        let is_counted_right = |(at, call): (usize, &Call)| {
            let counts = call.succeeded == Some(true) && !call.is_rewound;
            call.run != run
                || call.kind != Some(Kind::Count)
                || counted.iter().filter(|number| **number == at).count() == usize::from(counts)
        };
        let has_state = self.calls.iter().enumerate().all(is_counted_right);

        let tells_of = |number: &serde_json::Value| {
            let mut results = messages.iter().filter_map(|message| match message {
                Message::Tool(result) => Some(self.call_named(&result.call_id)),
                _ => None,
            });
            results.any(|call| *number == call)
        };
        let is_from_future = !counted.iter().all(tells_of) && !self.has_met("rewritten");

        let is_valid = if session.plan().is_workflow {
            super::flows::is_whole(&messages)
        } else {
            is_valid(&messages).is_ok()
        };
        self.check(!is_from_future, "a fork has no state from after its end");
        self.check(is_whole && is_valid, "every call has one result");
        self.check(is_free, "a run that has ended frees its thread");
        self.check(landed && places.is_sorted(), "each accepted message lands once, in order");
        self.check(is_seen, "a run completes only once its model has seen every message");
        self.check(has_state, "the state is the one that the thread tells of");
    }

    fn check_journal(&mut self, run: usize, exit: &Exit) {
        let Run { journal, record, observed, .. } = &self.stored.runs[run];
        let (mut positions, mut is_doubled) = (BTreeSet::new(), false);
        let (mut replies, mut ends) = (0, 0);
        for entry in journal {
            match &entry.fact {
                Fact::User { position }
                | Fact::Steps { position }
                | Fact::CallResult { position } => {
                    is_doubled |= !positions.insert(*position);
                }
                Fact::Reply { position, usage, .. } => {
                    replies += usize::from(usage.total_tokens() > 0);
                    is_doubled |= position.is_some_and(|position| !positions.insert(position));
                }
                Fact::Rewound { position } => positions.retain(|at| at < position),
                Fact::Stopped { exit } => ends += u32::from(exit.has_ended()),
                _ => {}
            }
        }
        let is_whole = positions.into_iter().eq(record.messages());
        let is_paid_for = replies <= observed.replies;
        let has_lost_work = self.has_met("crash") || self.processes.iter().any(|it| it.is_late);
        let may_drop_reply = has_lost_work || self.odds.cancel != 0 || self.odds.hook_fault != 0;
        let is_kept = may_drop_reply
            || *exit != Exit::Completed
            || replies + most_dropped(observed) >= observed.replies;

        self.check(!is_doubled && is_paid_for && ends == 1, "no journal entry is doubled");
        self.check(is_whole, "the journal tells of every message");
        self.check(is_kept, "a store error costs no reply");
    }

    fn check_accounts(&mut self, run: usize) {
        let Run { record, journal, inbox, spent, observed, .. } = &self.stored.runs[run];
        let session = &record.session;
        let own = journal.iter().map(|entry| match entry.fact {
            Fact::Reply { usage, .. } | Fact::Compacted { usage } => usage.total_tokens(),
            _ => 0,
        });
        let below = self.children(run).map(|child| child.record.session.usage().total_tokens());
        let (told, tokens): (u64, _) = (own.chain(below).sum(), session.usage().total_tokens());
        let adds_up = (0..=most_dropped(observed) as u64).any(|count| tokens == told + 15 * count);
        let has_budget = record.input.budgets.iter().any(|(id, _)| *id == record.key.id);
        let is_spent_once = spent.tokens == if has_budget { tokens } else { 0 };

        let sent = inbox.iter().filter(|entry| matches!(entry, InboxEntry::Message { .. })).count();
        let most_turns = self.shape.node(&session.plan().agent).max_turns as usize + sent;
        let is_within = session.turns() as usize <= most_turns;
        let is_last = self.children(run).all(|child| child.record.session.has_ended());

        self.check(is_last, "no child outlives its parent");
        self.check(adds_up, "a run's usage is its own and its children's");
        self.check(is_spent_once, "each token counts once against a budget");
        self.check(is_within, "a run keeps to its turns");
    }
}

/// The third empty reply in a row stalls its run. It is paid for, and has no entry in the journal.
fn most_dropped(observed: &Observed) -> usize {
    observed.empty_replies.saturating_sub(2)
}
