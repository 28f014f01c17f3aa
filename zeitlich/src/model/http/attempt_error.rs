//! The ways an attempt fails, and how each is put to the user.

use reqwest::{StatusCode, Url};

use super::advice::RetryAdvice;
use super::service_error::Cause;
use super::settings::origin;
use super::{ServiceError, Settings};
use crate::model::ModelErrorKind::{
    Configuration, ContextOverflow, Rejected, Transient, Unreachable,
};
use crate::model::Paid;
use crate::model::error::Attempt;
use crate::model::{ModelError, ModelErrorKind};
use crate::types::Usage;
use crate::util::error_chain::causes;
use crate::util::secrets::Secrets;
use crate::util::text::excerpt;

const QUOTE_LIMIT: usize = 1000;
const RAISE_TIMEOUT: &str = "try again, or raise `idle_timeout`";
const TRY_LATER: &str = "try again later";

/// A failed attempt. Its texts may hold secrets, so it has no `Debug` or `Display`.
pub(crate) enum AttemptError {
    Transport(reqwest::Error),
    /// An error in place of a stream.
    Refused {
        status: StatusCode,
        reported: ServiceError,
        advice: RetryAdvice,
    },
    /// An error in mid-stream.
    Reported(ServiceError),
    /// A success whose body is a document.
    NotAStream(String),
    /// The stream ended before the reply did.
    Cut,
    /// The stream went on for this many `idle_timeout`s without adding to the reply.
    Stalled(u32),
    /// The service stopped for this reason, which voids the reply.
    Abandoned(String, Usage),
    /// The model had no room in its context for the whole reply.
    ContextFull(Usage),
    /// The server has dropped a part of the thread to make it fit, and has not said so.
    #[cfg(feature = "openai")]
    Truncated(Usage),
    /// An event made no sense.
    Garbled(String),
    TooLarge {
        what: &'static str,
        limit: usize,
    },
}

impl From<reqwest::Error> for AttemptError {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.without_url())
    }
}

impl From<serde_json::Error> for AttemptError {
    fn from(error: serde_json::Error) -> Self {
        Self::Garbled(error.to_string())
    }
}

/// The parts of an error's message.
struct Explanation {
    kind: ModelErrorKind,
    event: String,
    /// Words from elsewhere, which may be long, empty or hold a secret.
    quote: String,
    fix: String,
}

impl AttemptError {
    pub(super) fn is_of_the_key(&self) -> bool {
        matches!(self, Self::Refused { status, reported, .. }
            if reported.cause(Some(status.as_u16())) == Cause::Key)
    }

    pub(super) fn explain(
        self,
        settings: &Settings,
        url: &Url,
        [in_request, in_credentials]: [&Secrets; 2],
        request_id: Option<&str>,
    ) -> ModelError {
        let (reported, advised_wait) = match &self {
            Self::Refused { advice, reported, .. } => (Some(reported), advice.wait),
            Self::Reported(reported) => (Some(reported), None),
            _ => (None, None),
        };
        let wait = advised_wait.or(reported.and_then(|it| it.wait));
        let Explanation { kind, event, quote, fix } = self.explanation(settings);
        let redact = |text: &str| in_credentials.redact(&in_request.redact(text));
        let quote = one_line(&redact(&quote));
        let colon = if quote.is_empty() { "" } else { ": " };
        let (service, origin) = (&settings.service_name, origin(url));
        let request_id = request_id.map(redact);
        let id = request_id.as_ref().map(|id| format!(" (request {id})")).unwrap_or_default();
        let message = format!("{service} at {origin} {event}{colon}{quote}{id}; {fix}");
        let mut error = ModelError::new(kind, message);
        *error.attempt = Attempt {
            idle_timeouts: match &self {
                Self::Stalled(idle_timeouts) => *idle_timeouts,
                Self::Transport(error) => (error.is_timeout() && !error.is_connect()).into(),
                _ => 0,
            },
            wasted: Vec::from_iter(match self {
                Self::Abandoned(_, usage) | Self::ContextFull(usage) => Paid::void(usage),
                #[cfg(feature = "openai")]
                Self::Truncated(usage) => Paid::void(usage),
                _ => None,
            }),
            is_from_service: !matches!(self, Self::TooLarge { .. }),
            is_void: matches!(self, Self::Abandoned(..))
                || reported.is_some_and(|it| it.cause(None) == Cause::BadReply),
            request_id,
            complaint: reported
                .filter(|it| kind == Rejected && !it.is_late)
                .map(|it| it.complaint(redact)),
        };
        if let Self::Transport(source) = self {
            // A source cannot be redacted, so one that shows a secret is left out.
            let shown = format!("{} {source:?}", causes(&source));
            if redact(&shown) == shown {
                error = error.with_source(source);
            }
        }
        match wait {
            Some(wait) => error.with_retry_after(wait),
            None => error,
        }
    }

