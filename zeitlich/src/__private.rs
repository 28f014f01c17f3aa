//! What the macros expand to. None of it is API: any release may change it.
//!
//! An agent is an [`Outline`], which the compiler checks, and a [`Definition`], which adds what
//! only exists at run time.

pub use crate::agent::code::Code;
pub use crate::agent::definition::{AgentEntry, AgentOutput, Definition, IntoSkills};
pub use crate::agent::entry::{HandOverFrom, SameOutput, SubagentFor};
pub use crate::agent::outline::{Outline, ToolEntry, ToolFor};
pub use crate::agent::settings::{
    Checkpoint, Continuation, Init, Mode, SandboxSettings, Setting, Shutdown, Source, ThreadMode,
};
pub use crate::agent::wording::Mistake;
pub use crate::execution::request::request_for;
pub use crate::hook::tool::ToolScope;
pub use crate::sandbox::declaration::{DeclaredProvider, Operations, ProviderInfo};
pub use crate::tool::arguments::NotLent;
pub use crate::tool::borrowed::BorrowedMut;
pub use crate::tool::call::{CallArgument, CallArguments, ReadAs, StepValue, Success};
pub use crate::tool::declared::DeclaredTool;
pub use crate::tool::output::{Checked, NotAResult, Returned, ToolFailure, ToolValue};
pub use crate::tool::parameter::{Loan, OwnContext, OwnState, Parameter};
pub use crate::tool::probe::{Probe, ResultSchema, Unfit};
pub use crate::tool::run_context::{ContextType, FitsContext, NoContext};
pub use crate::tool::signature::{Lent, Sent, Signature};
pub use crate::tool::state::{FitsState, Stateless};
pub use crate::tool::state_type::{FormerState, FormerStateOf, StateType};
pub use crate::workflow::code::{Function, WorkflowOutput};

/// The checks that the macros have the compiler run.
pub mod check {
    pub use crate::agent::check::*;
}

/// The forms of an agent's `system`.
pub mod prompt {
    pub use crate::agent::prompt::*;
}

/// What the impls of a fake provider call.
#[cfg(feature = "testing")]
pub mod fake {
    pub use crate::testing::fake::calls::*;
}
