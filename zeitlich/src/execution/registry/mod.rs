//! What a program has registered: its agents, models, providers and resources.
//!
//! A builder collects [`Parts`], which make a [`Registry`]. [`Registries`] gives each run the one
//! that its labels call for.

mod accounts;
mod assemble;
mod caller_tools;
mod checks;
mod labels;
#[cfg(feature = "mcp")]
mod mcp;
mod per_run;
mod registered;
mod skills;
mod state_names;
mod tenant_budgets;
mod unconfigured;

pub(crate) use assemble::Parts;
pub use labels::{Purpose, RunLabels};
pub(crate) use per_run::{AnyChoice, AnyConfiguration, Registries};
pub(crate) use registered::{AgentType, Provider, Registered, Registry, WITHDRAW_TOOL};