    fn explanation(&self, settings: &Settings) -> Explanation {
        let explanation = |kind, event: &str, quote, fix: &str| Explanation {
            kind,
            event: event.to_owned(),
            quote,
            fix: fix.to_owned(),
        };
        let check_url = check_url(settings);
        match self {
            Self::Transport(error) if crate::util::descriptors::are_used_up(error) => explanation(
                Transient,
                "cannot be reached",
                causes(error),
                "raise this process's `ulimit -n`",
            ),
            Self::Transport(error) if error.is_connect() || error.is_builder() => {
                let fix = format!("see that it is up, and {check_url}");
                explanation(Unreachable, "cannot be reached", causes(error), &fix)
            }
            Self::Transport(error) if error.is_timeout() => {
                let event = format!("was silent for {:?}", settings.idle_timeout);
                explanation(Transient, &event, String::new(), RAISE_TIMEOUT)
            }
            Self::Transport(error) => {
                explanation(Transient, "lost the connection", causes(error), TRY_LATER)
            }
            Self::Refused { status, reported, advice } => {
                let code = status.as_u16();
                let cause = reported.cause((!status.is_success()).then_some(code));
                let (kind, fix) = match (remedy(cause, settings), advice.should_retry) {
                    ((_, fix), Some(true)) if cause != Cause::Quota => (Transient, fix),
                    ((Transient, _), Some(false)) => {
                        (Configuration, "it asks not to be retried, so resume later".to_owned())
                    }
                    (remedy, _) => remedy,
                };
                explanation(kind, &format!("answered {code}"), reported.message.clone(), &fix)
            }
            Self::Reported(reported) => {
                let (kind, fix) = remedy(reported.cause(None), settings);
                explanation(kind, "sent an error in mid-stream", reported.message.clone(), &fix)
            }
            Self::NotAStream(body) => explanation(
                Configuration,
                "answered without an event stream",
                body.clone(),
                &check_url,
            ),
            Self::Cut => {
                explanation(Transient, "ended its stream in mid-reply", String::new(), TRY_LATER)
            }
            Self::Stalled(idle_timeouts) => {
                let time = settings.longest_silence() * *idle_timeouts;
                let event = format!("added nothing to its reply for {time:?}");
                explanation(Transient, &event, String::new(), RAISE_TIMEOUT)
            }
            Self::Abandoned(reason, _) => {
                let what = "ended its reply for a reason that is a fault, or is not known";
                explanation(Transient, what, reason.clone(), TRY_LATER)
            }
            #[cfg(feature = "openai")]
            Self::Truncated(_) => {
                let fix = "raise OLLAMA_CONTEXT_LENGTH at the server";
                explanation(ContextOverflow, "read only a part of the thread", String::new(), fix)
            }
            Self::ContextFull(_) => {
                let (kind, fix) = remedy(Cause::Overflow, settings);
                explanation(kind, "filled its context before it had answered", String::new(), &fix)
            }
            Self::Garbled(why) => {
                let fix = format!("if this recurs, {check_url}");
                explanation(Transient, "sent an event that cannot be read", why.clone(), &fix)
            }
            Self::TooLarge { what, limit } => {
                let event = format!("sent {what} of more than {} MiB", limit >> 20);
                explanation(Rejected, &event, String::new(), "lower `max_tokens`")
            }
        }
    }
}

fn remedy(cause: Cause, settings: &Settings) -> (ModelErrorKind, String) {
    let Settings { service, model, .. } = settings;
    match cause {
        Cause::Busy => (Transient, TRY_LATER.to_owned()),
        Cause::BadReply => (Transient, "try again, or use another model".to_owned()),
        Cause::Account => (Configuration, "have the account's administrator mend this".to_owned()),
        Cause::Key if settings.token.is_some() => (Configuration, "check the token".to_owned()),
        Cause::Key if settings.cloud.is_some() && !settings.has_credentials() => {
            (Configuration, "check the account's credentials".to_owned())
        }
        Cause::Key => (Configuration, format!("check the key ({})", service.key_variable)),
        Cause::Permission => (Configuration, format!("check that the key may use `{model}`")),
        Cause::Quota => (Configuration, "add credit, or raise the account's limit".to_owned()),
        Cause::NotFound => (
            Configuration,
            format!("check the model's name, `{model}`, and {}", check_url(settings)),
        ),
        Cause::Redirect => {
            (Configuration, format!("redirects are not followed, so {}", check_url(settings)))
        }
        Cause::Overflow => {
            (ContextOverflow, "shorten the thread, or use a model with a larger context".to_owned())
        }
        Cause::Invalid => (Rejected, "check the model's settings, the tools and the prompt".into()),
    }
}

fn check_url(Settings { service, path, .. }: &Settings) -> String {
    let added = if path.is_empty() { String::new() } else { format!(", to which {path} is added") };
    format!("check the base URL ({}){added}", service.url_variable)
}

/// The start of `text`, without the line breaks and escape codes that would disturb a log.
fn one_line(text: &str) -> String {
    excerpt(text.trim().trim_end_matches('.'), QUOTE_LIMIT).replace(char::is_control, " ")
}
