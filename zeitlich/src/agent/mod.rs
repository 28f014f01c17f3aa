//! The traits that [`agent!`](macro@crate::agent) and [`subagent!`](crate::subagent) implement, and
//! the settings of long runs.

pub(crate) mod check;
pub(crate) mod code;
mod compaction;
pub(crate) mod definition;
pub(crate) mod entry;
pub(crate) mod hand_over;
pub(crate) mod input;
pub(crate) mod ledger;
mod near;
pub(crate) mod outline;
pub(crate) mod output;
pub(crate) mod prompt;
pub(crate) mod rules;
pub(crate) mod settings;
pub(crate) mod subagent_tool;
pub(crate) mod wording;

pub use compaction::Compaction;
pub(crate) use definition::{AgentEntry, Definition, ModelName};
pub use input::AgentInput;
pub(crate) use outline::{NamedProvider, Outline};
pub(crate) use settings::{
    Checkpoint, Continuation, Init, Mode, SandboxSettings, Setting, Shutdown, Source, ThreadMode,
};
pub(crate) use wording::Mistake;

pub use crate::types::Budget;
pub(crate) use crate::types::Spent;

/// What both macros declare. Only they may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent or a subagent",
    note = "declare it with `agent!` or `subagent!`"
)]
pub trait DeclaredAgent: 'static {
    /// What the compiler checks.
    #[doc(hidden)]
    const OUTLINE: Outline;
    /// Its subagents. They are apart from the outline, so that a subagent can list itself.
    #[doc(hidden)]
    const SUBAGENTS: &'static [AgentEntry];

    /// The agents that it may hand over to.
    #[doc(hidden)]
    const HAND_OVERS: &'static [AgentEntry] = &[];

    /// Its `context`, in the form that a tool takes.
    #[doc(hidden)]
    type Context;

    /// Everything about it.
    #[doc(hidden)]
    fn definition() -> Definition;
}

/// An agent that a runtime can run. Only [`agent!`](macro@crate::agent) may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    label = "not declared with `agent!`",
    note = "a subagent is not registered or run by itself: list it in an agent's `subagents`"
)]
pub trait Agent: DeclaredAgent {
    /// Its `output`, or `String`.
    type Output;
}

/// An agent that another one can call. Only [`subagent!`](crate::subagent) and
/// [`agent!`](macro@crate::agent) may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a subagent",
    label = "not declared with `subagent!` or `agent!`",
    note = "`subagents: [...]` takes what those declare; a tool goes in `tools: [...]`"
)]
pub trait Subagent: DeclaredAgent + Sized {
    /// What a workflow passes to it: its `input`, or `str`.
    #[doc(hidden)]
    type Input: ?Sized;

    /// What a workflow gets from it: its `output`, or `String`.
    #[doc(hidden)]
    type Answer;
}
