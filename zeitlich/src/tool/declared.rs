use super::{Needs, Tool};

/// A tool that can stand in an agent's `tools: [...]`, where the compiler checks it.
///
/// [`#[tool]`](macro@crate::tool) implements it.
pub trait DeclaredTool: Tool + Default {
    /// The [`State`](super::State) that it takes, or [`Stateless`](super::state::Stateless).
    type State;
    /// The [`Context`](super::Context) that it takes, or [`NoContext`](super::run_context::NoContext).
    type Context;
    /// The name in its [`spec`](Tool::spec).
    const NAME: &'static str;
    /// The needs in its [`spec`](Tool::spec).
    const NEEDS: Needs;
}
