//! Stand-ins and conformance suites for testing agents and adapters.

mod fake;
mod fake_macro;

pub use fake::{Fake, Operation};

#[doc(inline)]
pub use crate::__fake_provider as fake_provider;
