//! What a service says is wrong, and what that means.

use std::time::Duration;

use serde_json::Value;

use crate::model::error::Repair;

/// An error in a service's own words, from a body or an event.
pub(crate) struct ServiceError {
    pub(super) message: String,
    /// Its `code`, `type` and `status`, the more specific first.
    labels: Vec<String>,
    /// The HTTP status that some servers give as the `code`.
    status: Option<u16>,
    /// The wait that Google's services name in the body.
    pub(super) wait: Option<Duration>,
}

#[derive(Clone, Copy)]
pub(super) enum Cause {
    Busy,
    Key,
    Permission,
    Quota,
    NotFound,
    Redirect,
    Overflow,
    Invalid,
}

/// The wordings and labels of the refusals that a client can get round.
const REPAIRS: &[(&str, Repair)] = &[
    ("bound to a different conversation", Repair::DropThinking),
    ("invalid `signature` in `thinking` block", Repair::DropThinking),
    ("invalid `data` in `redacted_thinking` block", Repair::DropThinking),
    ("invalid_encrypted_content", Repair::DropThinking),
    ("use /v1/responses", Repair::UseResponses),
    ("only supported in v1/responses", Repair::UseResponses),
    ("'reasoning_effort' does not support 'max'", Repair::UseResponses),
];

/// Wordings that say more than the status they come with, which is mostly a plain 400.
const PHRASES: &[(&str, Cause)] = &[
    ("prompt is too long", Cause::Overflow),
    ("exceed context limit", Cause::Overflow),
    ("maximum context length", Cause::Overflow),
    ("exceeds the maximum number of tokens", Cause::Overflow),
    ("exceeds the context window", Cause::Overflow),
    ("input is too long", Cause::Overflow),
    ("too many input tokens", Cause::Overflow),
    ("api key not valid", Cause::Key),
    ("api key expired", Cause::Key),
    ("security token included in the request", Cause::Key),
    ("request signature we calculated", Cause::Key),
    ("model identifier is invalid", Cause::NotFound),
    ("with on-demand throughput", Cause::NotFound),
    ("credit balance is too low", Cause::Quota),
    ("api usage limits", Cause::Quota),
];

impl ServiceError {
    /// Reads the value of an `error` field: an object or a bare message.
    pub(crate) fn new(error: &Value) -> Self {
        let message = error.as_str().or(error["message"].as_str()).or(error["Message"].as_str());
        let labels =
            ["code", "type", "status"].into_iter().filter_map(|field| error[field].as_str());
        let mut details = error["details"].as_array().into_iter().flatten();
        let delay =
            details.find_map(|it| it["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        Self {
            message: message.map_or_else(|| error.to_string(), str::to_owned),
            labels: labels.map(str::to_owned).collect(),
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            wait: delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        }
    }

    /// Reads a body, which is the message if it holds no other.
    pub(super) fn in_text(body: String) -> Self {
        Self::in_body(&body).unwrap_or_else(|| Self::new(&body.into()))
    }

    #[cfg(feature = "bedrock")]
    pub(super) fn labelled(mut self, label: &str) -> Self {
        self.labels.push(label.to_owned());
        self
    }

    pub(super) fn in_body(body: &str) -> Option<Self> {
        let json: Value = serde_json::from_str(body).ok()?;
        let json = json.get(0).unwrap_or(&json);
        let wrapped = [&json["error"], &json["detail"]].into_iter().find(|error| !error.is_null());
        let is_bare = json["message"].is_string() || json["Message"].is_string();
        wrapped.or(is_bare.then_some(json)).map(Self::new)
    }

    /// `status` is the response's, unless that was a success.
    pub(super) fn cause(&self, status: Option<u16>) -> Cause {
        let labelled =
            |table: fn(&str) -> Option<Cause>| self.labels.iter().find_map(|label| table(label));
        let status = status.or(self.status);
        let is_throttled = matches!(labelled(by_general_label), Some(Cause::Busy));
        // A rate limit on tokens may be worded like an overflow, and passes with time.
        let phrased = || self.phrased().filter(|_| status != Some(429) && !is_throttled);
        labelled(by_specific_label)
            .or_else(phrased)
            .or_else(|| by_status(status?))
            .or_else(|| labelled(by_general_label))
            // The request was accepted, so what broke later is the service.
            .unwrap_or(Cause::Busy)
    }

    pub(super) fn repair(&self) -> Option<Repair> {
        let message = self.message.to_ascii_lowercase();
        let is_said =
            |words| message.contains(words) || self.labels.iter().any(|label| label == words);
        REPAIRS.iter().find(|(words, _)| is_said(*words)).map(|&(_, repair)| repair)
    }

    fn phrased(&self) -> Option<Cause> {
        let message = self.message.to_ascii_lowercase();
        PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map(|&(_, cause)| cause)
    }
}

fn by_specific_label(label: &str) -> Option<Cause> {
    Some(match label {
        "context_length_exceeded" | "exceed_context_size_error" => Cause::Overflow,
        "insufficient_quota" | "billing_error" => Cause::Quota,
        "model_not_found" => Cause::NotFound,
        "invalid_api_key" => Cause::Key,
        "FAILED_PRECONDITION" => Cause::Permission,
        _ => return None,
    })
}

fn by_status(status: u16) -> Option<Cause> {
    Some(match status {
        300..=399 => Cause::Redirect,
        401 | 407 => Cause::Key,
        402 => Cause::Quota,
        403 => Cause::Permission,
        404 | 405 | 410 => Cause::NotFound,
        413 => Cause::Overflow,
        408 | 409 | 424 | 429 | 499 | 500..=599 => Cause::Busy,
        400..=499 => Cause::Invalid,
        _ => return None,
    })
}

/// The labels that stand for a status, where an error has none.
fn by_general_label(label: &str) -> Option<Cause> {
    Some(match label {
        "rate_limit_error" | "rate_limit_exceeded" | "throttlingException" => Cause::Busy,
        "authentication_error" => Cause::Key,
        "permission_error" => Cause::Permission,
        "not_found_error" => Cause::NotFound,
        "validationException" | "data_residency_mismatch" => Cause::Invalid,
        // The Responses API has a code for each way in which a prompt or an image is refused.
        _ if ["invalid_", "image", "_policy"].iter().any(|it| label.contains(it)) => Cause::Invalid,
        _ => return None,
    })
}
