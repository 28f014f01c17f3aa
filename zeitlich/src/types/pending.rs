//! What a run waits for from a person.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::types::RunId;

/// A call that waits for a person, for the application or for a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingItem {
    /// What to answer it by, on the root run.
    pub id: String,
    /// What it waits for.
    pub kind: PendingKind,
    /// The run that made the call, which may be a subagent's.
    pub run_id: RunId,
    /// That run's agent or subagent.
    pub agent: String,
    /// The tool or subagent that is called. For a signal its name, and for a sleep that of its step.
    pub tool: String,
    /// The id of the call in that run's thread. None for what is no call, such as a later start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<String>,
    /// The arguments, as JSON. An approval is for exactly these, unless it gives others.
    pub arguments: String,
    /// Why a hook asks for approval, or what an MCP server asks for.
    pub reason: Option<String>,
    /// The page to open for a sign-in or a visit. It is `https`, or `http` on the same machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The JSON schema of a form's answer: an object whose fields are not nested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<String>,
    /// What the tool needs to go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) progress: Option<String>,
    /// When it is denied for lack of an answer, or when its sleep ends.
    pub deadline: Option<SystemTime>,
}

impl PendingItem {
    /// Whether this approval is for beginning a call again, whose first try has an unknown outcome.
    /// A rule that approves calls by itself should leave it to a person.
    pub fn is_repeat(&self) -> bool {
        self.kind == PendingKind::Outcome
            || self.kind == PendingKind::Approval && self.progress.is_some()
    }

    pub(crate) fn is_overdue(&self, now: SystemTime) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }
}

/// The kinds of [`PendingItem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PendingKind {
    /// The call runs once it is [approved](crate::Runtime::approve).
    Approval,
    /// The [answer](crate::Runtime::answer) is the call's result, as for `AskUserQuestion`.
    Answer,
    /// An MCP server needs its user to sign in at the item's `url`. The call goes on once it is
    /// approved, which `Runtime::finish_sign_in` does.
    SignIn,
    /// An MCP server asks its user to do something at the item's `url`. Approve it once that is done.
    Visit,
    /// An MCP server asks for input. The [answer](crate::Runtime::answer) is JSON that fits the
    /// item's `form`.
    Form,
    /// A workflow waits for the [signal](crate::Runtime::signal) that the item's `tool` names. Send
    /// it to the item's `run_id`.
    Signal,
    /// A workflow sleeps, or a run has yet to start, until the item's `deadline`. It takes no decision.
    Sleep,
    /// The outcome of a workflow's call is unknown. Answer with its result if it had its effect,
    /// approve to run it again, or deny to have it fail.
    Outcome,
}

impl PendingKind {
    /// Whether a call asks this when it has begun. Its tool hears of a denial, to pass that on.
    pub(crate) fn comes_halfway(self) -> bool {
        matches!(self, Self::Visit | Self::Form)
    }
}
