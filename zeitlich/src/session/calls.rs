//! The calls of one reply, or the open ones of a workflow: which may run now, and which must wait.

use serde::{Deserialize, Serialize};

use super::{
    CallEffect, CallRef, HookPoint, PlannedCall, Session, Step, StepId, SubagentCall, SubagentStep,
};
use crate::agent::Continuation;
use crate::agent::rules::SandboxSource;
use crate::types::{Access, PendingItem, Usage};

/// The calls that have no result yet, in call order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Batch(pub(super) Vec<Open>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Open {
    pub(super) planned: PlannedCall,
    pub(super) started: bool,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, calls: Vec<PlannedCall>) {
        self.0.extend(calls.into_iter().map(|planned| Open { planned, started: false }));
    }

    pub(super) fn planned(&self, call: CallRef) -> Option<&PlannedCall> {
        self.0.iter().map(|open| &open.planned).find(|planned| planned.call == call)
    }

    /// Marks a call whose step failed as still lacking its result.
    pub(super) fn put_back(&mut self, call: CallRef) {
        if let Some(open) = self.0.iter_mut().find(|open| open.planned.call == call) {
            open.started = false;
        }
    }

    /// The step that answers whatever is still open when a run ends.
    pub(super) fn abandon(&mut self) -> Option<Step> {
        self.abandon_if(|_| true)
    }

    pub(super) fn abandon_unstarted(&mut self, which: impl Fn(CallRef) -> bool) -> Option<Step> {
        self.abandon_if(|open| !open.started && which(open.planned.call))
    }

    fn abandon_if(&mut self, which: impl FnMut(&mut Open) -> bool) -> Option<Step> {
        let calls: Vec<_> = self.0.extract_if(.., which).map(|open| open.planned.call).collect();
        (!calls.is_empty()).then_some(Step::Abandon(calls))
    }

    pub(super) fn is_using_sandbox(&self) -> bool {
        self.0.iter().any(|open| open.started && open.planned.sandbox != Access::None)
    }
}

impl Session {
    /// The calls that are yet to get a result, each with the last item that showed it to a person.
    pub(crate) fn open_calls(&self) -> impl Iterator<Item = (&PlannedCall, Option<&PendingItem>)> {
        self.batch.0.iter().map(|Open { planned, .. }| {
            let is_its =
                |step: &Step| matches!(step, Step::Tool { call, .. } if *call == planned.call);
            let pending = self.pending.values().find(|pending| is_its(&pending.step));
            let shown =
                pending.and_then(|it| it.items.last().or(it.decided.last().map(|(item, _)| item)));
            (planned, shown)
        })
    }

    /// The step that drives the subagent of a call, once that has been handed out.
    pub(crate) fn subagent_step(&self, call: CallRef) -> Option<StepId> {
        let is_its = |step: &Step| matches!(step, Step::Subagent(it) if it.call == call);
        self.pending.iter().find(|(_, pending)| is_its(&pending.step)).map(|(id, _)| *id)
    }

    pub(super) fn ready_calls(&mut self) -> Vec<Step> {
        // A withdrawn call may still have the thread or the sandbox that its replacement needs.
        if self.pending.values().any(|it| it.is_aside) {
            return Vec::new();
        }
        let is_child = |open: &&Open| open.started && open.planned.subagent.is_some();
        let mut children = self.batch.0.iter().filter(is_child).count();
        let mut steps = Vec::new();
        for at in 0..self.batch.0.len() {
            let (earlier, [Open { planned, started: false }, ..]) = self.batch.0.split_at(at)
            else {
                continue;
            };
            let crowded = planned.subagent.is_some() && children >= self.plan.parallel_subagents;
            if crowded || earlier.iter().any(|open| self.conflict(&open.planned, planned)) {
                continue;
            }
            children += usize::from(planned.subagent.is_some());
            let (writes, reply) = (planned.sandbox == Access::Write, planned.call.reply);
            steps.push(self.step_for(planned));
            self.batch.0[at].started = true;
            if writes {
                self.sandbox_changed(Some(reply));
            }
        }
        steps
    }

