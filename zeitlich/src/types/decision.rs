//! What a person says to a pending item.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PendingItem, PendingKind, RunId, form};

/// A decision on a [`PendingItem`], for [`Runtime::decide`](crate::Runtime::decide).
///
/// ```
/// use zeitlich::Decision;
/// use zeitlich::serde_json::json;
///
/// let lowered = Decision::approve_with(json!({"cents": 300})).by("staff-4").note("Only the cable broke.");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Decision {
    pub(crate) verdict: Verdict,
    pub(crate) details: DecisionDetails,
}

/// What a decision comes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// The call may run.
    Approve,
    /// It may not, for this reason, which may be empty.
    Deny(String),
    /// This is its result.
    Answer(String),
    /// The deadline of a sleep or of a signal has come.
    TimeUp,
}

/// A decision that was taken, as [`Runtime::decisions`](crate::Runtime::decisions) lists it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DecisionInfo {
    /// The id of its item.
    pub item: String,
    /// The run that made the call, which may be a subagent's.
    pub run_id: Option<RunId>,
    /// The item's `tool`.
    pub tool: Option<String>,
    /// The item's `call_id`.
    pub call_id: Option<String>,
    /// What was decided.
    pub verdict: Verdict,
    /// The arguments that were approved in place of the item's, as JSON.
    pub arguments: Option<String>,
    /// Who decided.
    pub by: Option<String>,
    /// Their note.
    pub note: Option<String>,
    /// When. It is missing, like `run_id` and `tool`, only if the first release stored the decision.
    pub at: Option<SystemTime>,
}

/// What is stored beside a verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct DecisionDetails {
    /// JSON, with its keys in order.
    pub(crate) arguments: Option<String>,
    pub(crate) by: Option<String>,
    pub(crate) note: Option<String>,
    at: Option<SystemTime>,
    run_id: Option<RunId>,
    tool: Option<String>,
    call_id: Option<String>,
}

impl Decision {
    /// Lets the call run as it is shown.
    pub fn approve() -> Self {
        Self::of(Verdict::Approve)
    }

    /// Lets the call run with these arguments, in place of all that are shown.
    ///
    /// The tool's types and its hooks check them first. The model's call stays as it was, and its
    /// result says what has run.
    pub fn approve_with(mut arguments: Value) -> Self {
        arguments.sort_all_objects();
        let mut approval = Self::approve();
        approval.details.arguments = Some(arguments.to_string());
        approval
    }

    /// Refuses an item of any kind. The model gets the reason, which may be empty.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::of(Verdict::Deny(reason.into()))
    }

    /// Gives a question, a form or a call that the application runs its result.
    pub fn answer(text: impl Into<String>) -> Self {
        Self::of(Verdict::Answer(text.into()))
    }

    /// Says who decides.
    pub fn by(mut self, who: impl Into<String>) -> Self {
        self.details.by = Some(who.into());
        self
    }

    /// Adds a note for the record. The model does not get it.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.details.note = Some(note.into());
        self
    }

    /// What it comes to.
    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    fn of(verdict: Verdict) -> Self {
        Self { verdict, details: DecisionDetails::default() }
    }
}

impl DecisionDetails {
    pub(crate) fn on(self, item: &PendingItem, at: Option<SystemTime>) -> Box<Self> {
        let PendingItem { run_id, tool, call_id, .. } = item;
        Box::new(Self {
            at,
            run_id: Some(run_id.clone()),
            tool: Some(tool.clone()),
            call_id: call_id.clone(),
            ..self
        })
    }

    pub(crate) fn info(self, item: String, verdict: Verdict) -> DecisionInfo {
        let Self { arguments, by, note, at, run_id, tool, call_id } = self;
        DecisionInfo { item, run_id, tool, call_id, verdict, arguments, by, note, at }
    }
}

impl Verdict {
    /// Why this item does not take it, if it does not.
    pub(crate) fn misfit(&self, item: &PendingItem) -> Option<String> {
        use PendingKind::{Answer, Approval, Form, Outcome, SignIn, Signal, Sleep, Visit};

        let why = match (item.kind, self) {
            (Sleep, _) => "takes no decision; it ends by itself, or when the run is cancelled",
            (Outcome, _) | (_, Self::Deny(_) | Self::TimeUp) => return None,
            (Signal, _) => "waits for a signal; send that, or deny it",
            (Approval | SignIn | Visit, Self::Approve) | (Answer, Self::Answer(_)) => return None,
            (Form, Self::Answer(text)) => return form::misfit(item.form.as_deref()?, text),
            (Approval | SignIn | Visit, Self::Answer(_)) => "needs no answer; approve or deny it",
            (Answer | Form, Self::Approve) => "needs no approval; answer or deny it",
        };
        Some(why.to_owned())
    }

    /// What a model is told of a denial.
    pub(crate) fn denial(reason: &str) -> String {
        match reason.trim() {
            "" => "the call was denied".to_owned(),
            reason => format!("the call was denied: {reason}"),
        }
    }
}
