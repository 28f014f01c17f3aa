//! What a tool or a set of hooks borrows, as far as only the runtime can check it.

use std::any::{TypeId, type_name};

use super::run_context::ContextType;
use super::state_type::StateType;

/// What a set of hooks borrows, so that a runtime that cannot lend it is refused when it is built.
///
/// ```
/// use zeitlich::prelude::*;
///
/// struct Pool;
/// struct Audit;
///
/// impl Hooks for Audit {
///     fn borrows(&self) -> Borrows {
///         Borrows::new().and::<Resource<Pool>>()
///     }
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Borrows {
    pub(crate) resources: Vec<(TypeId, &'static str)>,
    pub(crate) contexts: Vec<ContextType>,
    pub(crate) state: Option<StateType>,
}

impl Borrows {
    /// Nothing.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn resource<T: 'static>(mut self) -> Self {
        self.resources.push((TypeId::of::<T>(), type_name::<T>()));
        self
    }
}
