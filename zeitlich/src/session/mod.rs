//! The state machine of a run, which every engine drives.
//!
//! It does no I/O, reads no clock and draws no random number, and its whole state serialises. It
//! never sees a message, only positions in the thread, so its size does not depend on theirs.

mod calls;
#[cfg(feature = "temporal")]
mod claims;
mod needs;
pub(crate) mod origin;
mod plan;
mod protocol;
mod resources;
mod results;
mod running;
mod sandbox;
mod turn;
mod version;
mod waiting;

use std::collections::BTreeMap;

use calls::Batch;
pub(crate) use needs::KeptId;
pub(crate) use plan::{BaseSnapshot, Plan, ProviderRef, SandboxPlan, SandboxRef};
pub(crate) use protocol::{
    Acquired, CallEffect, CallRef, Command, HookPoint, Input, Next, Note, Overrun, PlannedCall,
    Purpose, Start, Step, StepId, StepResult, SubagentCall, SubagentStep,
};
use resources::OwnedResources;
pub(crate) use resources::{ChildResources, KeptResource, ResourceKind, SandboxResource};
use sandbox::OwnSandbox;
use serde::{Deserialize, Serialize};

use crate::session::origin::LastSandbox;
use crate::types::{Exit, Failure, Kept, PendingItem, SandboxId, Usage};

/// One run.
///
/// A driver passes every [`Input`] that it has to [`handle`](Self::handle), then carries out what
/// [`poll`](Self::poll) returns, until the session [rests](Self::resting). A session that was
/// stored with steps under way is first told [`Input::Resume`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Session {
    plan: Plan,
    next_step: StepId,
    /// Boxed, since the map makes room for eleven at once.
    pending: BTreeMap<StepId, Box<Pending>>,
    progress: turn::Progress,
    #[serde(default, skip_serializing_if = "Batch::is_empty")]
    batch: Batch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sandbox: Option<OwnSandbox>,
    #[serde(default, rename = "estate", skip_serializing_if = "OwnedResources::is_empty")]
    owned: OwnedResources,
    /// The running sandboxes of the runs above this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    above: Vec<SandboxRef>,
    #[serde(default, skip_serializing_if = "waiting::Inbox::is_unused")]
    inbox: waiting::Inbox,
    /// The position of the reply that a tool has rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewinding: Option<u32>,
    /// Whether the sandbox may be paused, so that no step can start until it is resumed.
    #[serde(default, rename = "dozing", skip_serializing_if = "std::ops::Not::not")]
    paused_for_wait: bool,
    /// Whether the hook at the end has been called.
    #[serde(default, rename = "said_farewell", skip_serializing_if = "std::ops::Not::not")]
    end_hook_called: bool,
    /// Once this is set, the run only cleans up.
    exit: Option<Exit>,
    /// Whether the run must end without waiting for a person.
    aborted: bool,
    ended: bool,
}

/// A step that was handed out and has no receipt.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pending {
    step: Step,
    /// Whether an earlier attempt may have had an effect that nobody recorded.
    interrupted: bool,
    status: Status,
    /// The attempt that may finish it, where several workers could.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claim: Option<u64>,
    /// What it waits for, or its child does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    items: Vec<PendingItem>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decided: Vec<(PendingItem, u32)>,
}

