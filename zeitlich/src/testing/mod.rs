//! Stand-ins and conformance suites for testing agents and adapters.

pub mod conformance;
mod fake;
mod fake_macro;
mod scripted;

pub use fake::{Fake, Operation};
pub use scripted::{Answer, ScriptedModel};

#[doc(inline)]
pub use crate::__fake_provider as fake_provider;
