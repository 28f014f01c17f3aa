//! What a service's refusal means, what to do about it, and when to try again.

use std::error::Error;
use std::fmt::Display;
use std::time::Duration;

use crate::sandbox::{SandboxError, SandboxErrorKind};
use crate::types::{RetryPolicy, SandboxId};
use crate::util::text::excerpt;

/// Few and quick, since a run retries a step on top of these.
pub(super) const RETRY: RetryPolicy =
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
pub(super) struct Setback {
    pub(super) error: SandboxError,
    /// Set only if the service itself answered, and not some proxy or another server.
    pub(super) status: Option<u16>,
    /// The service's own name for the cause, if it gave one.
    pub(super) code: String,
    pub(super) wait: Option<Duration>,
}

pub(super) type Attempt<T> = Result<T, Setback>;

impl Service {
    /// `passes` is the service's word on whether another attempt may work.
    pub(super) fn refused(
        &self,
        status: u16,
        code: &str,
        message: &str,
        passes: Option<bool>,
    ) -> Setback {
        use SandboxErrorKind::{Configuration, Other, Transient};
        let passes = passes.unwrap_or(matches!(status, 408 | 429 | 500 | 502..=504));
        let (kind, fix) = match status {
            _ if passes => (Transient, "try again later"),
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
        Setback { error, status: Some(status), code: code.to_owned(), wait: None }
    }

    pub(super) fn unreachable(
        &self,
        origin: Option<&str>,
        cause: &(dyn Error + 'static),
    ) -> Setback {
        let (name, causes) = (self.name, causes(cause));
        let at = origin.map(|origin| format!(" at {origin}")).unwrap_or_default();
        let message = format!("no answer came from {name}{at}: {causes}; check the network");
        SandboxError::transient(message).into()
    }

    /// An answer that broke off, or that is not what the service documents.
    pub(super) fn garbled(&self, what: impl Display) -> Setback {
        let (name, what) = (self.name, what.to_string());
        let what = excerpt(&what, 300);
        SandboxError::transient(format!("{name}'s answer is unusable: {what}; try again later"))
            .into()
    }
}

pub(super) fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    excerpt(&Vec::from_iter(chain.map(ToString::to_string)).join(": "), 1000).into_owned()
}

impl Setback {
    /// For a request about one sandbox or snapshot, where 404 means just that.
    pub(super) fn or_gone(self, id: &SandboxId) -> Self {
        if self.status == Some(404) { SandboxError::gone(id).into() } else { self }
    }

    /// Says that another attempt may work after all.
    pub(super) fn passing(self) -> Self {
        Self { error: SandboxError::transient(self.error), ..self }
    }
}

impl From<SandboxError> for Setback {
    fn from(error: SandboxError) -> Self {
        Self { error, status: None, code: String::new(), wait: None }
    }
}

impl From<Setback> for SandboxError {
    fn from(setback: Setback) -> Self {
        setback.error
    }
}

/// Tries what is safe to repeat until it works, fails for good or has spent its retries.
pub(super) async fn retried<T, F: Future<Output = Attempt<T>>>(
    policy: RetryPolicy,
    mut attempt: impl FnMut() -> F,
) -> Result<T, SandboxError> {
    let mut failed = 0;
    loop {
        let hung = |_| {
            let message = format!("the service gave no answer in {LONGEST_ATTEMPT:?}");
            Err(SandboxError::transient(message).into())
        };
        let attempt = tokio::time::timeout(LONGEST_ATTEMPT, Box::pin(attempt()));
        let setback = match attempt.await.unwrap_or_else(hung) {
            Err(setback) if setback.error.kind() == SandboxErrorKind::Transient => setback,
            settled => return Ok(settled?),
        };
        failed += 1;
        let wait = policy.wait(failed, setback.wait, fastrand::f64()).ok_or(setback.error)?;
        tokio::time::sleep(wait).await;
    }
}

/// Destroying what is gone succeeds.
pub(super) fn unless_gone(result: Result<(), SandboxError>) -> Result<(), SandboxError> {
    result.or_else(|error| if error.is_gone() { Ok(()) } else { Err(error) })
}
