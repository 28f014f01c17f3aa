use std::ops::{Deref, DerefMut};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type that can be an agent's `state`: any that has `Default`, `Serialize` and `Deserialize`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an agent's state",
    label = "needs `Default`, `Serialize` and `Deserialize`",
    note = "add `#[derive(Default, Serialize, Deserialize)]` to the type"
)]
pub trait AgentState: Default + Serialize + DeserializeOwned + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Default + Serialize + DeserializeOwned + Send + Sync + 'static> AgentState for T {}

/// Says that what a tool takes fits an agent whose state is an `S`. An agent without one has `()`.
#[diagnostic::on_unimplemented(
    message = "this tool takes `{Self}`, which is not its agent's state",
    label = "needs a `state` that the agent does not have",
    note = "a tool that takes a `State<T>` needs `state: T` in its agent"
)]
pub trait FitsState<S> {}

#[diagnostic::do_not_recommend]
impl<S> FitsState<S> for State<S> {}

#[diagnostic::do_not_recommend]
impl<S> FitsState<S> for Stateless {}

/// The [`State`](super::declared::DeclaredTool::State) of a tool that uses none, and so fits any agent.
#[derive(Debug)]
pub enum Stateless {}

/// The agent's own state, which is stored with its thread.
///
/// A change through `&mut State<T>` commits together with the tool's result, if the tool succeeds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State<T>(pub T);

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for State<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
