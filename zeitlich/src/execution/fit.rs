//! Whether what is stored still fits this build.
//!
//! A step asks before it has any effect, and a [check](crate::Runtime::check) asks without taking
//! the step. So both give the same answer.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

use super::registry::Registered;
use crate::agent::Outline;
use crate::agent::subagent_tool::{self, SubagentArguments};
use crate::session::{PlannedCall, SubagentCall};
use crate::tool::unquote::unquote;
use crate::tool::{Access, ToolSpec};
use crate::types::message::ToolCall;
use crate::types::thread_state::ToolState;
use crate::types::{Failure, FailureKind, PendingItem};

/// Why a run or a thread would not go on in this build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// No agent or subagent has or had the stored name.
    Agent,
    /// The tool of a stored call is gone.
    Tool,
    /// A model is not registered, or does not take an agent's tools.
    Model,
    /// The provider of a run's sandbox is not registered.
    Provider,
    /// The run's [`Configuration`](crate::Configuration) cannot be made.
    Configuration,
    /// The arguments of a stored call no longer parse, or its tool needs more than it was planned with.
    Arguments,
    /// A thread's state does not fit its agent's `state`.
    State,
    /// A run's context does not fit its agent's `context`.
    Context,
    /// A workflow's code no longer fits its stored input or steps, or has a mistake.
    Workflow,
    /// It is damaged, or a newer version of the library has stored it.
    Unreadable,
}

#[derive(Clone, Debug)]
pub(crate) struct Misfit {
    pub(crate) kind: ProblemKind,
    pub(crate) message: String,
}

impl Misfit {
    pub(crate) fn new(kind: ProblemKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }
}

impl From<Misfit> for Failure {
    fn from(Misfit { kind, message }: Misfit) -> Self {
        match kind {
            ProblemKind::Arguments | ProblemKind::State | ProblemKind::Context => {
                Self::new(FailureKind::Misfit, message)
            }
            _ => Self::new(FailureKind::Program, message),
        }
    }
}

/// Whether a name that stood for a workflow, or for an agent, still does.
pub(crate) fn kind(agent: &Registered, was_workflow: bool) -> Result<(), Misfit> {
    let Outline { name, is_workflow, .. } = agent.definition.outline;
    if is_workflow == was_workflow {
        return Ok(());
    }
    let [was, is] =
        [was_workflow, is_workflow].map(|it| if it { "a workflow" } else { "an agent" });
    let message = format_args!(
        "`{name}` was {was} when the run began, and is now {is}; keep the earlier one under this \
         name, and give the new one another"
    );
    Err(Misfit::new(ProblemKind::Agent, message))
}

/// Whether a run's context and the agent's state fit.
pub(crate) fn agent(agent: &Registered, given: &Value, thread: &ToolState) -> Result<(), Misfit> {
    context(agent, given)?;
    state(agent, thread)?;
    state_name(agent, thread)
}

/// An agent that was renamed would else begin again with its default.
pub(crate) fn state_name(agent: &Registered, thread: &ToolState) -> Result<(), Misfit> {
    let Some(former) = agent.state.likely_former_name(thread) else { return Ok(()) };
    let label = agent.definition.outline.label;
    let message = format_args!(
        "the thread has no state of `{label}`, but one like it of `{former}`, which is not registered; \
         list that name in `former_names`, register that agent, or remove its state with \
         `Runtime::repair_states`"
    );
    Err(Misfit::new(ProblemKind::State, message))
}

pub(crate) fn state(agent: &Registered, thread: &ToolState) -> Result<(), Misfit> {
    let mut names = agent.state.stored_names(thread);
    if let Some((one, other)) = names.next().zip(names.next()) {
        let message = format_args!(
            "the thread has a state of `{one}` and one of `{other}`, which are now the same; go back \
             to the earlier build, or merge them with `Runtime::repair_states`"
        );
        return Err(Misfit::new(ProblemKind::State, message));
    }
    agent.state.check(thread).map_err(|why| {
        let fix = "go back to the earlier build, list the earlier type in `former_states`, or mend \
                   the state with `Runtime::repair_states`";
        Misfit::new(ProblemKind::State, format_args!("{why}; {fix}"))
    })
}

/// Says why `context` is not the agent's.
pub(crate) fn given_context(agent: &Registered, context: &Value) -> Result<(), String> {
    let outline = &agent.definition.outline;
    let Some(own) = outline.context else { return Ok(()) };
    let (label, name) = (outline.label, (own.name)());
    (own.check)(context).map_err(|why| match context {
        Value::Null => {
            format!("`{label}` needs a context of the type `{name}`, and the run has none")
        }
        _ => format!("the context does not fit `{name}`, which `{label}` needs ({why})"),
    })
}