    pub(super) fn call_ended(&mut self, call: CallRef, usage: Usage, then: Option<CallEffect>) {
        self.batch.0.retain(|open| open.planned.call != call);
        self.progress.usage += usage;
        self.flow.is_due = self.plan.is_workflow;
        match then {
            Some(CallEffect::SandboxLost) => self.lose_sandbox(),
            Some(CallEffect::Adopt(sandbox)) => self.adopted(sandbox),
            Some(CallEffect::Rewind) if self.exit.is_none() => self.rewinding = Some(call.reply),
            Some(CallEffect::EndRun) if !self.progress.answered => {
                let answer = Some(call.result_position());
                self.progress.answered = true;
                self.progress.last_reply = answer;
                self.queue_hook(HookPoint::Finish { answer, answer_start: None });
            }
            Some(CallEffect::HandOver(agent)) => self.speaker.next = Some(agent),
            Some(CallEffect::Fail(failure)) => self.fail(failure),
            Some(CallEffect::Rewind | CallEffect::EndRun) | None => {}
        }
    }

    pub(super) fn checked(&mut self, call: CallRef, prompt: Option<String>) {
        self.batch.put_back(call);
        let open = self.batch.0.iter_mut().find(|open| open.planned.call == call);
        if let Some(subagent) = open.and_then(|open| open.planned.subagent.as_mut()) {
            subagent.checked = true;
            subagent.prompt = prompt;
        }
    }

    /// The step that takes a rejected turn back, once its calls have ended.
    pub(super) fn rewind(&self) -> Option<Step> {
        self.rewinding.map(Step::Rewind)
    }

    pub(super) fn rewound(&mut self, reply: u32) {
        self.rewinding = None;
        self.aside.owes_note |= self.aside.kept_in.take() == Some(reply);
        self.speaker.next = None;
        self.batch = Batch::default();
        let progress = &mut self.progress;
        progress.position = reply;
        progress.last_reply = None;
        progress.answered = false;
        progress.cuts += 1;
        progress.hooks_due.clear();
        self.rewind_sandbox(reply);
    }

    fn conflict(&self, earlier: &PlannedCall, later: &PlannedCall) -> bool {
        earlier.sandbox.conflicts_with(later.sandbox)
            || earlier.state.conflicts_with(later.state)
            || matches!((&earlier.subagent, &later.subagent), (Some(a), Some(b)) if self.share(a, b))
    }

    /// Whether two subagent calls would work on one thread, in one sandbox, or on one set-up.
    fn share(&self, earlier: &SubagentCall, later: &SubagentCall) -> bool {
        let one_sandbox = match later.start {
            Some(SandboxSource::Once(Continuation::Continue)) => true,
            Some(SandboxSource::Once(_)) => self.owned.base(later.names()).is_none(),
            _ => false,
        };
        let one_thread = later.in_place && earlier.thread == later.thread;
        earlier.name == later.name && (one_sandbox || one_thread)
    }

    fn step_for(&self, planned: &PlannedCall) -> Step {
        let call = planned.call;
        if let Some(child) = planned.adopts {
            return Step::Adopt { call, fork: self.fork_of(child) };
        }
        let sandbox = self.live_sandbox().filter(|_| planned.sandbox != Access::None);
        let Some(subagent) = &planned.subagent else { return Step::Tool { call, sandbox } };
        if !subagent.checked {
            return Step::Tool { call, sandbox: None };
        }
        Step::Subagent(Box::new(SubagentStep {
            call,
            subagent: subagent.clone(),
            parent_provider: self.plan.sandbox.as_ref().map(|plan| plan.provider.clone()),
            parent_sandbox: sandbox.map(|sandbox| sandbox.id),
            base: self.owned.base(subagent.names()).cloned(),
            running: self.running_sandboxes().collect(),
        }))
    }
}
