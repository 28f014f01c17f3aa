//! Retrying a provider's operation, and what its error means for the run.

use std::time::Duration;

use super::{Fault, Scope};
use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::types::retry::Retry;
use crate::types::{Failure, FailureKind};

/// These steps cannot be cancelled, so one that hangs would hold its run for ever.
const LONGEST_ATTEMPT: Duration = Duration::from_secs(1800);

/// Tries an operation until it works, fails for good or has spent its retries.
pub(super) async fn retried<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    purpose: &str,
    operation: impl FnMut() -> F,
) -> Result<T, Fault> {
    attempts(scope, purpose, operation).await.map_err(|error| fault(purpose, &error))
}

pub(super) async fn attempts<T, F: Future<Output = Result<T, SandboxError>>>(
    scope: &Scope,
    purpose: &str,
    mut operation: impl FnMut() -> F,
) -> Result<T, SandboxError> {
    let attempt = || {
        let answer = tokio::time::timeout(LONGEST_ATTEMPT, operation());
        let hung =
            |_| Err(SandboxError::transient(format_args!("no answer came in {LONGEST_ATTEMPT:?}")));
        async move { answer.await.unwrap_or_else(hung) }
    };
    let judge = |error: &SandboxError, _| {
        Retry::when(error.kind() == SandboxErrorKind::Transient, error.retry_after)
    };
    let tell = |error: &SandboxError, wait| scope.emit_retry(fault(purpose, error).failure, wait);
    scope.retry_policy(None).run(None, attempt, judge, tell).await
}

pub(super) fn fault(purpose: &str, error: &SandboxError) -> Fault {
    let message = format!("cannot {purpose}: {error}");
    match error.kind() {
        SandboxErrorKind::Transient | SandboxErrorKind::Configuration => {
            Failure::new(FailureKind::Sandbox, message).into()
        }
        SandboxErrorKind::Gone => Fault::fatal(FailureKind::SandboxLost, message),
        _ => Fault::fatal(FailureKind::Sandbox, message),
    }
}
