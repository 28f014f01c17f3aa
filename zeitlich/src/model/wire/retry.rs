use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

/// What a response's headers say about trying again.
#[derive(Clone, Copy, Default)]
pub(crate) struct Advice {
    pub(super) should_retry: Option<bool>,
    pub(super) wait: Option<Duration>,
}

impl Advice {
    pub(super) fn from_headers(headers: &HeaderMap) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let span = |name, per_second: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
        };
        let until_date = || {
            let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        Self {
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
            wait: span("retry-after-ms", 1e3).or(span("retry-after", 1.0)).or_else(until_date),
        }
    }
}
