//! The state machine of a run, which every engine drives.
//!
//! It does no I/O, reads no clock and draws no random number, and its whole state serialises. It
//! never sees a message, only positions in the thread, so its size does not depend on theirs.

mod aside;
mod calls;
#[cfg(feature = "temporal")]
mod claims;
mod crashes;
mod flow;
mod hand_over;
mod input;
mod kept_id;
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
mod lineage;
mod needs;
mod note;
mod notify;
pub(crate) mod origin;
mod pending;
mod plan;
mod protocol;
mod refs;
mod requests;
mod resources;
mod results;
mod running;
mod sandbox;
#[cfg(test)]
mod tests;
mod timers;
mod turn;
mod version;
mod waiting;
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
mod workers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use calls::Batch;
#[cfg(any(feature = "sqlite", test))]
pub(crate) use crashes::MOST_CRASHES;
use hand_over::Speaker;
pub(crate) use input::{Acquired, Decided, Input, KeptCall, Next, StepResult};
pub(crate) use kept_id::KeptId;
#[cfg(feature = "temporal")]
pub(crate) use lineage::{Lineage, WriterId};
pub(crate) use note::Note;
use pending::{Pending, Status};
pub(crate) use plan::{BaseSnapshot, Plan, SandboxPlan};
pub(crate) use protocol::{
    CallEffect, CallRef, Command, HookPoint, Overrun, PlannedCall, Purpose, Start, Step, StepId,
    SubagentCall, SubagentStep, Tick, Unadoptable,
};
pub(crate) use refs::{Fork, ProviderRef, SandboxRef};
use resources::OwnedResources;
pub(crate) use resources::{ChildResources, KeptResource, ResourceKind, SandboxResource};
use sandbox::OwnSandbox;
use serde::{Deserialize, Serialize};
pub(crate) use version::Version1Times;

use crate::session::origin::LastSandbox;
use crate::types::{Exit, Failure, Kept, PendingKind, SandboxId, Usage};
use crate::util::json::is_default;

