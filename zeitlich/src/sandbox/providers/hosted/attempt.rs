//! What a service's refusal means, what to do about it, and when to try again.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::types::retry::Retry;
use crate::types::{RetryPolicy, SandboxId};
use crate::util::error_chain::causes;
use crate::util::text::excerpt;

/// Few and quick, since a run retries a step on top of these.
pub(super) const DEFAULT_RETRY: RetryPolicy =
    RetryPolicy::new().attempts(4).waits(Duration::from_millis(250), Duration::from_secs(5));

/// Longer than any request is asked to wait.
pub(super) const LONGEST_ATTEMPT: Duration = Duration::from_secs(360);

/// A service, and the fixes that only it can name.
pub(super) struct Service {
    pub(super) name: &'static str,
    pub(super) if_denied: &'static str,
    pub(super) if_not_found: &'static str,
}

/// One attempt's failure.
#[derive(Debug)]
pub(super) struct AttemptError {
    pub(super) error: SandboxError,
    /// Set only if the service itself answered, and not some proxy or another server.
    pub(super) status: Option<u16>,
    /// The service's own name for the cause, if it gave one.
    #[cfg_attr(not(any(feature = "daytona", feature = "e2b")), allow(dead_code))]
    pub(super) code: String,
    pub(super) wait: Option<Duration>,
    /// Whether it comes from a request that had retries of its own.
    pub(super) was_retried: bool,
}

pub(super) type Attempt<T> = Result<T, AttemptError>;

impl Service {
    /// `is_transient` is the service's word on whether another attempt may work.
    pub(super) fn refused(
        &self,
        status: u16,
        code: &str,
        message: &str,
        is_transient: Option<bool>,
    ) -> AttemptError {
        use SandboxErrorKind::{Configuration, Other, Transient};
        let is_transient = is_transient.unwrap_or(matches!(status, 408 | 429 | 500 | 502..=504));
        let (kind, fix) = match status {
            _ if is_transient => (Transient, "try again later"),
            401 | 403 => (Configuration, self.if_denied),
            402 | 429 => (Configuration, "destroy some sandboxes, or raise the account's limit"),
            300..=399 | 404 | 405 => (Configuration, self.if_not_found),
            424 => (Configuration, "see the logs of the image that it runs"),
            507 => (Configuration, "free some space in the sandbox"),
            409 => (Other, "check the sandbox's state"),
            400..=499 => (Other, "check the sandbox's options"),
            _ => (Other, "ask the service's support"),
        };
        let said = [code, message.trim()].into_iter().filter(|part| !part.is_empty());
        let said: String = said.map(|part| format!(": {}", excerpt(part, 500))).collect();
        let error =
            SandboxError::new(kind, format!("{} answered {status}{said}; {fix}", self.name));
        AttemptError {
            error,
            status: Some(status),
            code: code.to_owned(),
            wait: None,
            was_retried: false,
        }
    }

    pub(super) fn unreachable(
        &self,
        origin: Option<&str>,
        cause: &(dyn Error + 'static),
    ) -> AttemptError {
        let name = self.name;
        let causes = causes(cause);
        let causes = excerpt(&causes, 1000);
        let at = origin.map(|origin| format!(" at {origin}")).unwrap_or_default();
        let message = format!("no answer came from {name}{at}: {causes}; check the network");
        SandboxError::transient(message).into()
    }

    /// An answer that broke off, or that is not what the service documents.
    pub(super) fn unusable_answer(&self, what: impl Display) -> AttemptError {
        let (name, what) = (self.name, what.to_string());
        let what = excerpt(&what, 300);
        SandboxError::transient(format!("{name}'s answer is unusable: {what}; try again later"))
            .into()
    }
}

impl AttemptError {
    /// For an error of [`retried`] within an attempt, so that the retries do not multiply.
    #[cfg(any(feature = "bedrock-runtime", feature = "e2b"))]
    pub(super) fn after_retries(error: SandboxError) -> Self {
        Self { was_retried: true, ..error.into() }
    }

    fn retry(&self) -> Retry {
        let is_transient = self.error.kind() == SandboxErrorKind::Transient;
        Retry::when(is_transient && !self.was_retried, self.wait)
    }

    /// For a request about one sandbox or snapshot, where 404 means just that.
    pub(super) fn or_gone(self, id: &SandboxId) -> Self {
        if self.status == Some(404) { SandboxError::gone(id).into() } else { self }
    }

    /// Says that another attempt may work after all.
    #[cfg(any(feature = "bedrock-code-interpreter", feature = "daytona", feature = "e2b"))]
    pub(super) fn into_transient(self) -> Self {
        Self { error: SandboxError::transient(self.error), ..self }
    }
}

impl From<SandboxError> for AttemptError {
    fn from(error: SandboxError) -> Self {
        Self { error, status: None, code: String::new(), wait: None, was_retried: false }
    }
}

impl From<AttemptError> for SandboxError {
    fn from(AttemptError { mut error, wait, .. }: AttemptError) -> Self {
        error.retry_after = wait.or(error.retry_after);
        error
    }
}

/// Tries what is safe to repeat until it works, fails for good or has spent its retries.
pub(super) async fn retried<T, F: Future<Output = Attempt<T>>>(
    policy: RetryPolicy,
    mut attempt: impl FnMut() -> F,
) -> Result<T, SandboxError> {
    let limited = || {
        let attempt = tokio::time::timeout(LONGEST_ATTEMPT, Box::pin(attempt()));
        async {
            attempt.await.unwrap_or_else(|_| {
                let message = format!("the service gave no answer in {LONGEST_ATTEMPT:?}");
                Err(SandboxError::transient(message).into())
            })
        }
    };
    Ok(policy.run(None, limited, |failed, _| failed.retry(), |_, _| {}).await?)
}

/// Destroying what is gone succeeds.
pub(super) fn unless_gone(result: Result<(), SandboxError>) -> Result<(), SandboxError> {
    result.or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })
}
