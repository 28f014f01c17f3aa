//! Letting the model answer a message while calls wait for approval.
//!
//! No service takes a message between a call and its result. So the calls get a result that says
//! that they wait, and are added to the model's reply again. Their steps stay, with their items,
//! their keys and their subagents.

use serde::{Deserialize, Serialize};

use super::calls::Batch;
use super::{CallRef, KeptCall, Session, Status, Step, StepId};
use crate::types::{Access, PendingKind};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Aside {
    calls: Batch,
    /// Whether the last reply made calls beside those that wait, whose results the model has yet to see.
    pub(super) owes_reply: bool,
    /// The position of the last reply that has kept calls waiting, until the next.
    pub(super) kept_in: Option<u32>,
    /// Whether the thread says that calls wait which no longer do.
    pub(super) owes_note: bool,
}

impl Aside {
    pub(super) fn is_unused(&self) -> bool {
        self.calls.is_empty() && !(self.owes_reply || self.owes_note) && self.kept_in.is_none()
    }

    pub(super) fn calls(&self) -> Vec<CallRef> {
        self.calls.0.iter().map(|open| open.planned.call).collect()
    }
}

impl Session {
    /// Whether the step's call has its result already, so that the step's own is not stored.
    pub(crate) fn is_set_aside(&self, step: StepId) -> bool {
        self.pending.get(&step).is_some_and(|it| it.is_aside)
    }

    pub(super) fn set_calls_aside(&mut self) -> Option<Step> {
        let progress = &self.progress;
        let may_go_on = progress.turns < self.plan.max_turns && !progress.answered;
        let is_due = (!self.inbox.messages.is_empty() || self.aside.owes_reply && may_go_on)
            && !self.stops_calls()
            && self.pending.values().all(|it| it.status == Status::Waiting && !it.is_aside)
            && self.items().any(|item| item.kind == PendingKind::Approval);
        if !is_due {
            return None;
        }
        self.pending.values_mut().for_each(|it| it.is_aside = true);
        self.aside = Aside { calls: std::mem::take(&mut self.batch), ..Aside::default() };
        Some(Step::SetAside(self.aside.calls()))
    }

    /// For a run that is ending.
    pub(super) fn drop_calls_set_aside(&mut self) {
        self.aside.owes_note |= !self.aside.calls.is_empty();
        self.take_calls_back(&[]);
    }

    /// Moves the `kept` calls to their new places, and withdraws the others that were set aside.
    pub(super) fn take_calls_back(&mut self, kept: &[KeptCall]) {
        for mut open in std::mem::take(&mut self.aside.calls).0 {
            let was = open.planned.call;
            let pending = self.pending.values_mut().find(|it| it.step.call() == Some(was));
            let Some(KeptCall { is, id, .. }) = kept.iter().find(|it| it.was == was) else {
                pending.into_iter().for_each(|it| it.is_dropped = true);
                continue;
            };
            if let Some(pending) = pending {
                pending.is_aside = false;
                if let Step::Subagent(step) = &mut pending.step {
                    step.call = *is;
                } else if let Step::Tool { call, .. } = &mut pending.step {
                    *call = *is;
                    pending.items.iter_mut().for_each(|item| item.call_id = Some(id.clone()));
                }
            }
            if open.started && open.planned.sandbox == Access::Write {
                self.sandbox_changed(Some(is.reply));
            }
            open.planned.call = *is;
            self.aside.kept_in = Some(is.reply);
            self.batch.0.push(open);
        }
    }
}
