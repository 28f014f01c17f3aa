//! How a step fails.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::Finished;
use crate::session::StepResult;
use crate::types::{Failure, FailureKind, Usage};

/// Why a step could not do its work.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(super) failure: Failure,
    pub(super) recoverable: bool,
}

/// What the registry lacks, a deploy can add.
impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, recoverable: true }
    }
}

impl From<Fault> for Finished {
    fn from(fault: Fault) -> Self {
        fault.after_spending(Usage::default())
    }
}

impl Fault {
    pub(super) fn fatal(kind: FailureKind, message: impl std::fmt::Display) -> Self {
        Self { failure: Failure::new(kind, message), recoverable: false }
    }

    /// The end of a step that has paid for tokens before it failed.
    pub(super) fn after_spending(self, usage: Usage) -> Finished {
        StepResult::Failed { failure: self.failure, recoverable: self.recoverable, usage }.into()
    }

    /// Whether the sandbox or snapshot no longer exists.
    pub(super) fn is_loss(&self) -> bool {
        self.failure.kind() == FailureKind::SandboxLost
    }
}

/// Turns a panic in a model, a provider, a hook or a computed prompt into a failure.
pub(super) async fn caught<T>(work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        let message = "a model, a provider, a hook or a prompt panicked; see the program's output";
        Err(Fault::fatal(FailureKind::Program, message))
    })
}