/// One run.
///
/// A driver works in rounds:
///
/// 1. It passes [`Input::Tick`] and then every other input that it has to [`handle`](Self::handle).
/// 2. It has the session [`read`](Self::read) what is new in the run's inbox.
/// 3. It stores the session, and then carries out what [`poll`](Self::poll) returned.
///
/// The next round is due when a step ends, at [`next_wake`](Self::next_wake), or when something is
/// sent to the run. Once the session has a [`stop_reason`](Self::stop_reason) it needs no driver.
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
    #[serde(default, skip_serializing_if = "aside::Aside::is_unused")]
    aside: aside::Aside,
    /// The items that the hooks have been told of, or are about to be.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    notified: BTreeSet<String>,
    /// The position of the reply that a tool has rejected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rewinding: Option<u32>,
    /// Whether the sandbox may be paused, so that no step can start until it is resumed.
    #[serde(default, rename = "dozing", skip_serializing_if = "std::ops::Not::not")]
    paused_for_wait: bool,
    /// Whether the hook at the end has been called.
    #[serde(default, rename = "said_farewell", skip_serializing_if = "std::ops::Not::not")]
    end_hook_called: bool,
    #[serde(default)]
    timers: timers::Timers,
    #[serde(default, skip_serializing_if = "is_default")]
    workers: workers::Workers,
    #[serde(default, skip_serializing_if = "is_default")]
    crashes: crashes::Crashes,
    #[serde(default, skip_serializing_if = "is_default")]
    speaker: Speaker,
    #[serde(default, skip_serializing_if = "is_default")]
    flow: flow::FlowState,
    /// Whether its driver is leaving, and so starts no more work.
    #[serde(skip)]
    is_draining: bool,
    /// Why its driver may start no work, which stalls instead.
    #[serde(skip)]
    stalls_for: Option<Box<Failure>>,
    /// Once this is set, the run only cleans up.
    exit: Option<Exit>,
    /// Whether its turns, its budget or its time ran out, so that its work is spared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_stopped_short: bool,
    /// Whether the run must end without waiting for a person.
    aborted: bool,
    ended: bool,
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
            aside: aside::Aside::default(),
            notified: BTreeSet::new(),
            rewinding: None,
            paused_for_wait: false,
            end_hook_called: false,
            batch: Batch::default(),
            sandbox: plan.sandbox.as_ref().map(|_| OwnSandbox::default()),
            owned: OwnedResources::default(),
            above: Vec::new(),
            timers: timers::Timers::default(),
            workers: workers::Workers::default(),
            crashes: crashes::Crashes::default(),
            stalls_for: None,
            speaker: Speaker::default(),
            flow: flow::FlowState::default(),
            is_draining: false,
            exit: None,
            is_stopped_short: false,
            aborted: false,
            ended: false,
            plan,
        }
    }

    /// Has a new run do nothing before `time`.
    pub(crate) fn delay_until(&mut self, time: SystemTime) {
        self.hand_out(Step::Delay(time));
    }

    pub(crate) fn is_delayed(&self) -> bool {
        self.pending.values().any(|it| matches!(it.step, Step::Delay(_)))
    }

    pub(crate) fn handle(&mut self, input: Input) {
        match input {
            Input::Tick(tick) => self.tick(tick),
            Input::Worked(id, took) => self.count_work(id, took),
            Input::Asked(id, requests) => {
                if let Some(pending) = self.pending.get_mut(&id) {
                    pending.note_requests(requests);
                }
            }
            Input::Done(id, result) => self.receive(id, result),
            Input::Interrupted => {
                for pending in self.pending.values_mut().filter(|it| it.is_under_way()) {
                    pending.interrupted = true;
                    pending.status = Status::Due;
                }
            }
            Input::Retry => {
                for pending in self.pending.values_mut() {
                    if matches!(pending.status, Status::Stalled(_)) {
                        pending.status = Status::Due;
                    }
                }
            }
            Input::Cancel => self.abort(Exit::Cancelled),
            Input::Drain => self.is_draining = true,
            Input::Crashed => self.count_crash(),
            Input::Resumed => self.forget_crashes(),
            Input::Stall(cause) => self.stalls_for = Some(cause.into()),
            Input::WentBack => self.store_went_back(),
        }
    }

    pub(crate) fn poll(&mut self) -> Vec<Command> {
        self.fire_timers();
        self.mark_start_of_wait();
        self.put_messages_first();
        for step in self.next_steps() {
            self.hand_out(step);
        }
        if let Some(step) = self.pause_or_resume() {
            self.hand_out(step);
        }
        let commands = self.commands();
        self.set_stall_deadline();
        if self.crashes != crashes::Crashes::default() && self.stop_reason().is_some() {
            self.forget_crashes();
        }
        commands
    }

    fn commands(&mut self) -> Vec<Command> {
        let (stops, is_code_at_work) = (self.stopped_steps(), self.is_code_at_work());
        let mut commands = Vec::new();
        for (&id, pending) in &mut self.pending {
            let cancelled = stops(pending);
            let is_held = self.paused_for_wait && !pending.step.serves_a_wait();
            let has_new_decision = std::mem::take(&mut pending.has_new_decision);
            match pending.status {
                Status::Running if cancelled => commands.push(Command::Cancel(id)),
                Status::Running if has_new_decision => {
                    commands.push(Command::Forward(pending.start(
                        id,
                        false,
                        &self.batch,
                        &self.speaker,
                    )));
                }
                Status::Running | Status::Cancelling => continue,
                _ if pending.stands_aside() => continue,
                Status::Stalled(_) | Status::Waiting if !(self.aborted || cancelled) => continue,
                Status::Due | Status::Stalled(_) | Status::Waiting if is_held => continue,
                Status::Due
                    if is_code_at_work
                        && !(cancelled || pending.interrupted || pending.decided.is_empty())
                        && pending.step.call().is_some() =>
                {
                    continue;
                }
                // It is not marked as begun, so the next driver does not take it for interrupted.
                Status::Due | Status::Stalled(_) | Status::Waiting
                    if self.is_draining && !pending.step.only_writes() =>
                {
                    pending.status = Status::Due;
                    continue;
                }
                Status::Due
                    if let Some(cause) = &self.stalls_for
                        && !(self.aborted || pending.step.only_writes()) =>
                {
                    pending.status = Status::Stalled(Failure::clone(cause));
                    continue;
                }
                Status::Due | Status::Stalled(_) | Status::Waiting => {
                    // An interrupted child goes on counting from where its attempt began.
                    if !(pending.interrupted && matches!(pending.step, Step::Subagent(_))) {
                        pending.worked_before = self.timers.worked;
                    }
                    pending.signals_at_start = pending.signals.len();
                    let start = pending.start(id, cancelled, &self.batch, &self.speaker);
                    commands.push(Command::Start(start));
                }
            }
            pending.status = if cancelled { Status::Cancelling } else { Status::Running };
        }
        commands
    }

    fn hand_out(&mut self, step: Step) {
        self.add_pending(Pending::new(step));
    }

    fn add_pending(&mut self, pending: Pending) {
        self.pending.insert(self.next_step, Box::new(pending));
        self.next_step += 1;
    }

    pub(crate) fn is_root(&self) -> bool {
        self.plan.depth == 0
    }

    /// Why the first stalled step stalled.
    fn stall(&self) -> Option<&Failure> {
        self.pending.values().find_map(|pending| match &pending.status {
            Status::Stalled(cause) => Some(cause),
            Status::Due | Status::Running | Status::Cancelling | Status::Waiting => None,
        })
    }

    /// Tells the steps that are to end soon from those that run on.
    fn stopped_steps(&self) -> impl Fn(&Pending) -> bool + use<> {
        let (stops_calls, is_cancelled) = (self.stops_calls(), self.exit == Some(Exit::Cancelled));
        move |Pending { step, is_dropped, .. }| {
            (stops_calls || *is_dropped) && step.can_be_cancelled()
                || is_cancelled && step.is_checkpoint()
        }
    }

    fn stops_calls(&self) -> bool {
        self.aborted || self.rewinding.is_some()
    }

    /// How the run ended, why it is stalled or that it waits, if nothing is under way.
    pub(crate) fn stop_reason(&self) -> Option<Exit> {
        if self.ended {
            return self.exit.clone();
        }
        let is_busy = |it: &Pending| {
            it.is_under_way()
                || it.status == Status::Due && !(self.paused_for_wait || it.stands_aside())
        };
        if self.pending.is_empty() || self.pending.values().any(|it| is_busy(it)) {
            return None;
        }
        if let Some(cause) = self.stall() {
            return Some(Exit::Stalled(cause.clone()));
        }
        let mut items = self.pending.values().flat_map(|it| &it.items).peekable();
        let sleeps = items.peek().is_some() && items.all(|item| item.kind == PendingKind::Sleep);
        let exit = if sleeps { Exit::Sleeping } else { Exit::WaitingForInput };
        self.pending.values().all(|it| it.status == Status::Waiting).then_some(exit)
    }

    /// Why a root that has not ended needs no driver, if it needs none.
    pub(crate) fn parked(&self) -> Option<Exit> {
        self.stop_reason().filter(|_| self.is_root() && !self.ended)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// A step that has no result yet.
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
        self.owned.kept.iter().map(|it| it.kept.clone()).filter(Kept::is_listed).collect()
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
        let mut steps: Vec<_> = self.owned.take_trash().into_iter().map(Step::Remove).collect();
        if self.exit.is_none() && self.plan.is_workflow && self.progress.begun {
            steps.extend(self.flow_steps());
        } else if self.exit.is_none() && self.rewinding.is_none() {
            steps.extend(self.ready_calls());
        }
        steps.extend(self.notifications());
        if steps.is_empty() {
            steps.extend(self.set_calls_aside());
        }
        let is_free =
            !self.ended && steps.is_empty() && self.pending.values().all(|it| it.stands_aside());
        if is_free && self.exit.is_none() {
            steps.extend(self.next_in_turn());
        }
        if self.exit.is_some() {
            self.drop_calls_set_aside();
        }
        if is_free && steps.is_empty() && self.pending.is_empty() {
            self.closing_steps()
        } else {
            steps
        }
    }

    /// The end, on every path. Each part runs whatever became of the one before.
    fn closing_steps(&mut self) -> Vec<Step> {
        #[cfg(feature = "temporal")]
        if let Some(note) = self.note_on_going_back() {
            return vec![note];
        }
        if let Some(step) =
            self.batch.abandon().or_else(|| self.final_steps()).or_else(|| self.shut_down_sandbox())
        {
            return vec![step];
        }
        if self.is_stopped_short {
            self.spare_subagents_work();
        }
        let mut removals = self.owned.take_trash();
        if removals.is_empty() {
            removals = self.owned.take_held();
        }
        if !removals.is_empty() {
            return removals.into_iter().map(Step::Remove).collect();
        }
        let turn::Progress { last_reply, answer_start, .. } = self.progress;
        // A subagent's pass to its parent, and so to the root.
        let ChildResources { taken, kept, .. } =
            if self.is_root() { self.for_parent() } else { ChildResources::default() };
        vec![Step::Close { last_reply, answer_start, left: self.left().cloned(), taken, kept }]
    }
}
