//! A workflow's run: its code takes the place of the model, and is asked again after each result.
//!
//! Its thread is a log. Calls and results are appended as they come, so that the code, when it runs
//! again, meets its results in the order in which it first did.

use serde::{Deserialize, Serialize};

use super::{
    CallRef, ChildResources, Decided, Fork, Pending, Session, Status, Step, StepId, StepResult,
    SubagentStep, Unadoptable,
};
use crate::agent::rules::SandboxSource;
use crate::types::{Exit, SandboxId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct FlowState {
    /// Whether something has come that the code has not seen.
    pub(super) is_due: bool,
    /// What it can adopt, by the call of the child that left it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forks: Vec<(CallRef, SandboxId)>,
}

impl Session {
    /// Whether a step has run a workflow's code, and the run has come to its exit meanwhile.
    pub(crate) fn is_too_late(&self, step: StepId) -> bool {
        self.exit.is_some() && matches!(self.step(step), Some(Step::Flow))
    }

    /// Moves the messages that a workflow's step has written to the end of the thread.
    pub(crate) fn place<'a>(
        &mut self,
        step: StepId,
        result: &mut StepResult,
        positions: impl Iterator<Item = &'a mut u32>,
    ) {
        let appends =
            |step: &Step| step.call().is_some() || matches!(step, Step::Flow | Step::Abandon(_));
        if !(self.plan.is_workflow && self.step(step).is_some_and(appends)) {
            return;
        }
        let first = self.progress.position;
        if let StepResult::Decided(decided) = result {
            let calls = decided.calls.iter_mut().map(|planned| &mut planned.call);
            calls
                .chain(decided.waits.iter_mut().map(|(call, _)| call))
                .for_each(|it| it.reply = first);
            self.progress.last_reply = matches!(decided.end, Some(Ok(()))).then_some(first);
        }
        for position in positions {
            *position = self.progress.position;
            self.progress.position += 1;
        }
    }

    pub(super) fn flow_steps(&mut self) -> Vec<Step> {
        let is_open =
            |session: &Self, is: fn(&Step) -> bool| session.pending.values().any(|it| is(&it.step));
        let mut steps = Vec::new();
        if !is_open(self, |step| matches!(step, Step::Acquire { .. } | Step::Snapshot { .. })) {
            let upkeep = if self.batch.is_using_sandbox() { None } else { self.sandbox_upkeep() };
            if self.exit.is_some() {
                return steps;
            }
            let is_flow_open = is_open(self, |step| matches!(step, Step::Flow));
            let is_held = self.flow.is_due && !is_flow_open || self.is_code_at_work();
            steps = match upkeep {
                Some(step) => vec![step],
                None if is_held => Vec::new(),
                None => self.ready_calls(),
            };
        }
        // Notes are for a model.
        self.take_note();
        let is_idle = steps.is_empty() && self.pending.is_empty();
        if (self.flow.is_due || is_idle) && !is_open(self, |step| matches!(step, Step::Flow)) {
            self.flow.is_due = false;
            steps.push(Step::Flow);
        }
        steps
    }

    /// No call begins until the code has seen all that has come, since that may end a race.
    pub(super) fn is_code_at_work(&self) -> bool {
        let is_at_work = |it: &Pending| matches!(it.status, Status::Due | Status::Running);
        self.plan.is_workflow
            && self.pending.values().any(|it| matches!(it.step, Step::Flow) && is_at_work(it))
    }

    pub(super) fn decided(&mut self, decided: Decided) {
        let Decided { calls, waits, resolved, dropped, awaited, is_due, end } = decided;
        self.flow.is_due |= is_due;
        self.pending
            .retain(|_, it| !matches!(it.step, Step::Wait(call) if resolved.contains(&call)));
        self.drop_calls(|call| end.is_some() || dropped.contains(&call));
        for pending in self.pending.values_mut().filter(|it| it.waits_for_code()) {
            if pending.step.call().is_some_and(|call| awaited.contains(&call)) {
                pending.status = Status::Due;
            }
        }
        self.batch.add(calls);
        for (call, item) in waits {
            let waiting = Pending {
                status: Status::Waiting,
                items: vec![item],
                ..Pending::new(Step::Wait(call))
            };
            self.add_pending(waiting);
        }
        match end {
            Some(Ok(())) => self.exit = Some(Exit::Completed),
            Some(Err(failure)) => self.fail(failure),
            None => {}
        }
    }

    /// Cancels these calls, and lets the run go on.
    pub(super) fn drop_calls(&mut self, is_dropped: impl Fn(CallRef) -> bool) {
        for pending in self.pending.values_mut() {
            pending.is_dropped |= pending.step.call().is_some_and(&is_dropped);
        }
        if let Some(step) = self.batch.abandon_unstarted(is_dropped) {
            self.hand_out(step);
        }
    }

    /// Takes note of the fork that a child has left. Of one that was dropped, nothing stays.
    pub(super) fn child_left(
        &mut self,
        step: &SubagentStep,
        left: &mut ChildResources,
        is_dropped: bool,
    ) {
        if is_dropped {
            self.owned.discard_held_by(left);
        } else if self.plan.is_workflow && step.subagent.start == Some(SandboxSource::ForkOfParent)
        {
            self.flow.forks.extend(left.held_sandbox().map(|id| (step.call, id.clone())));
        }
    }

    pub(super) fn fork_of(&self, child: CallRef) -> Result<Fork, Unadoptable> {
        let left = self.flow.forks.iter().find(|(call, _)| *call == child);
        let fork = left.and_then(|(_, id)| self.owned.fork(id)).ok_or(Unadoptable::NoFork)?;
        if self.owns_its_files() { Ok(fork) } else { Err(Unadoptable::NotOwn) }
    }

    /// The other forks are copies of files that are now out of date.
    pub(super) fn adopted(&mut self, sandbox: SandboxId) {
        for (_, fork) in std::mem::take(&mut self.flow.forks) {
            if let Some(held) = self.owned.release(&fork).filter(|_| fork != sandbox) {
                self.owned.discard(held);
            }
        }
        self.replace_sandbox(sandbox);
    }
}
