//! What a session makes of a step's receipt, and of being ended from outside.

use std::collections::btree_map::Entry;

use super::{Pending, Point, Receipt, Session, Status, Step, StepId};
use crate::{Exit, Failure, FailureKind};

impl Session {
    pub(super) fn receive(&mut self, id: StepId, receipt: Receipt) {
        let may_stall = !self.aborted && (self.progress.turns > 0 || self.plan.depth > 0);
        // A receipt that comes twice finds nothing here.
        let Entry::Occupied(mut entry) = self.pending.entry(id) else { return };
        if let Receipt::Waits(items) = receipt {
            return entry.get_mut().wait_for(items);
        }
        if let Receipt::Failed { failure, mendable: true }
        | Receipt::Strayed { failure, mendable: true, .. } = &receipt
            && match entry.get().as_ref() {
                // A child that stalled just as it was cancelled still has to clean up.
                Pending { step: Step::Subagent(_), .. } => true,
                // An earlier attempt may have made something that only another can find.
                Pending {
                    step: Step::Acquire { .. } | Step::Snapshot { .. },
                    interrupted: true,
                    ..
                } => !self.aborted,
                Pending { step: Step::Doze(_), .. } => false,
                _ => may_stall,
            }
        {
            let pending = entry.get_mut();
            (pending.status, pending.claim) = (Status::Stalled(failure.clone()), None);
            return;
        }
        match (entry.remove().step, receipt) {
            (step, Receipt::Failed { failure, .. }) => self.step_failed(step, failure),
            (step, Receipt::Strayed { sandbox, failure, .. }) => {
                self.discard_sandbox(sandbox);
                self.step_failed(step, failure);
            }
            (Step::Begin { note, .. }, _) => self.begun(note),
            (Step::Note { .. }, _) | (Step::Model { .. }, Receipt::Noted) => {
                self.progress.position += 1
            }
            (Step::Deliver { .. }, _) => self.delivered(),
            (Step::Hooks { sandbox, .. }, Receipt::Hooked { length, rewritten, only_read }) => {
                self.hooked(length, rewritten, sandbox.is_some() && !only_read)
            }
            (Step::Rewind(reply), _) => self.rewound(reply),
            (Step::Wake(_), _) => self.dozing = false,
            (Step::Model { .. }, Receipt::Replied { usage, stored, next, overrun }) => {
                self.replied(usage, stored, next, overrun)
            }
            (Step::Model { .. }, Receipt::Compacted { usage }) => self.progress.usage += usage,
            (Step::Model { .. }, Receipt::OverBudget) => {
                self.exit = self.exit.take().or(Some(Exit::Budget))
            }
            (Step::Tool { call, .. }, Receipt::Answered { usage, then }) => {
                self.call_ended(call, usage, then)
            }
            (Step::Tool { call, .. }, Receipt::Vetted(prompt)) => self.vetted(call, prompt),
            (Step::Subagent(step), Receipt::ChildEnded { usage, handover, then }) => {
                self.call_ended(step.call, usage, then);
                self.estate.take_over(&step.subagent.name, *handover);
            }
            (Step::Acquire { .. }, Receipt::Acquired(acquired)) => self.acquired(acquired),
            (Step::Snapshot { purpose, .. }, Receipt::Snapshot(snapshot)) => {
                self.snapshot_taken(purpose, snapshot);
            }
            (Step::Snapshot { .. }, Receipt::Done) => self.checkpoint_given_up(),
            (Step::Remove(snapshot), Receipt::InUse) => self.still_in_use(snapshot),
            (Step::Pause(_), _) => self.leave_sandbox(true),
            (Step::Close { .. }, _) => self.ended = true,
            _ => {}
        }
    }

    fn step_failed(&mut self, step: Step, failure: Failure) {
        match step {
            Step::Tool { call, .. } => self.batch.put_back(call),
            Step::Subagent(step) => self.batch.put_back(step.call),
            Step::Hooks { points, .. }
                if matches!(points[..], [Point::BeforeMessage { letter: Some(_) }]) =>
            {
                self.inbox.messages.pop_front();
            }
            // A sandbox that could not be paused only costs money.
            Step::Doze(_) => return,
            Step::Wake(_) => {
                self.dozing = false;
                if failure.kind() == FailureKind::SandboxLost {
                    return self.lose_sandbox();
                }
            }
            // It only costs money until the end, when it gets another try.
            Step::Remove(asset) if self.exit.is_none() => return self.estate.hold(asset),
            Step::Remove(asset) => self.estate.kept.push(asset.into()),
            Step::Acquire { .. } | Step::Snapshot { .. } | Step::Pause(_) => {
                return self.sandbox_step_failed(&step, failure);
            }
            Step::Close { .. } => self.ended = true,
            _ => {}
        }
        self.fail(failure);
    }

    /// Ends the run with `failure`, unless it is already ending for a worse reason.
    pub(super) fn fail(&mut self, failure: Failure) {
        self.aborted = true;
        match &self.exit {
            Some(Exit::Failed(_) | Exit::Cancelled) => self.estate.later_failures.push(failure),
            _ => self.exit = Some(Exit::Failed(failure)),
        }
    }

    pub(super) fn time_out(&mut self, message: impl std::fmt::Display) {
        self.abort(Exit::Failed(Failure::new(FailureKind::Timeout, message)));
    }

    /// Ends the run from outside. One that is already cleaning up keeps its exit.
    pub(super) fn abort(&mut self, exit: Exit) {
        self.aborted = true;
        self.exit.get_or_insert(exit);
    }
}
