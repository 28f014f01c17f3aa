//! The parameters of a tool function: what the model sends, and what the library lends.
//!
//! Each parameter's type is checked once, where its constant is made, so that a wrong one gives one
//! error.

use std::fmt;

use super::arguments::NotLent;
use super::borrowed::BorrowedMut;
use super::run_context::ContextType;
use super::state_type::StateType;
use super::{
    Access, Argument, Arguments, Borrowed, Borrows, CallContext, Context, Needs, Schema, State,
    ToolError, ToolSpec,
};
use crate::util::sync::lock;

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

    /// The same, for a type with a name such as `Resource`, where the likely mistake is another.
    pub const fn not_lent(name: &'static str, description: &'static str) -> Self
    where
        T: NotLent,
    {
        Self::new(name, description)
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
    declare: fn(&Self, Borrows) -> Borrows,
    borrow: fn(&Self, &CallContext) -> Result<T, ToolError>,
    give_back: fn(&Self, T, &CallContext) -> Result<(), ToolError>,
    /// Each is none unless `T` wraps a type that can be one.
    state: Option<StateType>,
    context: Option<ContextType>,
}

impl<T> Loan<T> {
    const fn of(needs: Needs, borrow: fn(&Self, &CallContext) -> Result<T, ToolError>) -> Self {
        let (state, context) = (None, None);
        Self { needs, declare: |_, it| it, borrow, give_back: |_, _, _| Ok(()), state, context }
    }

    /// A `&T`.
    pub const fn shared() -> Self
    where
        T: Borrowed,
    {
        Self { declare: |_, it| T::declare(it), ..Self::of(T::NEEDS, |_, call| T::borrow(call)) }
    }

    /// A `&mut T`.
    pub const fn exclusive() -> Self
    where
        T: BorrowedMut,
    {
        Self { needs: T::NEEDS_MUT, ..Self::shared() }
    }

    /// A `&State<S>`.
    pub const fn shared_state<S: 'static>(state: Option<StateType>) -> Self
    where
        T: OwnState<S>,
    {
        let borrow = |loan: &Self, call: &CallContext| {
            lock(&call.state).read(&loan.state.ok_or_else(unfit)?).map(T::wrap)
        };
        let declare = |loan: &Self, borrows| Borrows { state: loan.state, ..borrows };
        Self { declare, state, ..Self::of(Needs::state(Access::Read), borrow) }
    }

    /// A `&mut State<S>`.
    pub const fn exclusive_state<S: 'static>(state: Option<StateType>) -> Self
    where
        T: OwnState<S>,
    {
        Self {
            needs: Needs::state(Access::Write),
            borrow: |loan, call| {
                let mut cell = lock(&call.state);
                cell.is_lent = true;
                cell.read(&loan.state.ok_or_else(unfit)?).map(T::wrap)
            },
            give_back: |loan, state, call| {
                let mut cell = lock(&call.state);
                cell.is_lent = false;
                cell.write(&loan.state.ok_or_else(unfit)?, &state.into_inner())
            },
            ..Self::shared_state(state)
        }
    }

    /// A `&Context<C>`.
    pub const fn context<C: 'static>(context: Option<ContextType>) -> Self
    where
        T: OwnContext<C>,
    {
        let borrow = |loan: &Self, call: &CallContext| {
            call.typed_context(&loan.context.ok_or_else(unfit)?).map(T::wrap)
        };
        let declare = |loan: &Self, mut borrows: Borrows| {
            borrows.contexts.extend(loan.context);
            borrows
        };
        Self { declare, context, ..Self::of(Needs::NOTHING, borrow) }
    }

    /// What it needs of the sandbox and the state.
    pub const fn needs(&self) -> Needs {
        self.needs
    }

    /// Adds it to a tool's spec.
    pub(super) fn declare(&self, mut spec: ToolSpec) -> ToolSpec {
        spec.borrows = (self.declare)(self, spec.borrows);
        spec.needs(self.needs)
    }

    /// The value for one call.
    pub(super) fn borrow(&self, call: &CallContext) -> Result<T, ToolError> {
        (self.borrow)(self, call)
    }

    /// Hands the value back after the call.
    pub(super) fn give_back(&self, value: T, call: &CallContext) -> Result<(), ToolError> {
        (self.give_back)(self, value, call)
    }
}

/// Only a tool that no `agent!` lists gets this far.
fn unfit() -> ToolError {
    ToolError::defect(
        "a tool's `State<T>` and `Context<T>` need `Serialize` and `Deserialize`, and the state also \
         `Default`",
    )
}

/// The library's [`State`], as opposed to another crate's.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not zeitlich's `State`",
    label = "another `State` is imported here, and hides that of the prelude",
    note = "write `zeitlich::tool::State<{S}>`"
)]
pub trait OwnState<S> {
    /// Wraps a state.
    fn wrap(state: S) -> Self;
    /// Unwraps it.
    fn into_inner(self) -> S;
}

#[diagnostic::do_not_recommend]
impl<S> OwnState<S> for State<S> {
    fn wrap(state: S) -> Self {
        Self(state)
    }

    fn into_inner(self) -> S {
        self.0
    }
}

/// The library's [`Context`], as opposed to another crate's.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not zeitlich's `Context`",
    label = "another `Context` is imported here, and hides that of the prelude",
    note = "write `zeitlich::tool::Context<{C}>`"
)]
pub trait OwnContext<C> {
    /// Wraps a context.
    fn wrap(context: C) -> Self;
}

#[diagnostic::do_not_recommend]
impl<C> OwnContext<C> for Context<C> {
    fn wrap(context: C) -> Self {
        Self(context)
    }
}

impl<T> fmt::Debug for Loan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loan").field(&self.needs).finish()
    }
}
