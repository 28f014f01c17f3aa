//! What a service says is wrong, and what that means.

use std::time::Duration;

use serde_json::Value;

use crate::model::error::Complaint;

const DAILY_QUOTA: &str = "daily_quota";

/// An error in a service's own words, from a body or an event.
pub(crate) struct ServiceError {
    pub(super) message: String,
    /// Its `code`, `type` and `status`, the more specific first.
    labels: Vec<String>,
    /// The HTTP status that some servers give as the `code`.
    status: Option<u16>,
    /// The wait that Google's services name in the body.
    pub(super) wait: Option<Duration>,
    /// The blocks that Anthropic blames.
    paths: Vec<String>,
    /// Whether the model had begun to write, so that another try would be paid for again.
    pub(super) is_late: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Busy,
    /// The service has checked the model's reply, and found it wrong.
    BadReply,
    Account,
    Key,
    Permission,
    Quota,
    NotFound,
    Redirect,
    Overflow,
    Invalid,
}

/// Wordings that say more than the status they come with. They save time: an overflow in other
/// words is found by trying.
const PHRASES: &[(&str, Cause)] = &[
    ("prompt is too long", Cause::Overflow),
    ("context length", Cause::Overflow),
    ("context limit", Cause::Overflow),
    ("context size", Cause::Overflow),
    ("context window", Cause::Overflow),
    ("exceeds the maximum number of tokens", Cause::Overflow),
    ("exceeded model token limit", Cause::Overflow),
    ("input is too long", Cause::Overflow),
    ("input tokens exceeded", Cause::Overflow),
    ("too many input tokens", Cause::Overflow),
    ("reduce the length of the messages", Cause::Overflow),
    // Ollama's, once it has cut the prompt off a thread to make it fit.
    ("no user query found in messages", Cause::Overflow),
    // Local servers send these with a 500, OpenRouter with a 404 and Bedrock with a 403.
    ("roles must alternate", Cause::Invalid),
    ("system role not supported", Cause::Invalid),
    ("image input", Cause::Invalid),
    ("failed to load image", Cause::Invalid),
    ("did not allow prompt caching", Cause::Invalid),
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
        let details = &error["details"];
        let listed = || details.as_array().into_iter().flatten();
        let delay =
            listed().find_map(|it| it["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let mut quotas = listed().filter_map(|it| it["violations"].as_array()).flatten();
        let is_daily =
            quotas.any(|it| it["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")));
        let labels = [&details["error_code"], &error["code"], &error["type"], &error["status"]];
        let labels = labels.into_iter().chain(listed().map(|it| &it["reason"]));
        let labels = labels.filter_map(Value::as_str).chain(is_daily.then_some(DAILY_QUOTA));
        let paths = details["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let own = Self {
            message: message.map_or_else(|| error.to_string(), str::to_owned),
            labels: labels.map(str::to_owned).collect(),
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            wait: delay.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            paths: paths.map(str::to_owned).collect(),
            is_late: false,
        };
        // OpenRouter says only that its provider failed, and puts that one's answer here.
        match &error["metadata"]["raw"] {
            Value::Null => own,
            Value::String(body) => own.caused_by(Self::in_text(body.clone())),
            body => own.caused_by(Self::in_text(body.to_string())),
        }
    }

    fn caused_by(self, cause: Self) -> Self {
        let message = format!("{}: {}", self.message, cause.message);
        Self { message, labels: [cause.labels, self.labels].concat(), ..self }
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

    pub(super) fn complaint(&self, redact: impl Fn(&str) -> String) -> Complaint {
        let words = redact(&format!("{} {}", self.labels.join(" "), self.message));
        Complaint { words: words.to_lowercase(), paths: self.paths.clone() }
    }

    fn phrased(&self) -> Option<Cause> {
        let message = self.message.to_ascii_lowercase();
        PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map(|&(_, cause)| cause)
    }
}

fn by_specific_label(label: &str) -> Option<Cause> {
    Some(match label {
        "context_length_exceeded"
        | "exceed_context_size_error"
        | "document_text_limit_exceeded"
        | "request_json_values_limit_exceeded" => Cause::Overflow,
        DAILY_QUOTA
        | "insufficient_quota"
        | "billing_error"
        | "billing_hard_limit_reached"
        | "credit_balance_exhausted"
        | "exceeded_current_quota_error" => Cause::Quota,
        _ if label.contains("spend_limit") || label.contains("usage_limit") => Cause::Quota,
        // Z.ai's, which come with a 429.
        _ if matches!(label.parse(), Ok(1113 | 1308..=1311 | 1313..=1321_u16)) => Cause::Quota,
        "cmek_key_disabled"
        | "cmek_key_network_blocked"
        | "cmek_not_approved"
        | "inference_geo_required"
        | "organization_on_hold"
        | "organization_type_not_supported"
        | "parent_organization_required"
        | "workspace_human_review_disabled" => Cause::Account,
        "tool_use_failed" | "output_parse_failed" | "json_validate_failed" => Cause::BadReply,
        "model_not_found" => Cause::NotFound,
        "invalid_api_key" | "API_KEY_INVALID" => Cause::Key,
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
