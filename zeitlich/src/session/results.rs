//! What a session makes of a step's result, and of being ended from outside.
//!
//! The matches here name every step and every result, so the compiler points to them for a new one.

use super::{HookPoint, Pending, Session, Status, Step, StepId, StepResult};
use crate::types::{Exit, Failure, FailureKind};

impl Session {
    pub(super) fn receive(&mut self, id: StepId, result: StepResult) {
        // A result that comes twice finds nothing here.
        let Some(mut pending) = self.pending.remove(&id) else { return };
        if let StepResult::Failed { usage, .. } = result {
            self.progress.usage += usage;
        }
        match result {
            StepResult::Waits(items) => {
                pending.wait_for(items, None);
                self.flow.is_due |= self.plan.is_workflow && pending.waits_for_code();
            }
            StepResult::Stalled { cause, items } => pending.wait_for(items, Some(cause)),
            StepResult::Failed { failure, recoverable: true, .. }
            | StepResult::FailedWithSandbox { failure, recoverable: true, .. }
                if self.may_stall(&pending, &failure) =>
            {
                // Newer code may have other plans than this call.
                self.flow.is_due |= self.plan.is_workflow
                    && failure.kind() == FailureKind::Misfit
                    && matches!(pending.step, Step::Tool { .. });
                pending.status = Status::Stalled(failure);
                // Its followers have been told to drop what it had written.
                pending.interrupted &= !matches!(pending.step, Step::Model { .. });
                pending.drop_claim();
            }
            last => {
                self.keep_open_requests(&mut pending, &last);
                return self.step_ended(*pending, last);
            }
        }
        self.pending.insert(id, pending);
    }

    fn may_stall(&self, pending: &Pending, failure: &Failure) -> bool {
        match pending.step {
            // Its child may exist, and then has to clean up even if the run is cancelled.
            Step::Subagent(_) => true,
            // An earlier attempt may have made something that only another can find.
            Step::Acquire { .. } | Step::Snapshot { .. } if pending.interrupted => !self.aborted,
            Step::PauseForWait(_) => false,
            // Its run has gone on without it.
            _ if pending.is_dropped => false,
            // What does not fit is older than the run, and a deploy mends it.
            _ if failure.kind() == FailureKind::Misfit => !self.aborted,
            // The program has asked for it.
            Step::Model { .. } | Step::Hooks { .. } if failure.kind() == FailureKind::Hook => {
                !self.aborted
            }
            // A root that fails before its first reply has nothing to lose.
            Step::Acquire { .. }
            | Step::Snapshot { .. }
            | Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Hooks { .. }
            | Step::Rewind(_)
            | Step::Model { .. }
            | Step::Tool { .. }
            | Step::Notify(_)
            | Step::SetAside(_)
            | Step::Abandon(_)
            | Step::Pause(_)
            | Step::ResumeAfterWait(_)
            | Step::Remove(_)
            | Step::Delay(_)
            | Step::Flow
            | Step::Wait(_)
            | Step::Adopt { .. }
            | Step::Close { .. } => {
                let has_work =
                    self.progress.turns > 0 || self.plan.is_workflow && self.progress.begun;
                !self.aborted && (has_work || !self.is_root())
            }
        }
    }

    fn step_ended(&mut self, Pending { step, is_dropped, .. }: Pending, result: StepResult) {
        use StepResult as R;
        match (step, result) {
            (step, R::Done) => self.step_done(step),
            (Step::Tool { call, .. } | Step::Adopt { call, .. }, R::Failed { .. })
                if is_dropped =>
            {
                self.batch.put_back(call);
                self.drop_calls(|it| it == call);
            }
            (step, R::Failed { failure, .. }) => self.step_failed(step, failure),
            (step, R::FailedWithSandbox { sandbox, failure, .. }) => {
                self.discard_sandbox(sandbox);
                self.step_failed(step, failure);
            }
            (Step::Acquire { .. }, R::Acquired(acquired)) => self.acquired(acquired),
            (Step::Hooks { sandbox, .. }, R::Hooked { length, rewritten, only_read }) => {
                if sandbox.is_some() && !only_read {
                    self.sandbox_changed(None);
                }
                if rewritten {
                    self.thread_rewritten(length);
                }
                self.hooked(length);
            }
            (Step::Model { .. }, R::Replied { usage, stored, next, overrun }) => {
                self.replied(usage, stored, next, overrun);
            }
            (Step::Model { .. }, R::Noted) => self.progress.position += 1,
            (Step::Model { .. }, R::Compacted { usage } | R::Unanswered { usage }) => {
                self.progress.usage += usage
            }
            (Step::Model { .. }, R::OverBudget) => self.stop_short(Exit::Budget),
            (Step::Flow, R::OverBudget) => {
                self.drop_calls(|_| true);
                self.stop_short(Exit::Budget);
            }
            (Step::Flow, R::Decided(decided)) => self.decided(*decided),
            (
                Step::Tool { call, .. } | Step::Wait(call) | Step::Adopt { call, .. },
                R::Answered { usage, then },
            ) => {
                self.call_ended(call, usage, then);
            }
            (Step::Tool { call, .. }, R::Checked(prompt)) => {
                self.checked(call, prompt);
                self.drop_calls(|it| is_dropped && it == call);
            }
            (Step::Subagent(step), R::ChildEnded { usage, mut for_parent, then }) => {
                self.child_left(&step, &mut for_parent, is_dropped);
                self.call_ended(step.call, usage, then);
                self.owned.take_over(&step.subagent.name, *for_parent);
            }
            (Step::Snapshot { purpose, .. }, R::Snapshot(snapshot)) => {
                self.snapshot_taken(purpose, snapshot);
            }
            (Step::Remove(snapshot), R::InUse) => self.still_in_use(snapshot),
            (
                step,
                R::Acquired(_)
                | R::Hooked { .. }
                | R::Replied { .. }
                | R::Noted
                | R::Compacted { .. }
                | R::Unanswered { .. }
                | R::OverBudget
                | R::Answered { .. }
                | R::Checked(_)
                | R::Decided(_)
                | R::ChildEnded { .. }
                | R::Snapshot(_)
                | R::InUse
                | R::Waits(_)
                | R::Stalled { .. },
            ) => self.wrong_result(step),
        }
    }

