//! What [`agent!`](macro@crate::agent) and [`subagent!`](crate::subagent) expand to.
//!
//! An agent is an [`Outline`], which the compiler checks, and a [`Definition`], which adds what
//! only exists at run time. Few programs name these types: the macros do.

pub mod check;
mod definition;
mod long_runs;
mod outline;
pub(crate) mod output;
pub mod prompt;
pub(crate) mod rules;
mod settings;
pub(crate) mod subagent_tool;
mod wording;

pub(crate) use definition::ModelName;
pub use definition::{AgentOutput, Definition};
pub(crate) use long_runs::Spent;
pub use long_runs::{Budget, Compaction};
pub(crate) use outline::NamedProvider;
pub use outline::{Outline, SubagentEntry, ToolEntry, ToolFor};
pub use settings::{
    Checkpoint, Continuation, Init, Mode, SandboxSettings, Setting, Shutdown, Source, ThreadMode,
};
pub use wording::Mistake;

/// What both macros declare.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent or a subagent",
    note = "declare it with `agent!` or `subagent!`"
)]
pub trait DeclaredAgent: 'static {
    /// What the compiler checks.
    const OUTLINE: Outline;
    /// Its subagents. They are apart from the outline, so that a subagent can list itself.
    const SUBAGENTS: &'static [SubagentEntry];

    /// Everything about it.
    fn definition() -> Definition;
}

/// An agent that a runtime can run. [`agent!`](macro@crate::agent) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    label = "not declared with `agent!`",
    note = "a subagent is not registered or run by itself: list it in an agent's `subagents`"
)]
pub trait Agent: DeclaredAgent {
    /// Its `output`, or `String`.
    type Output;
}

/// An agent that another one can call. [`subagent!`](crate::subagent) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a subagent",
    label = "not declared with `subagent!`",
    note = "`subagents: [...]` takes what `subagent!` declares; a tool goes in `tools: [...]`"
)]
pub trait Subagent: DeclaredAgent + Sized {
    /// Its entry in a parent's `subagents`.
    const ENTRY: SubagentEntry = SubagentEntry::of::<Self>();
}
