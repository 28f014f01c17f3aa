//! Workflows: durable Rust code around tools and agents.
//!
//! A function under [`#[workflow]`](macro@crate::workflow) gets a [`Flow`], and does everything
//! through that.

pub(crate) mod code;
mod combine;
mod flow;
#[cfg(feature = "schedules")]
pub(crate) mod schedule;
mod step;

pub use combine::Either;
pub use flow::Flow;
#[cfg(feature = "schedules")]
pub use schedule::Schedule;
pub use step::{Signal, Step};

use crate::agent::Subagent;
pub use crate::types::{FlowError, FlowErrorKind};

/// What [`#[workflow]`](macro@crate::workflow) declares. Only that may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workflow",
    label = "not declared with `#[workflow]`",
    note = "for an agent or a subagent, write `agent` in place of `workflow`"
)]
pub trait Workflow: Subagent {}
