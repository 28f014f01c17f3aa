//! Keeping the causes of the server's own failures from its callers.
//!
//! A cause may name the address of a store or a model, a path or an account. The caller gets a code
//! and an id, and the log has the cause under that id.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use serde_json::Value;

use crate::util::sync::lock;

/// How many ids are remembered, so that a run that is read again and again is logged once.
const REMEMBERED: usize = 10_000;
/// How the result of a subagent's call starts if the child's failure follows.
const FAILED_SUBAGENT: &str = "the subagent failed";

pub(super) type LogCause = dyn Fn(&str, &str) + Send + Sync;

pub(super) struct Causes {
    pub(super) are_shown: bool,
    pub(super) log: Box<LogCause>,
    /// Random, so that nobody can check a guess at a cause against its id.
    ids: RandomState,
    logged: Mutex<HashSet<u64>>,
}

impl Causes {
    pub(super) fn new() -> Self {
        let log = Box::new(|id: &str, cause: &str| tracing::error!(error_id = id, "{cause}"));
        Self { are_shown: false, log, ids: RandomState::new(), logged: Mutex::default() }
    }

    /// Hides the cause in the `error` of a refusal, a run or an event.
    pub(super) fn hide_in_error(&self, mut shown: Value) -> Value {
        if let Some(error) = shown.get_mut("error")
            && let Some(summary) = error["code"].as_str().and_then(summary)
            && let Some(id) = self.hide(&mut error["message"], summary)
        {
            error["id"] = id.into();
        }
        shown
    }

    pub(super) fn hide_in_message(&self, mut message: Value) -> Value {
        let text = message["text"].as_str().unwrap_or_default();
        if message["is_error"] == true && text.starts_with(FAILED_SUBAGENT) {
            self.hide(&mut message["text"], FAILED_SUBAGENT);
        }
        message
    }

    pub(super) fn hide_in_event(&self, mut event: Value) -> Value {
        if let Some(cause) = event.get_mut("cause") {
            self.hide(cause, "an attempt failed");
        }
        if let Some(message) = event.get_mut("message") {
            *message = self.hide_in_message(message.take());
        }
        self.hide_in_error(event)
    }

    /// Gives the id under which `text` is in the log.
    fn hide(&self, text: &mut Value, summary: &str) -> Option<String> {
        let cause = text.as_str().filter(|_| !self.are_shown)?;
        let number = self.ids.hash_one(cause);
        let id = format!("{number:016x}");
        if self.is_new(number) {
            (self.log)(&id, cause);
        }
        *text = format!("{summary}; the server's log has the cause under {id}").into();
        Some(id)
    }

    fn is_new(&self, id: u64) -> bool {
        let mut logged = lock(&self.logged);
        if logged.len() == REMEMBERED {
            logged.clear();
        }
        logged.insert(id)
    }
}

/// What callers are told of a failure with this code. None if its message is theirs to read.
fn summary(code: &str) -> Option<&'static str> {
    Some(match code {
        // These speak only of the model's answers.
        "output" | "refused" | "token_limit" => return None,
        "context_overflow" => "the thread no longer fits the model",
        "hook" => "a hook failed",
        "model" => "the model gave no reply",
        "no_output" => "the run did not complete",
        "program" | "setup" => "the server is not set up for this",
        "sandbox" => "a sandbox failed",
        "sandbox_lost" => "the sandbox no longer exists",
        "store" => "the store cannot be used",
        "timeout" => "time ran out",
        "unknown_outcome" => "the outcome of a step is unknown",
        "workflow" => "the workflow failed",
        _ => "something failed",
    })
}
