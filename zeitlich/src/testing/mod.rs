//! Stand-ins, a crash test, replays and conformance suites for testing agents and adapters.

pub mod conformance;
#[cfg(feature = "sqlite")]
mod crash;
pub(crate) mod fake;
#[cfg(feature = "sqlite")]
mod replay;
mod scripted;

#[cfg(feature = "sqlite")]
pub use crash::{CrashFailure, CrashReport, Trial, crash_test};
pub use fake::{Fake, Operation};
#[cfg(feature = "sqlite")]
pub use replay::{ReplayFailure, replay};
pub use scripted::{Answer, ScriptedModel};

#[doc(inline)]
pub use crate::__fake_provider as fake_provider;
pub use crate::types::Clock;
