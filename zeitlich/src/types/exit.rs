//! How a run ends, and what it leaves behind.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::{OpenRequest, SandboxId, SandboxSnapshot};

/// Why a run is no longer working.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exit {
    /// The model answered without calling a tool, or the workflow returned its output.
    Completed,
    /// The agent's `max_turns` are spent.
    MaxTurns,
    /// Its budget, or that of a run above it, is spent.
    Budget,
    /// Not an end: the run goes on when one of its [pending items](crate::PendingItem) is decided.
    WaitingForInput,
    /// Not an end: the run waits only for a time, which is the deadline of a [pending item](crate::PendingItem).
    Sleeping,
    /// Not an end: the run keeps its thread and its sandbox, and can be resumed once a person has
    /// mended the cause.
    Stalled(Failure),
    /// Something went wrong that cannot be mended, or did so before the model's first reply.
    Failed(Failure),
    /// Somebody cancelled it.
    Cancelled,
}

impl Exit {
    /// One of `completed`, `max_turns`, `budget`, `waiting_for_input`, `sleeping`, `stalled`, `failed`
    /// and `cancelled`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::MaxTurns => "max_turns",
            Self::Budget => "budget",
            Self::WaitingForInput => "waiting_for_input",
            Self::Sleeping => "sleeping",
            Self::Stalled(_) => "stalled",
            Self::Failed(_) => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the run is over. One that stalled, sleeps or waits for input is not.
    pub fn has_ended(&self) -> bool {
        !matches!(self, Self::Stalled(_) | Self::WaitingForInput | Self::Sleeping)
    }

    /// What went wrong, if the run stalled or failed.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Stalled(failure) | Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }
}

/// Completes the sentence "the run …".
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => f.write_str("completed"),
            Self::MaxTurns => f.write_str("used all its turns"),
            Self::Budget => f.write_str("spent its budget"),
            Self::WaitingForInput => f.write_str("waits for input"),
            Self::Sleeping => f.write_str("sleeps"),
            Self::Stalled(failure) => write!(f, "stalled: {failure}"),
            Self::Failed(failure) => write!(f, "failed: {failure}"),
            Self::Cancelled => f.write_str("was cancelled"),
        }
    }
}

/// Why a run stalled or failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    kind: FailureKind,
    message: String,
}

/// The kinds of [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// The model service gave no reply, or only empty ones.
    Model,
    /// The thread no longer fits the model.
    ContextOverflow,
    /// Too many replies in a row stopped at the token limit. The outcome has the text so far.
    TokenLimit,
    /// The model refused to answer.
    Refused,
    /// The model kept giving answers that are not the agent's `output`, or a tool ended the run with one.
    Output,
    /// A sandbox operation or a manager's hook failed.
    Sandbox,
    /// One of the agent's hooks failed, or its system prompt could not be computed.
    Hook,
    /// A tool has [stalled](crate::tool::ToolError::stall) the run.
    Tool,
    /// A stored state, context, call or result does not fit the type that the program has for it.
    Misfit,
    /// An MCP server refuses the credentials that it is given.
    Credentials,
    /// The sandbox or snapshot no longer exists.
    SandboxLost,
    /// A subagent passed its `timeout`, or a stalled run its deadline.
    Timeout,
    /// The program lacks an agent, a tool, a model or a provider that the run needs, or its code
    /// panicked or has a mistake.
    Program,
    /// The store has lost the newest part of the run, as after a restore or a failover. Calls may
    /// have run that the thread does not show.
    StoreWentBack,
    /// One process after another has died while it worked on the run.
    Crashes,
    /// A workflow returned an error.
    Workflow,
    /// A workflow did not handle a call whose outcome is unknown. A pending item settles that.
    UnknownOutcome,
    /// A kind that only a newer version of the library knows.
    #[serde(other)]
    Other,
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: crate::util::text::keep_ends(&message.to_string(), 4000).into_owned(),
        }
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }
}

/// Something that outlives a run, because an agent asked to keep it or its removal failed.
///
/// Nothing outlives a run that its outcome does not list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kept {
    /// A sandbox.
    #[non_exhaustive]
    Sandbox {
        /// The agent or subagent that worked in it.
        agent: String,
        /// Its provider's id.
        provider: String,
        /// Its id.
        id: SandboxId,
        /// Whether it is paused.
        paused: bool,
    },
    /// A snapshot from the end of a run, or one that the run could not delete.
    #[non_exhaustive]
    Snapshot {
        /// The agent or subagent whose sandbox it saves.
        agent: String,
        /// The snapshot.
        snapshot: SandboxSnapshot,
    },
    /// A snapshot from before the first turn, taken on request.
    #[non_exhaustive]
    BaseSnapshot {
        /// The agent whose sandbox it saves.
        agent: String,
        /// The snapshot.
        snapshot: SandboxSnapshot,
    },
    /// A snapshot of `checkpoint: every_turn`. It goes with the last thread that needs it.
    #[non_exhaustive]
    Checkpoint {
        /// The agent or subagent whose sandbox it saves.
        agent: String,
        /// The turn after which it was taken; 0 is before the first.
        turn: u32,
        /// The snapshot.
        snapshot: SandboxSnapshot,
    },
    /// A request whose answer was lost, so that its provider may have made a sandbox or a snapshot.
    /// [`Runtime::close_requests`](crate::Runtime::close_requests) removes that.
    #[non_exhaustive]
    Request {
        /// The agent or subagent that it was for.
        agent: String,
        /// Its provider's id.
        provider: String,
        /// The request.
        request: OpenRequest,
    },
}

impl Kept {
    /// The sandbox's id, if this is a sandbox.
    pub fn sandbox_id(&self) -> Option<&SandboxId> {
        match self {
            Self::Sandbox { id, .. } => Some(id),
            _ => None,
        }
    }

    /// The snapshot, if this is one of any kind.
    pub fn snapshot(&self) -> Option<&SandboxSnapshot> {
        match self {
            Self::Sandbox { .. } | Self::Request { .. } => None,
            Self::Snapshot { snapshot, .. }
            | Self::BaseSnapshot { snapshot, .. }
            | Self::Checkpoint { snapshot, .. } => Some(snapshot),
        }
    }

    pub(crate) fn request(&self) -> Option<&OpenRequest> {
        match self {
            Self::Request { request, .. } => Some(request),
            _ => None,
        }
    }

    /// Whether lists show it.
    pub(crate) fn is_listed(&self) -> bool {
        self.request().is_none_or(|request| request.is_listed)
    }
}
