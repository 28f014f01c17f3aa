//! What a tool function can take by reference, apart from the state.

use std::ops::Deref;
use std::sync::Arc;

use super::run_context::ContextType;
use super::{Access, AgentContext, Borrows, CallContext, Context, Needs, ToolError, ToolSpec};
use crate::sandbox::{Features, Files, Jobs, Sandbox, Shell};
use crate::types::Task;

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::CallContext {}
    impl Sealed for super::Sandbox {}
    impl Sealed for super::Shell {}
    impl Sealed for super::Files {}
    impl Sealed for super::Jobs {}
    #[cfg(feature = "tools")]
    impl Sealed for super::KnownJobs {}
    impl Sealed for super::Tasks {}
    impl<T> Sealed for super::Resource<T> {}
    impl<T> Sealed for super::Context<T> {}
}

/// Something that the library lends to a tool function that takes a `&Self`. It is sealed.
///
/// A tool that is written by hand uses [`ToolSpec::borrows`] and [`CallContext::borrow`].
#[diagnostic::on_unimplemented(
    message = "a tool cannot take `&{Self}`",
    label = "not something that the library lends",
    note = "if the model sends it, take it by value: remove the `&`",
    note = "if your program provides it, register it on the runtime and take `&Resource<{Self}>`",
    note = "the library lends `&CallContext`, `&Files`, `&Shell`, `&Jobs`, `&Sandbox`, `&State<T>`, `&Context<T>` and `&Tasks`"
)]
pub trait Borrowed: sealed::Sealed + Sized + Send + Sync {
    /// What taking `&Self` needs.
    #[doc(hidden)]
    const NEEDS: Needs;

    /// The value for one call.
    #[doc(hidden)]
    fn borrow(call: &CallContext) -> Result<Self, ToolError>;

    /// Adds what only the runtime can check.
    #[doc(hidden)]
    fn declare(borrows: Borrows) -> Borrows {
        borrows
    }
}

/// Something that the library lends to a tool function that takes a `&mut Self`.
#[diagnostic::on_unimplemented(
    message = "a tool cannot take `&mut {Self}`",
    label = "not something that a tool can change",
    note = "remove `mut`, or take the agent's state as `&mut State<T>`"
)]
pub trait BorrowedMut: Borrowed {
    /// What taking `&mut Self` needs.
    const NEEDS_MUT: Needs;
}

#[diagnostic::do_not_recommend]
impl Borrowed for CallContext {
    const NEEDS: Needs = Needs::NOTHING;

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(call.clone())
    }
}

#[diagnostic::do_not_recommend]
impl Borrowed for Sandbox {
    const NEEDS: Needs = Needs::sandbox(Features::NONE, Access::Write);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        call.sandbox.clone().ok_or_else(|| ToolError::new("this run has no sandbox"))
    }
}

#[diagnostic::do_not_recommend]
impl Borrowed for Shell {
    const NEEDS: Needs = Needs::sandbox(Features::EXEC, Access::Write);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Sandbox::borrow(call)?.shell()?)
    }
}

#[diagnostic::do_not_recommend]
impl Borrowed for Jobs {
    const NEEDS: Needs = Needs::sandbox(Features::JOBS, Access::Write);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Sandbox::borrow(call)?.jobs()?)
    }
}

#[diagnostic::do_not_recommend]
impl Borrowed for Files {
    const NEEDS: Needs = Needs::sandbox(Features::FILES, Access::Read);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        let mut files = Sandbox::borrow(call)?.files()?;
        files.sight.clone_from(&call.sight);
        Ok(files)
    }
}

#[diagnostic::do_not_recommend]
impl BorrowedMut for Files {
    const NEEDS_MUT: Needs = Needs::sandbox(Features::FILES, Access::Write);
}

/// The thread's task list. It is part of the state, whatever the agent's own type is.
#[derive(Debug)]
pub struct Tasks(CallContext);

impl Tasks {
    /// The tasks, oldest first.
    pub fn list(&self) -> Vec<Task> {
        self.0.thread_state().current.tasks.clone()
    }

    /// Changes the list, if the call succeeds. Where the state cannot be changed, this stops the run.
    pub fn replace(&mut self, tasks: Vec<Task>) {
        self.0.change(|state| state.tasks = tasks);
    }
}

#[diagnostic::do_not_recommend]
impl Borrowed for Tasks {
    const NEEDS: Needs = Needs::state(Access::Read);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Self(call.clone()))
    }
}

#[diagnostic::do_not_recommend]
impl BorrowedMut for Tasks {
    const NEEDS_MUT: Needs = Needs::state(Access::Write);
}

/// The background commands that the model has been told are running. It is part of the thread's
/// state, and only the built-in tools can use it.
#[cfg(feature = "tools")]
#[derive(Debug)]
pub struct KnownJobs(CallContext);

#[cfg(feature = "tools")]
impl KnownJobs {
    pub(crate) fn list(&self) -> Vec<crate::types::thread_state::KnownJob> {
        self.0.thread_state().current.jobs.clone()
    }

    pub(crate) fn replace(&mut self, jobs: Vec<crate::types::thread_state::KnownJob>) {
        self.0.change(|state| state.jobs = jobs);
    }
}

#[cfg(feature = "tools")]
#[diagnostic::do_not_recommend]
impl Borrowed for KnownJobs {
    const NEEDS: Needs = Needs::state(Access::Read);

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        Ok(Self(call.clone()))
    }
}

#[cfg(feature = "tools")]
#[diagnostic::do_not_recommend]
impl BorrowedMut for KnownJobs {
    const NEEDS_MUT: Needs = Needs::state(Access::Write);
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

impl<T> Clone for Resource<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Resource<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Borrowed for Resource<T> {
    const NEEDS: Needs = Needs::NOTHING;

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        call.resource().map(Self)
    }

    fn declare(borrows: Borrows) -> Borrows {
        borrows.resource::<T>()
    }
}

#[diagnostic::do_not_recommend]
impl<T: AgentContext> Borrowed for Context<T> {
    const NEEDS: Needs = Needs::NOTHING;

    fn borrow(call: &CallContext) -> Result<Self, ToolError> {
        call.typed_context(&ContextType::of::<T>()).map(Self)
    }

    fn declare(mut borrows: Borrows) -> Borrows {
        borrows.contexts.push(ContextType::of::<T>());
        borrows
    }
}

impl Borrows {
    /// Adds a `T`, such as a `Resource<Pool>` or a `Context<Customer>`.
    pub fn and<T: Borrowed>(self) -> Self {
        T::declare(self)
    }
}

impl CallContext {
    /// What a tool function would get for a parameter of type `&T`.
    ///
    /// # Errors
    ///
    /// If the run has none to lend; declare it with [`ToolSpec::borrows`].
    pub fn borrow<T: Borrowed>(&self) -> Result<T, ToolError> {
        T::borrow(self)
    }
}

impl ToolSpec {
    /// Says that the tool borrows a `T`, so that a runtime that cannot lend one is refused.
    #[must_use]
    pub fn borrows<T: Borrowed>(mut self) -> Self {
        self.borrows = T::declare(self.borrows);
        self.needs(T::NEEDS)
    }
}
