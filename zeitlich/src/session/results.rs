//! What a session makes of a step's receipt, and of being ended from outside.

use std::collections::btree_map::Entry;

use super::{HookPoint, Pending, Session, Status, Step, StepId, StepResult};
use crate::types::{Exit, Failure, FailureKind};

impl Session {
    pub(super) fn receive(&mut self, id: StepId, result: StepResult) {
        let may_stall = !self.aborted && (self.progress.turns > 0 || self.plan.depth > 0);
        // A receipt that comes twice finds nothing here.
        let Entry::Occupied(mut entry) = self.pending.entry(id) else { return };
        if let StepResult::Waits(items) = result {
            return entry.get_mut().wait_for(items);
        }
        if let StepResult::Failed { failure, recoverable: true }
        | StepResult::FailedWithSandbox { failure, recoverable: true, .. } = &result
            && match entry.get().as_ref() {
                // A child that stalled just as it was cancelled still has to clean up.
                Pending { step: Step::Subagent(_), .. } => true,
                // An earlier attempt may have made something that only another can find.
                Pending {
                    step: Step::Acquire { .. } | Step::Snapshot { .. },
                    interrupted: true,
                    ..
                } => !self.aborted,
                Pending { step: Step::PauseForWait(_), .. } => false,
                _ => may_stall,
            }
        {
            let pending = entry.get_mut();
            (pending.status, pending.claim) = (Status::Stalled(failure.clone()), None);
            return;
        }
        match (entry.remove().step, result) {
            (step, StepResult::Failed { failure, .. }) => self.step_failed(step, failure),
            (step, StepResult::FailedWithSandbox { sandbox, failure, .. }) => {
                self.discard_sandbox(sandbox);
                self.step_failed(step, failure);
            }
            (Step::Begin { note, .. }, _) => self.begun(note),
            (Step::Note { .. }, _) | (Step::Model { .. }, StepResult::Noted) => {
                self.progress.position += 1
            }
            (Step::Deliver { .. }, _) => self.delivered(),
            (Step::Hooks { sandbox, .. }, StepResult::Hooked { length, rewritten, only_read }) => {
                self.hooked(length, rewritten, sandbox.is_some() && !only_read)
            }
            (Step::Rewind(reply), _) => self.rewound(reply),
            (Step::ResumeAfterWait(_), _) => self.paused_for_wait = false,
            (Step::Model { .. }, StepResult::Replied { usage, stored, next, overrun }) => {
                self.replied(usage, stored, next, overrun)
            }
            (Step::Model { .. }, StepResult::Compacted { usage }) => self.progress.usage += usage,
            (Step::Model { .. }, StepResult::OverBudget) => {
                self.exit = self.exit.take().or(Some(Exit::Budget))
            }
            (Step::Tool { call, .. }, StepResult::Answered { usage, then }) => {
                self.call_ended(call, usage, then)
            }
            (Step::Tool { call, .. }, StepResult::Checked(prompt)) => self.checked(call, prompt),
            (Step::Subagent(step), StepResult::ChildEnded { usage, for_parent, then }) => {
                self.call_ended(step.call, usage, then);
                self.owned.take_over(&step.subagent.name, *for_parent);
            }
            (Step::Acquire { .. }, StepResult::Acquired(acquired)) => self.acquired(acquired),
            (Step::Snapshot { purpose, .. }, StepResult::Snapshot(snapshot)) => {
                self.snapshot_taken(purpose, snapshot);
            }
            (Step::Snapshot { .. }, StepResult::Done) => self.checkpoint_given_up(),
            (Step::Remove(snapshot), StepResult::InUse) => self.still_in_use(snapshot),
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
                if matches!(points[..], [HookPoint::BeforeMessage { entry: Some(_) }]) =>
            {
                self.inbox.messages.pop_front();
            }
            // A sandbox that could not be paused only costs money.
            Step::PauseForWait(_) => return,
            Step::ResumeAfterWait(_) => {
                self.paused_for_wait = false;
                if failure.kind() == FailureKind::SandboxLost {
                    return self.lose_sandbox();
                }
            }
            // It only costs money until the end, when it gets another try.
            Step::Remove(resource) if self.exit.is_none() => return self.owned.hold(resource),
            Step::Remove(resource) => self.owned.kept.push(resource.into()),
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
            Some(Exit::Failed(_) | Exit::Cancelled) => self.owned.later_failures.push(failure),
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