pub(crate) fn context(agent: &Registered, context: &Value) -> Result<(), Misfit> {
    given_context(agent, context).map_err(|why| {
        let fix = "go back to the earlier build, or have the type take the stored value, as with \
                   `#[serde(default)]` or `#[serde(alias)]`";
        Misfit::new(ProblemKind::Context, format_args!("{why}; {fix}"))
    })
}

/// A call's arguments as its hooks first see them.
pub(crate) fn arguments(call: &ToolCall, spec: &ToolSpec) -> Value {
    let mut arguments = serde_json::from_str(call.arguments()).unwrap_or_default();
    unquote(&mut arguments, spec.schema());
    arguments
}

/// A call that has no result yet.
pub(crate) struct StoredCall<'a> {
    pub(crate) call: &'a ToolCall,
    pub(crate) planned: &'a PlannedCall,
    /// The last item that showed it to a person.
    pub(crate) shown: Option<&'a PendingItem>,
    /// Whether its reply has no other call.
    pub(crate) is_alone: bool,
}

/// Arguments that never were valid are the model's mistake, and so no misfit.
pub(crate) fn call(agent: &Registered, stored: &StoredCall<'_>) -> Result<(), Misfit> {
    let StoredCall { call, planned, shown, is_alone } = *stored;
    let shown = shown.and_then(|item| serde_json::from_str::<Value>(&item.arguments).ok());
    let name = &call.name;
    let Some((spec, _)) = agent.tool(name) else {
        if name == subagent_tool::NAME {
            return subagent_call(agent, call, planned, shown);
        }
        return Err(missing_tool(name));
    };
    let sent = arguments(call, spec);
    let was_valid = match &shown {
        Some(_) if spec.is_typed() => true,
        Some(shown) => planned.was_valid && *shown == sent,
        None => planned.was_valid,
    };
    if was_valid && let Err(why) = spec.check(&shown.unwrap_or(sent)) {
        return Err(changed_arguments(name, why));
    }
    // The order of a reply's calls, and its checkpoints, were settled by what they needed then.
    let writes_state = spec.needs.state == Access::Write && planned.state != Access::Write;
    let grown = match spec.needs.sandbox > planned.sandbox {
        true => "more of the sandbox",
        false if writes_state && !is_alone => "to change the state",
        false => return Ok(()),
    };
    if !was_valid {
        return Ok(());
    }
    let message = format_args!(
        "the tool `{name}` now needs {grown}, which its stored call was not planned with; go back to \
         the earlier build, or keep the earlier tool under this name and give the new one another"
    );
    Err(Misfit::new(ProblemKind::Arguments, message))
}

fn subagent_call(
    parent: &Registered,
    call: &ToolCall,
    planned: &PlannedCall,
    shown: Option<Value>,
) -> Result<(), Misfit> {
    let Some(subagent) = &planned.subagent else { return Ok(()) };
    let name = &subagent.name;
    let child = parent.subagent(name).ok_or_else(|| {
        let label = parent.definition.outline.label;
        let message = format_args!(
            "`{label}` no longer has the subagent `{name}`; put it back, list that name in a \
             subagent's `former_names`, or cancel the run"
        );
        Misfit::new(ProblemKind::Agent, message)
    })?;
    match shown {
        Some(Value::Object(shown)) => {
            let task = SubagentArguments::of(shown.into()).and_then(|it| it.task(child));
            task.map(drop).map_err(|why| changed_arguments(name, why))
        }
        _ => task(child, call, subagent).map(drop),
    }
}

/// The prompt of a subagent's run, from a call that was valid when it was planned.
pub(crate) fn task(
    child: &Outline,
    call: &ToolCall,
    planned: &SubagentCall,
) -> Result<String, Misfit> {
    let task = match (&planned.prompt, child.input) {
        (Some(replaced), None) => Ok(replaced.clone()),
        (Some(replaced), Some(input)) => input.check(replaced).map(|()| replaced.clone()),
        (None, _) => SubagentArguments::parse(call)
            .and_then(|it| it.task(child))
            .map_err(|why| why.to_string()),
    };
    task.map_err(|why| changed_arguments(child.name, why))
}

pub(crate) fn missing_tool(name: &str) -> Misfit {
    let message = format_args!(
        "the tool `{name}` is no longer registered; put it back, list that name in a tool's \
         `former_names`, or cancel the run"
    );
    Misfit::new(ProblemKind::Tool, message)
}

fn changed_arguments(callee: &str, why: impl Display) -> Misfit {
    let message = format_args!(
        "the stored call of `{callee}` no longer fits it ({why}); go back to the earlier build, or \
         have it take the stored arguments, as with an `Option`"
    );
    Misfit::new(ProblemKind::Arguments, message)
}
