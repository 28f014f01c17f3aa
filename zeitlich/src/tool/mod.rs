//! Tools: what a model can call.
//!
//! Most tools are functions under [`#[tool]`](macro@crate::tool). Implement [`Tool`] by hand for
//! one that holds data, or that is only known at run time.

pub(crate) mod arguments;
pub(crate) mod borrowed;
mod borrows;
#[cfg(feature = "tools")]
pub mod builtin;
pub(crate) mod call;
mod context;
pub(crate) mod declared;
mod error;
#[cfg(any(feature = "mcp", feature = "tools"))]
pub(crate) mod image;
mod needs;
mod of_caller;
pub(crate) mod output;
pub(crate) mod parameter;
pub(crate) mod probe;
pub(crate) mod run_context;
pub(crate) mod signature;
mod spec;
pub(crate) mod state;
mod state_cell;
pub(crate) mod state_slot;
pub(crate) mod state_type;
pub(crate) mod unquote;
pub(crate) mod wait;

pub use arguments::{Argument, Arguments};
#[cfg(feature = "tools")]
pub use borrowed::KnownJobs;
pub use borrowed::{Borrowed, Resource, Tasks};
pub use borrows::Borrows;
pub use call::Call;
pub use context::CallContext;
pub(crate) use context::Resources;
pub(crate) use error::Effect;
pub use error::ToolError;
pub use needs::Needs;
pub(crate) use of_caller::CallerTool;
pub use output::ToolOutput;
pub use run_context::{AgentContext, Context};
pub use spec::{Schema, ToolSpec};
pub(crate) use spec::{SubSchema, schema_of};
pub use state::{AgentState, State};
pub(crate) use state_cell::StateCell;

pub use crate::types::Access;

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
