//! A call of a tool that code makes, with the types of its arguments and of its result.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ToolOutput;
use super::probe::Probe;

/// A call that a workflow can [make](crate::workflow::Flow::call), whose result is an `R`.
///
/// [`#[tool]`](macro@crate::tool) gives each tool a function `with` that returns one. It takes the
/// arguments that a model would send.
#[must_use = "a call does nothing until a flow makes it"]
pub struct Call<R, A> {
    pub(crate) tool: &'static str,
    pub(crate) arguments: A,
    result: PhantomData<fn() -> R>,
}

impl<R, A> Call<R, A> {
    /// Called by [`#[tool]`](macro@crate::tool).
    #[doc(hidden)]
    pub fn __new(tool: &'static str, arguments: A) -> Self {
        Self { tool, arguments, result: PhantomData }
    }
}

impl<R, A> fmt::Debug for Call<R, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("tool", &self.tool).finish_non_exhaustive()
    }
}

/// Named arguments: `()`, or the first one's name and value, and the rest.
pub trait CallArguments {
    /// Adds them to a JSON object.
    fn write(&self, to: &mut Map<String, Value>) -> Result<(), String>;
}

impl CallArguments for () {
    fn write(&self, _: &mut Map<String, Value>) -> Result<(), String> {
        Ok(())
    }
}

impl<T: CallArgument, Rest: CallArguments> CallArguments for (&'static str, T, Rest) {
    fn write(&self, to: &mut Map<String, Value>) -> Result<(), String> {
        let (name, value, rest) = self;
        let value = serde_json::to_value(value)
            .map_err(|why| format!("the argument `{name}` cannot be written as JSON: {why}"))?;
        to.insert((*name).to_owned(), value);
        rest.write(to)
    }
}

/// What a workflow can pass to a tool.
#[diagnostic::on_unimplemented(
    message = "a workflow cannot pass `{Self}` to a tool",
    label = "needs `Serialize`, since the call is stored",
    note = "add `#[derive(Serialize)]` to the type"
)]
pub trait CallArgument: Serialize {}

#[diagnostic::do_not_recommend]
impl<T: Serialize> CallArgument for T {}

/// What a workflow can get from a step.
#[diagnostic::on_unimplemented(
    message = "a workflow cannot read `{Self}` from a step",
    label = "needs `Deserialize`, since the value is stored",
    note = "add `#[derive(Deserialize)]` to the type, or name one, as in `flow.signal::<bool>`"
)]
pub trait StepValue: DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> StepValue for T {}

/// What a tool returns, without the `Result` around it, if a [`Probe`] has found one.
pub trait Success<const IS_RESULT: bool> {
    /// That type.
    type Value;
}

impl<T> Success<false> for T {
    type Value = T;
}

impl<T, E> Success<true> for Result<T, E> {
    type Value = T;
}

/// What a workflow reads in place of a type, given whether a [`Probe`] has found that to be text.
pub trait ReadAs<const IS_TEXT: bool> {
    /// That type.
    type Value;
}

impl<T> ReadAs<false> for T {
    type Value = T;
}

impl<T> ReadAs<true> for T {
    type Value = String;
}

impl<T, E> Probe<Result<T, E>> {
    /// It is a `Result`.
    pub const IS_RESULT: bool = true;
}

impl Probe<&'static str> {
    /// It is read as a `String`.
    pub const IS_TEXT: bool = true;
}

impl Probe<ToolOutput> {
    /// It is read as a `String`.
    pub const IS_TEXT: bool = true;
}
