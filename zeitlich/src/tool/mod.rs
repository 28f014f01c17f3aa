//! Tools: what a model can call.
//!
//! Most tools are functions under [`#[tool]`](macro@crate::tool). Implement [`Tool`] by hand for
//! one that holds data, or that is only known at run time.

mod arguments;
mod borrowed;
#[cfg(feature = "tools")]
pub mod builtin;
mod context;
mod error;
mod needs;
mod output;
mod parameter;
mod signature;
mod spec;
mod state;

pub use arguments::{Argument, Arguments};
pub use borrowed::{Borrowed, BorrowedMut, Resource, Tasks};
pub use context::CallContext;
pub(crate) use context::Resources;
pub use error::ToolError;
pub use needs::{Access, Needs};
pub use output::{NotAResult, Returned, ToolFailure, ToolOutput, ToolValue};
pub use parameter::{Loan, Parameter};
pub use signature::{Lent, Sent, Signature};
pub(crate) use spec::schema_of;
pub use spec::{Schema, ToolSpec};
pub use state::{AgentState, FitsState, State, Stateless};

/// Something that a model can call.
pub trait Tool: Send + Sync + 'static {
    /// What the model is told about it, and how the library treats it.
    fn spec(&self) -> ToolSpec;

    /// Runs one call.
    ///
    /// # Errors
    ///
    /// The error's message goes to the model, and the run goes on.
    fn call(
        &self,
        arguments: Arguments,
        context: &CallContext,
    ) -> impl Future<Output = Result<ToolOutput, ToolError>> + Send;
}

/// A tool that can stand in an agent's `tools: [...]`, where the compiler checks it.
///
/// [`#[tool]`](macro@crate::tool) implements it.
pub trait DeclaredTool: Tool + Default {
    /// The [`State`] that it takes, or [`Stateless`].
    type State;
    /// The name in its [`spec`](Tool::spec).
    const NAME: &'static str;
    /// The needs in its [`spec`](Tool::spec).
    const NEEDS: Needs;
}

/// [`Tool`], usable behind a pointer.
#[async_trait::async_trait]
pub(crate) trait AnyTool: Send + Sync {
    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError>;
}

#[async_trait::async_trait]
impl<T: Tool> AnyTool for T {
    async fn call(&self, with: Arguments, context: &CallContext) -> Result<ToolOutput, ToolError> {
        Tool::call(self, with, context).await
    }
}
