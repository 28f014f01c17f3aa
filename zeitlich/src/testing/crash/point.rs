//! The places at which a run can crash, named so that another run has the same ones.

use std::fmt;

use crate::execution::step::Scope;
use crate::session::{ResourceKind, Start, Step};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct CrashPoint {
    pub(super) step: StepName,
    /// How many steps of that name came before it in the tree of runs.
    pub(super) repeat: usize,
    pub(super) moment: Moment,
}

/// A step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StepName {
    agent: String,
    pub(super) kind: StepKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum StepKind {
    /// With the position of its result.
    Call(String, u32),
    Subagent(String),
    Model(u32),
    /// A step of a workflow.
    Named(String),
    /// The code between those.
    Code,
    Hooks,
    Rewind,
    Bookkeeping,
    Sandbox(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    Begun,
    /// It waits for this time, counting from 1.
    Waiting(u32),
    Worked,
}

impl StepName {
    pub(super) fn of(scope: &Scope, start: &Start) -> Self {
        let kind = match &start.step {
            step if scope.is_workflow
                && let Some(call) = step.call() =>
            {
                let name = scope.call(call).map(|call| call.id).unwrap_or_default();
                StepKind::Named(name)
            }
            Step::Flow => StepKind::Code,
            Step::Tool { call, .. } => {
                let name = scope.call(*call).map(|call| call.name).unwrap_or_default();
                StepKind::Call(name, call.result_position())
            }
            Step::Subagent(step) => StepKind::Subagent(step.subagent.name.clone()),
            Step::Model { turn, .. } => StepKind::Model(*turn),
            Step::Hooks { .. } | Step::Notify(_) => StepKind::Hooks,
            Step::Rewind(_) => StepKind::Rewind,
            Step::Acquire { .. } => StepKind::Sandbox("the set-up of a sandbox"),
            Step::Snapshot { .. } => StepKind::Sandbox("a snapshot"),
            Step::Pause(_) | Step::PauseForWait(_) => StepKind::Sandbox("the pausing of a sandbox"),
            Step::ResumeAfterWait(_) => StepKind::Sandbox("the resuming of a sandbox"),
            Step::Remove(resource) if matches!(resource.item, ResourceKind::Sandbox { .. }) => {
                StepKind::Sandbox("the destruction of a sandbox")
            }
            Step::Remove(_) => StepKind::Sandbox("the deletion of a snapshot"),
            Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Abandon(_)
            | Step::SetAside(_)
            | Step::Delay(_)
            | Step::Wait(_)
            | Step::Adopt { .. }
            | Step::Close { .. } => StepKind::Bookkeeping,
        };
        Self { agent: start.handed_to.as_ref().unwrap_or(&scope.run.agent).clone(), kind }
    }
}

impl fmt::Display for CrashPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step: StepName { agent, kind }, repeat, moment } = self;
        let mut step = match kind {
            StepKind::Call(tool, position) => format!("the call of `{tool}` (message {position})"),
            StepKind::Subagent(name) => format!("the call of the subagent `{name}`"),
            StepKind::Named(name) => format!("the step `{name}`"),
            StepKind::Code => "the code".to_owned(),
            StepKind::Model(turn) => format!("the model's turn {turn}"),
            StepKind::Bookkeeping => "a step".to_owned(),
            StepKind::Hooks => "the hooks".to_owned(),
            StepKind::Rewind => "a rewind".to_owned(),
            StepKind::Sandbox(operation) => (*operation).to_owned(),
        } + &format!(" in `{agent}`");
        if *repeat > 0 {
            step = format!("{step} (time {})", repeat + 1);
        }
        match moment {
            Moment::Begun => write!(f, "just before {step}"),
            Moment::Waiting(time) => write!(f, "at wait {time} within {step}"),
            Moment::Worked => write!(f, "between {step} and its commit"),
        }
    }
}
