//! What [`#[tool]`](macro@crate::tool) can learn of a type, without requiring anything of it.
//!
//! A state that lacks a derive is then one error, at its agent, and not one more at each tool.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde_json::Value;

use super::run_context::ContextType;
use super::spec::schema_of_written;
use super::state_type::StateType;
use super::{AgentContext, AgentState};

/// Asks about `T`. Its own constants exist if `T` qualifies, and else those of [`Unfit`] are found.
#[derive(Debug)]
pub struct Probe<T>(pub PhantomData<T>);

impl<T: AgentState> Probe<T> {
    /// `T` as a state.
    pub const STATE: Option<StateType> = Some(StateType::of::<T>());
}

impl<T: AgentContext> Probe<T> {
    /// `T` as a context.
    pub const CONTEXT: Option<ContextType> = Some(ContextType::of::<T>());
}

/// The answers of a [`Probe`] whose type does not qualify.
pub trait Unfit {
    /// It is no state.
    const STATE: Option<StateType> = None;
    /// It is no context.
    const CONTEXT: Option<ContextType> = None;
    /// It is no `Result`.
    const IS_RESULT: bool = false;
    /// It is read as itself.
    const IS_TEXT: bool = false;
}

impl<T> Unfit for Probe<T> {}

/// The schema of what a function returns. On a `&&&Probe`, the first impl that applies is called.
pub trait ResultSchema {
    /// None for a type without `JsonSchema`.
    fn result_schema(&self) -> Option<fn() -> Value>;
}

impl<T: JsonSchema, E> ResultSchema for &&Probe<Result<T, E>> {
    fn result_schema(&self) -> Option<fn() -> Value> {
        Some(schema_of_written::<T>)
    }
}

impl<T: JsonSchema> ResultSchema for &Probe<T> {
    fn result_schema(&self) -> Option<fn() -> Value> {
        Some(schema_of_written::<T>)
    }
}

impl<T> ResultSchema for Probe<T> {
    fn result_schema(&self) -> Option<fn() -> Value> {
        None
    }
}
