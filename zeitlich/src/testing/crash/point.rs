//! The places at which a run can crash, named so that another run has the same ones.

use std::fmt;

use crate::execution::step::Scope;
use crate::session::{ResourceKind, Step};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Point {
    pub(super) site: Site,
    /// How many steps of that name came before it in the tree of runs.
    pub(super) repeat: usize,
    pub(super) moment: Moment,
}

/// A step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Site {
    agent: String,
    pub(super) task: Task,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Task {
    /// With the position of its result.
    Call(String, u32),
    Subagent(String),
    Model(u32),
    Hooks,
    Rewind,
    Sandbox(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Moment {
    Begun,
    /// It waits for this time, counting from 1.
    Waiting(u32),
    Worked,
}

impl Site {
    pub(super) fn of(scope: &Scope, step: &Step) -> Self {
        let task = match step {
            Step::Tool { call, .. } => {
                let name = scope.call(*call).map(|call| call.name).unwrap_or_default();
                Task::Call(name, call.result_position())
            }
            Step::Subagent(step) => Task::Subagent(step.subagent.name.clone()),
            Step::Model { turn, .. } => Task::Model(*turn),
            Step::Hooks { .. } => Task::Hooks,
            Step::Rewind(_) => Task::Rewind,
            Step::Acquire { .. } => Task::Sandbox("the set-up of a sandbox"),
            Step::Snapshot { .. } => Task::Sandbox("a snapshot"),
            Step::Pause(_) | Step::PauseForWait(_) => Task::Sandbox("the pausing of a sandbox"),
            Step::ResumeAfterWait(_) => Task::Sandbox("the resuming of a sandbox"),
            Step::Remove(resource) if matches!(resource.item, ResourceKind::Sandbox { .. }) => {
                Task::Sandbox("the destruction of a sandbox")
            }
            Step::Remove(_) => Task::Sandbox("the deletion of a snapshot"),
            Step::Begin { .. }
            | Step::Note { .. }
            | Step::Deliver { .. }
            | Step::Abandon(_)
            | Step::Close { .. } => Task::Sandbox("a step"),
        };
        Self { agent: scope.run.agent.clone(), task }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { site: Site { agent, task }, repeat, moment } = self;
        let mut step = match task {
            Task::Call(tool, position) => format!("the call of `{tool}` (message {position})"),
            Task::Subagent(name) => format!("the call of the subagent `{name}`"),
            Task::Model(turn) => format!("the model's turn {turn}"),
            Task::Hooks => "the hooks".to_owned(),
            Task::Rewind => "a rewind".to_owned(),
            Task::Sandbox(operation) => (*operation).to_owned(),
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