    fn step_done(&mut self, step: Step) {
        match step {
            Step::Begin { note, .. } => self.begun(note),
            Step::Note { .. } => self.progress.position += 1,
            Step::Deliver { .. } => self.delivered(),
            Step::Rewind(reply) => self.rewound(reply),
            Step::Snapshot { .. } => self.checkpoint_given_up(),
            Step::Pause(_) => self.leave_paused_sandbox(),
            Step::ResumeAfterWait(_) => self.paused_for_wait = false,
            Step::Close { .. } => self.ended = true,
            // These were cancelled.
            Step::Model { .. } | Step::Hooks { .. } | Step::Flow => {}
            Step::Delay(_) | Step::Notify(_) => {}
            // The session took note of these when it handed them out.
            Step::Abandon(_) | Step::SetAside(_) | Step::PauseForWait(_) | Step::Remove(_) => {}
            Step::Acquire { .. }
            | Step::Tool { .. }
            | Step::Subagent(_)
            | Step::Wait(_)
            | Step::Adopt { .. } => self.wrong_result(step),
        }
    }

    fn wrong_result(&mut self, step: Step) {
        let message =
            "a step gave a kind of result that is not its own; report this bug of zeitlich";
        self.step_failed(step, Failure::new(FailureKind::Program, message));
    }

    fn step_failed(&mut self, step: Step, failure: Failure) {
        match step {
            Step::Tool { call, .. } | Step::Adopt { call, .. } => self.batch.put_back(call),
            Step::Subagent(step) => self.batch.put_back(step.call),
            Step::Hooks { points, .. } => {
                if matches!(points[..], [HookPoint::BeforeMessage { entry: Some(_) }]) {
                    self.inbox.messages.pop_front();
                }
            }
            // A sandbox that could not be paused only costs money.
            Step::PauseForWait(_) => return,
            Step::ResumeAfterWait(_) => {
                self.paused_for_wait = false;
                if failure.kind() == FailureKind::SandboxLost {
                    self.lose_sandbox();
                    return;
                }
            }
            // It only costs money until the end, when it gets another try.
            Step::Remove(resource) if self.exit.is_none() => {
                self.owned.hold(resource);
                return;
            }
            Step::Remove(resource) => self.owned.kept.push(resource.into()),
            Step::Acquire { .. } | Step::Snapshot { .. } | Step::Pause(_) => {
                self.sandbox_step_failed(&step, failure);
                return;
            }
            Step::Close { .. } => self.ended = true,
            Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Rewind(_)
            | Step::Model { .. }
            | Step::Delay(_)
            | Step::Flow
            | Step::Wait(_)
            | Step::Notify(_)
            | Step::SetAside(_)
            | Step::Abandon(_) => {}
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

    /// Ends the run with its work unfinished, since its turns, its budget or its time is spent.
    pub(super) fn stop_short(&mut self, exit: Exit) {
        if self.exit.is_none() {
            self.exit = Some(exit);
            self.is_stopped_short = true;
            self.spare_sandbox();
        }
    }

    /// Ends the run from outside. One that is already cleaning up keeps its exit.
    pub(super) fn abort(&mut self, exit: Exit) {
        self.aborted = true;
        self.exit.get_or_insert(exit);
    }
}
