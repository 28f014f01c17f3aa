//! What a tool function can take by reference, apart from the state.

use std::ops::Deref;
use std::sync::Arc;

use super::{Access, CallContext, Needs, ToolError, ToolSpec};
use crate::sandbox::{Features, Files, Sandbox, Shell};

/// Something that the library lends to a tool function that takes a `&Self`.
#[diagnostic::on_unimplemented(
    message = "a tool cannot take `&{Self}`",
    label = "not something that the library lends",
    note = "the model's arguments are taken by value: `String`, not `&str`",
    note = "by reference a tool takes `&CallContext`, `&Files`, `&Shell`, `&Sandbox`, `&State<T>` or `&Resource<T>`"
)]
pub trait Borrowed: Sized + Send + Sync {
    /// What taking `&Self` needs.
    const NEEDS: Needs;

    /// The value for one call.
    fn borrow(call: &CallContext) -> Result<Self, ToolError>;

    /// Adds to `spec` what only the runtime can check.
    fn declare(spec: ToolSpec) -> ToolSpec {
        spec
    }
}

/// Something that the library lends to a tool function that takes a `&mut Self`.
#[diagnostic::on_unimplemented(
    message = "a tool cannot take `&mut {Self}`",
    label = "not something that a tool can change",
    note = "only `&mut Files` and `&mut State<T>` are lent mutably"
)]
pub trait BorrowedMut: Borrowed {
    /// What taking `&mut Self` needs.
    const NEEDS_MUT: Needs;
}

impl Borrowed for CallContext {
    const NEEDS: Needs = Needs::NOTHING;

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(call.clone())
    }
}

impl Borrowed for Sandbox {
    const NEEDS: Needs = Needs::sandbox(Features::NONE, Access::Write);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        call.sandbox.clone().ok_or_else(|| ToolError::new("this run has no sandbox"))
    }
}

impl Borrowed for Shell {
    const NEEDS: Needs = Needs::sandbox(Features::EXEC, Access::Write);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Sandbox::borrow(call)?.shell()?)
    }
}

impl Borrowed for Files {
    const NEEDS: Needs = Needs::sandbox(Features::FILES, Access::Read);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Sandbox::borrow(call)?.files()?)
    }
}

impl BorrowedMut for Files {
    const NEEDS_MUT: Needs = Needs::sandbox(Features::FILES, Access::Write);
}

/// A value registered on the runtime, such as a database pool.
#[derive(Debug)]
pub struct Resource<T>(Arc<T>);

impl<T> Resource<T> {
    /// Wraps a value, for calling a tool function by hand.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Deref for Resource<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Borrowed for Resource<T> {
    const NEEDS: Needs = Needs::NOTHING;

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        call.resource().map(Self)
    }

    fn declare(spec: ToolSpec) -> ToolSpec {
        spec.resource::<T>()
    }
}
