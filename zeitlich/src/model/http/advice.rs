use std::time::Duration;

use reqwest::header::HeaderMap;

use crate::util::retry_after::retry_after;

/// What a response's headers say about trying again.
#[derive(Clone, Copy, Default)]
pub(crate) struct RetryAdvice {
    pub(super) should_retry: Option<bool>,
    pub(super) wait: Option<Duration>,
}

impl RetryAdvice {
    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        let should_retry = headers.get("x-should-retry").and_then(|it| it.to_str().ok());
        Self {
            should_retry: should_retry.and_then(|it| it.parse().ok()),
            wait: retry_after(headers),
        }
    }
}
