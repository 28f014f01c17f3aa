//! What an agent can list in `subagents` and in `hands_over_to`.

use super::{Agent, AgentEntry, Subagent};
use crate::tool::run_context::FitsContext;

/// A subagent that an agent whose context is a `C` can list.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a subagent",
    label = "not declared with `subagent!` or `agent!`",
    note = "`subagents: [...]` takes what those declare; a tool goes in `tools: [...]`"
)]
pub trait SubagentFor<C> {
    /// Its entry in the agent's `subagents`.
    const ENTRY: AgentEntry;
}

impl<S: Subagent<Context: FitsContext<C>>, C> SubagentFor<C> for S {
    const ENTRY: AgentEntry =
        AgentEntry { outline: S::OUTLINE.as_subagent(), definition: S::definition };
}

/// An agent that one whose context is a `C`, and whose output an `O`, can hand over to.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    label = "not declared with `agent!`",
    note = "`hands_over_to: [...]` takes what `agent!` declares"
)]
pub trait HandOverFrom<C, O> {
    /// Its entry in the agent's `hands_over_to`.
    const ENTRY: AgentEntry;
}

impl<A, C, O> HandOverFrom<C, O> for A
where
    A: Agent<Context: FitsContext<C>, Output: SameOutput<O>>,
{
    const ENTRY: AgentEntry = AgentEntry { outline: A::OUTLINE, definition: A::definition };
}

/// Says that a run has one type of answer, whichever agent gives it.
#[diagnostic::on_unimplemented(
    message = "this agent answers with `{Self}`, and the one that hands over to it with `{O}`",
    label = "has another `output`",
    note = "either of them may end the run, so give both the same `output`"
)]
pub trait SameOutput<O> {}

#[diagnostic::do_not_recommend]
impl<O> SameOutput<O> for O {}
