//! What a driver tells a session.

use std::time::Duration;

use super::protocol::{CallEffect, CallRef, Overrun, PlannedCall, StepId, Tick};
use super::resources::{ChildResources, KeptResource};
use crate::types::{Failure, PendingItem, SandboxId, SandboxSnapshot, Usage};

/// All that the session learns of a step.
#[derive(Clone, Debug)]
pub(crate) enum StepResult {
    /// There is nothing more to tell, or the step was cancelled.
    Done,
    Acquired(Acquired),
    /// `stored` is false for a reply that said nothing.
    Replied {
        usage: Usage,
        stored: bool,
        next: Next,
        overrun: Overrun,
    },
    Answered {
        usage: Usage,
        then: Option<CallEffect>,
    },
    ChildEnded {
        usage: Usage,
        for_parent: Box<ChildResources>,
        then: Option<CallEffect>,
    },
    Decided(Box<Decided>),
    /// A call of a subagent may go ahead, perhaps with another prompt.
    Checked(Option<String>),
    /// The step goes on once one of these is decided.
    Waits(Vec<PendingItem>),
    /// A child or a workflow cannot go on by itself. A decision on one of `items` has it try again.
    Stalled {
        cause: Failure,
        items: Vec<PendingItem>,
    },
    /// The thread has `length` messages now.
    Hooked {
        length: u32,
        rewritten: bool,
        /// Whether the hooks are known to have left the sandbox as it was.
        only_read: bool,
    },
    /// The model wrote a summary, and is yet to be asked for its reply.
    Compacted {
        usage: Usage,
    },
    /// The request was cancelled, after this had been paid for earlier attempts.
    Unanswered {
        usage: Usage,
    },
    /// A note was appended for the model, which is yet to be asked for its reply.
    Noted,
    OverBudget,
    Snapshot(SandboxSnapshot),
    /// The snapshot cannot go before the sandboxes that were restored from it.
    InUse,
    /// The step was not done. If it is `recoverable`, it may work once a person has seen to the cause.
    Failed {
        failure: Failure,
        recoverable: bool,
        /// The tokens that it had spent by then.
        usage: Usage,
    },
    /// As `Failed`, but the provider has made a sandbox. It has to go if the step is given up.
    FailedWithSandbox {
        sandbox: SandboxId,
        failure: Failure,
        recoverable: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Acquired {
    /// The index of the origin that was used.
    pub(crate) origin: usize,
    /// None if a hook skipped it.
    pub(crate) sandbox: Option<SandboxId>,
    /// Whether its files are somebody's own, and so outlive it.
    pub(crate) is_lent: bool,
    /// Set if the sandbox exists but could not be prepared, and so has to go.
    pub(crate) failure: Option<Failure>,
    /// A snapshot that only served to copy the sandbox, and so has to go.
    pub(crate) temporary: Option<SandboxSnapshot>,
    /// The account under which it was reached.
    pub(crate) account: Option<String>,
}

/// What a workflow's code wants next. Its new calls, or its output, are in the first message that
/// the step writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Decided {
    pub(crate) calls: Vec<PlannedCall>,
    pub(crate) waits: Vec<(CallRef, PendingItem)>,
    /// The waits whose results the step writes.
    pub(crate) resolved: Vec<CallRef>,
    /// The calls that the code no longer awaits.
    pub(crate) dropped: Vec<CallRef>,
    /// The open calls that it awaits.
    pub(crate) awaited: Vec<CallRef>,
    /// Whether the code can go on at once.
    pub(crate) is_due: bool,
    pub(crate) end: Option<Result<(), Failure>>,
}

/// What a reply leads to.
#[derive(Clone, Debug)]
pub(crate) enum Next {
    /// It made `count` calls. Those that are not `planned` already have an error as their result.
    Calls {
        count: u32,
        planned: Vec<PlannedCall>,
    },
    /// As `Calls`, after calls were set aside. Those that are not `kept` are withdrawn.
    KeptWaiting {
        count: u32,
        planned: Vec<PlannedCall>,
        kept: Vec<KeptCall>,
    },
    /// It is not the agent's output, and a message now says why.
    Correction,
    /// It stopped at the token limit or is empty, and a message now asks for the rest.
    Continuation,
    Complete,
    Fail(Failure),
}

/// A call that was set aside, and that a later reply has again.
#[derive(Clone, Debug)]
pub(crate) struct KeptCall {
    pub(crate) was: CallRef,
    pub(crate) is: CallRef,
    pub(crate) id: String,
}

/// What has happened to a run.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
pub(crate) enum Input {
    /// The time. It comes first in each round.
    Tick(Tick),
    /// The present attempt at a step has worked for this long.
    Worked(StepId, Duration),
    /// What the attempt that is about to be done has asked a provider to make.
    Asked(StepId, Vec<KeptResource>),
    Done(StepId, StepResult),
    /// A new driver has the run, so what was under way was interrupted.
    Interrupted,
    /// What stalled is due again.
    Retry,
    Cancel,
    /// The driver finishes the steps under way, and leaves the next to another.
    Drain,
    /// The last driver died while it had the run.
    Crashed,
    /// A person has set the run going.
    Resumed,
    /// Every step that would start now stalls for this cause.
    Stall(Failure),
    /// The store has lost commits of the run.
    WentBack,
}