impl Pending {
    fn start(&self, id: StepId, cancelled: bool) -> Start {
        let Self { step, interrupted, decided, .. } = self;
        Start {
            id,
            step: step.clone(),
            interrupted: *interrupted,
            cancelled,
            decided: decided.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Due,
    Running,
    Cancelling,
    Waiting,
    Stalled(Failure),
}

impl Session {
    /// `forked` says that the thread is a new copy of another.
    pub(crate) fn new(plan: Plan, forked: bool) -> Self {
        let mut progress = turn::Progress::default();
        progress.position = plan.first_position;
        progress.hooks_due.extend((forked && plan.has_hooks).then_some(HookPoint::Forked));
        Self {
            next_step: 0,
            pending: BTreeMap::new(),
            progress,
            inbox: waiting::Inbox::default(),
            rewinding: None,
            paused_for_wait: false,
            end_hook_called: false,
            batch: Batch::default(),
            sandbox: plan.sandbox.as_ref().map(|_| OwnSandbox::default()),
            owned: OwnedResources::default(),
            above: Vec::new(),
            exit: None,
            aborted: false,
            ended: false,
            plan,
        }
    }

    pub(crate) fn handle(&mut self, input: Input) {
        match input {
            Input::Done(id, result) => self.receive(id, result),
            Input::Resume => {
                for pending in self.pending.values_mut().filter(|it| it.status != Status::Waiting) {
                    pending.interrupted |=
                        matches!(pending.status, Status::Running | Status::Cancelling);
                    pending.status = Status::Due;
                }
            }
            Input::Retry => {
                let stalled =
                    self.pending.values_mut().filter(|it| matches!(it.status, Status::Stalled(_)));
                stalled.for_each(|pending| pending.status = Status::Due);
            }
            Input::Cancel => self.abort(Exit::Cancelled),
            Input::TimeUp(limit) => {
                self.time_out(format_args!("it passed its time-out of {limit:?}"))
            }
            Input::Expired => {
                if let Some(Exit::Stalled(cause)) = self.stop_reason() {
                    self.time_out(format_args!(
                        "the run stalled, and nobody resumed it in time: {cause}"
                    ));
                }
            }
        }
    }

    pub(crate) fn poll(&mut self) -> Vec<Command> {
        self.next_steps().into_iter().for_each(|step| self.hand_out(step));
        self.pause_or_wake().into_iter().for_each(|step| self.hand_out(step));
        let (mut commands, stops_calls) = (Vec::new(), self.stops_calls());
        for (&id, pending) in &mut self.pending {
            let cancelled = stops_calls && pending.step.can_be_cancelled()
                || self.exit == Some(Exit::Cancelled) && pending.step.is_checkpoint();
            match pending.status {
                Status::Running if cancelled => commands.push(Command::Cancel(id)),
                Status::Running | Status::Cancelling => continue,
                Status::Stalled(_) | Status::Waiting if !(self.aborted || cancelled) => continue,
                _ if self.paused_for_wait
                    && !matches!(
                        pending.step,
                        Step::PauseForWait(_) | Step::ResumeAfterWait(_)
                    ) =>
                {
                    continue;
                }
                _ => commands.push(Command::Start(pending.start(id, cancelled))),
            }
            pending.status = if cancelled { Status::Cancelling } else { Status::Running };
        }
        commands
    }

    fn hand_out(&mut self, step: Step) {
        let (claim, items, decided) = Default::default();
        let pending = Box::new(Pending {
            step,
            interrupted: false,
            status: Status::Due,
            claim,
            items,
            decided,
        });
        self.pending.insert(self.next_step, pending);
        self.next_step += 1;
    }

    fn stops_calls(&self) -> bool {
        self.aborted || self.rewinding.is_some()
    }

    /// How the run ended, why it is stalled or that it waits, if nothing is under way.
    pub(crate) fn stop_reason(&self) -> Option<Exit> {
        if self.ended {
            return self.exit.clone();
        }
        let (mut stall, mut held) = (None, false);
        for pending in self.pending.values() {
            match &pending.status {
                Status::Stalled(cause) => stall = stall.or(Some(cause)),
                Status::Waiting => {}
                Status::Due if self.paused_for_wait => held = true,
                Status::Due | Status::Running | Status::Cancelling => return None,
            }
        }
        let waits = !(held || self.pending.is_empty());
        stall.cloned().map(Exit::Stalled).or(waits.then_some(Exit::WaitingForInput))
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// A step that has no receipt yet.
    pub(crate) fn step(&self, id: StepId) -> Option<&Step> {
        self.pending.get(&id).map(|pending| &pending.step)
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn turns(&self) -> u32 {
        self.progress.turns
    }

    pub(crate) fn usage(&self) -> Usage {
        self.progress.usage
    }

    /// How many messages the thread has, counting the results that are still to come.
    pub(crate) fn position(&self) -> u32 {
        self.progress.position
    }

    /// What outlives the run, apart from checkpoints, which belong to threads.
    pub(crate) fn kept(&self) -> Vec<Kept> {
        self.owned.kept.iter().map(|it| it.kept.clone()).collect()
    }

    /// Failures that came after the one in the exit.
    pub(crate) fn later_failures(&self) -> &[Failure] {
        &self.owned.later_failures
    }

    /// The sandbox that the run is working in.
    fn live_sandbox(&self) -> Option<SandboxRef> {
        let id = self.sandbox.as_ref()?.live.clone()?;
        Some(SandboxRef { provider: self.plan.sandbox.as_ref()?.provider.clone(), id })
    }

    /// The sandbox that the run is working in, or that it left behind.
    pub(crate) fn sandbox_id(&self) -> Option<SandboxId> {
        match self.left() {
            Some(LastSandbox::Sandbox { id, .. }) => Some(id.clone()),
            _ => self.sandbox.as_ref()?.live.clone(),
        }
    }

    /// What became of the run's own sandbox.
    fn left(&self) -> Option<&LastSandbox> {
        self.sandbox.as_ref()?.left.as_ref()
    }

    /// What the parent of an ended run takes over.
    pub(crate) fn for_parent(&self) -> ChildResources {
        let mut for_parent = self.owned.for_parent.clone();
        for_parent.kept.clone_from(&self.owned.kept);
        for_parent.later_failures.clone_from(&self.owned.later_failures);
        for_parent
    }

    fn next_steps(&mut self) -> Vec<Step> {
        let mut steps = self.owned.removals();
        if self.exit.is_none() && self.rewinding.is_none() {
            steps.extend(self.ready_calls());
        }
        if self.ended || !steps.is_empty() || !self.pending.is_empty() {
            return steps;
        }
        let step = if self.exit.is_none() { self.next_in_turn() } else { None };
        step.map_or_else(|| self.closing_steps(), |step| vec![step])
    }

    /// The end, on every path. Each part runs whatever became of the one before.
    fn closing_steps(&mut self) -> Vec<Step> {
        if let Some(step) =
            self.batch.abandon().or_else(|| self.final_steps()).or_else(|| self.shut_down_sandbox())
        {
            return vec![step];
        }
        let mut steps = self.owned.removals();
        if steps.is_empty() {
            steps = self.owned.release();
        }
        if steps.is_empty() {
            let turn::Progress { last_reply, answer_start, .. } = self.progress;
            // A subagent's pass to its parent, and so to the root.
            let ChildResources { taken, kept, .. } =
                if self.plan.depth == 0 { self.for_parent() } else { ChildResources::default() };
            steps.push(Step::Close {
                last_reply,
                answer_start,
                left: self.left().cloned(),
                taken,
                kept,
            });
        }
        steps
    }
}
