//! The parameters of a tool function: what the model sends, and what the library lends.
//!
//! Each parameter's type is checked once, where its constant is made, so that a wrong one gives one
//! error.

use std::fmt;

use super::borrowed::BorrowedMut;
use super::{
    Access, AgentState, Argument, Arguments, Borrowed, CallContext, Needs, Schema, State,
    ToolError, ToolSpec,
};

/// A parameter that a tool function takes by value, and that the model fills.
pub struct Parameter<T> {
    pub(super) name: &'static str,
    description: &'static str,
    declare: fn(Schema, &str, &str) -> Schema,
    take: fn(&mut Arguments, &str) -> Result<T, ToolError>,
}

impl<T> Parameter<T> {
    /// A parameter with the name and the description that the model reads.
    pub const fn new(name: &'static str, description: &'static str) -> Self
    where
        T: Argument,
    {
        Self { name, description, declare: Schema::argument::<T>, take: Arguments::take::<T> }
    }

    /// Adds it to a schema.
    pub(super) fn declare(&self, schema: Schema) -> Schema {
        (self.declare)(schema, self.name, self.description)
    }

    /// Takes it out of a call's arguments.
    pub(super) fn take(&self, arguments: &mut Arguments) -> Result<T, ToolError> {
        (self.take)(arguments, self.name)
    }
}

impl<T> fmt::Debug for Parameter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parameter").field(&self.name).finish()
    }
}

/// A parameter that a tool function takes by reference, and that the library fills.
pub struct Loan<T> {
    needs: Needs,
    declare: fn(ToolSpec) -> ToolSpec,
    borrow: fn(&CallContext) -> Result<T, ToolError>,
    give_back: fn(T, &CallContext) -> Result<(), ToolError>,
}

impl<T> Loan<T> {
    /// A `&T`.
    pub const fn shared() -> Self
    where
        T: Borrowed,
    {
        Self { needs: T::NEEDS, declare: T::declare, borrow: T::borrow, give_back: |_, _| Ok(()) }
    }

    /// A `&mut T`.
    pub const fn exclusive() -> Self
    where
        T: BorrowedMut,
    {
        Self { needs: T::NEEDS_MUT, ..Self::shared() }
    }

    /// What it needs of the sandbox and the state.
    pub const fn needs(&self) -> Needs {
        self.needs
    }

    /// Adds it to a tool's spec.
    pub(super) fn declare(&self, spec: ToolSpec) -> ToolSpec {
        (self.declare)(spec.needs(self.needs))
    }

    /// The value for one call.
    pub(super) fn borrow(&self, call: &CallContext) -> Result<T, ToolError> {
        (self.borrow)(call)
    }

    /// Hands the value back after the call.
    pub(super) fn give_back(&self, value: T, call: &CallContext) -> Result<(), ToolError> {
        (self.give_back)(value, call)
    }
}

impl<T> Loan<State<T>> {
    /// A `&State<T>`.
    pub const fn shared_state() -> Self
    where
        T: AgentState,
    {
        Self {
            needs: Needs::state(Access::Read),
            declare: |spec| spec,
            borrow: |call| call.state().map(State),
            give_back: |_, _| Ok(()),
        }
    }

    /// A `&mut State<T>`.
    pub const fn exclusive_state() -> Self
    where
        T: AgentState,
    {
        Self {
            needs: Needs::state(Access::Write),
            give_back: |state, call| call.set_state(&state.0),
            ..Self::shared_state()
        }
    }
}

impl<T> fmt::Debug for Loan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loan").field(&self.needs).finish()
    }
}
