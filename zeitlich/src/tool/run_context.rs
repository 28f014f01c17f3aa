//! The typed value that a run is started with.

use std::any::{Any, TypeId, type_name};
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::util::lossless;

/// A type that can be an agent's `context`: any that has `Serialize` and `Deserialize`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an agent's context",
    label = "needs `Serialize` and `Deserialize`",
    note = "add `#[derive(Serialize, Deserialize)]` to the type"
)]
pub trait AgentContext: Serialize + DeserializeOwned + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> AgentContext for T {}

/// The agent's `context`: what its run was [started with](crate::RunRequest::context), such as the
/// customer. The model does not see it, and no tool can change it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context<T>(pub T);

impl<T> Deref for Context<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// The context of a tool or an agent that takes none.
#[derive(Debug)]
pub enum NoContext {}

/// Says that what a tool or an agent takes can be had in an agent whose context is a `C`.
#[diagnostic::on_unimplemented(
    message = "this takes `{Self}`, which is not the context of the agent that lists it",
    label = "needs a `context` that the agent does not have",
    note = "an agent needs `context: T` if one of its tools, subagents or hand-overs takes a `T`"
)]
pub trait FitsContext<C> {}

#[diagnostic::do_not_recommend]
impl<C> FitsContext<C> for Context<C> {}

#[diagnostic::do_not_recommend]
impl<C> FitsContext<C> for NoContext {}

/// An [`AgentContext`], without its type.
#[derive(Clone, Copy, Debug)]
pub struct ContextType {
    pub(crate) id: TypeId,
    pub(crate) name: fn() -> &'static str,
    pub(crate) parse: fn(&Value) -> Result<Box<dyn Any>, String>,
    /// Also refuses a field that the type lacks. If that was renamed, a default would take its place.
    pub(crate) check: fn(&Value) -> Result<(), String>,
}

impl ContextType {
    pub(crate) const fn of<T: AgentContext>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>,
            parse: |json| Ok(Box::new(lossless::parse::<T>(json)?)),
            check: |json| lossless::parse_known::<T>(json).map(drop),
        }
    }
}
