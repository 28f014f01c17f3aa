//! What a session and its driver say to each other.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::origin::{LastSandbox, Origin};
use super::{ChildResources, KeptResource, ProviderRef, SandboxRef, SandboxResource};
use crate::agent::rules;
use crate::tool::Access;
use crate::types::{Exit, Failure, PendingItem, SandboxId, SandboxSnapshot, ThreadId, Usage};
use crate::util::json::is_default;

/// Numbers the steps of a run. Every attempt at a step has the same one.
pub(crate) type StepId = u64;

#[derive(Clone, Debug)]
pub(crate) enum Input {
    Done(StepId, StepResult),
    /// A new driver has the run: what was under way was interrupted, and what stalled is due again.
    Resume,
    /// What stalled is due again.
    Retry,
    Cancel,
    /// The run has worked for as long as it may.
    TimeUp(Duration),
    /// The deadline of a stalled run has passed.
    Expired,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly all are the large one")]
pub(crate) enum Command {
    Start(Start),
    /// Asks a step to end soon. It still gives a receipt.
    Cancel(StepId),
}

#[derive(Debug)]
pub(crate) struct Start {
    pub(crate) id: StepId,
    pub(crate) step: Step,
    /// An earlier attempt began and gave no receipt.
    pub(crate) interrupted: bool,
    /// The step is cancelled from its outset.
    pub(crate) cancelled: bool,
    /// What it waited for, each with the number of the letter that decides it.
    pub(crate) decided: Vec<(PendingItem, u32)>,
}

/// A unit of work, whose effects on the store commit together with its [`StepResult`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Gets a sandbox from the first of the origins that still exists.
    Acquire {
        provider: ProviderRef,
        origins: Vec<Origin>,
    },
    /// Appends the prompt. `voids_checkpoints` marks that the thread's files go on unrecorded.
    Begin {
        position: u32,
        note: Option<Note>,
        voids_checkpoints: bool,
    },
    Note {
        position: u32,
        note: Note,
    },
    /// Appends the message in a letter.
    Deliver {
        position: u32,
        #[serde(rename = "letter")]
        entry: u32,
    },
    /// `position` is where the next message goes.
    Hooks {
        points: Vec<HookPoint>,
        position: u32,
        sandbox: Option<SandboxRef>,
    },
    /// Takes back the turn whose reply is at this position.
    Rewind(u32),
    Model {
        position: u32,
        turn: u32,
        may_correct_output: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        overrun: Overrun,
        /// Where to look for the jobs that the thread tells of.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sandbox: Option<SandboxRef>,
    },
    Tool {
        call: CallRef,
        sandbox: Option<SandboxRef>,
    },
    Subagent(Box<SubagentStep>),
    /// Gives the calls that never started their results.
    Abandon(Vec<CallRef>),
    Snapshot {
        sandbox: SandboxRef,
        purpose: Purpose,
    },
    Pause(SandboxRef),
    /// Pauses the sandbox while the run waits.
    #[serde(rename = "doze")]
    PauseForWait(SandboxRef),
    #[serde(rename = "wake")]
    ResumeAfterWait(SandboxRef),
    Remove(SandboxResource),
    /// Records the end, and releases the thread.
    Close {
        last_reply: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer_start: Option<u32>,
        left: Option<LastSandbox>,
        /// The sandboxes of earlier runs that it took over or found gone, with their providers' ids.
        taken: Vec<(String, SandboxId)>,
        kept: Vec<KeptResource>,
    },
}

impl Step {
    /// A sandbox operation always runs to its end, or its effect could be neither known nor undone.
    pub(crate) fn can_be_cancelled(&self) -> bool {
        match self {
            Self::Hooks { points, .. } => !matches!(
                points[..],
                [HookPoint::End(_) | HookPoint::BeforeMessage { entry: Some(_) }]
            ),
            step => matches!(step, Self::Model { .. } | Self::Tool { .. } | Self::Subagent(_)),
        }
    }

    /// Whether its provider is told that the run was cancelled, and may then give it up.
    pub(crate) fn is_checkpoint(&self) -> bool {
        use Purpose::{LatestCheckpoint, ThreadCheckpoint};
        matches!(self, Self::Snapshot { purpose: LatestCheckpoint | ThreadCheckpoint { .. }, .. })
    }
}

/// Where in a run its agent's hooks are called.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HookPoint {
    Forked,
    /// Without a letter, the message is the prompt.
    BeforeMessage {
        #[serde(rename = "letter")]
        entry: Option<u32>,
    },
    AfterMessage {
        position: u32,
    },
    Start,
    TurnEnd {
        turn: u32,
    },
    Finish {
        answer: Option<u32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        answer_start: Option<u32>,
    },
    End(Exit),
}

/// What a call brings about, beside its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallEffect {
    SandboxLost,
    Rewind,
    EndRun,
    Fail(Failure),
}

/// What the library tells the model about its sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    NewSandbox,
    Restored,
}

/// Why a snapshot is taken.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Base,
    LatestCheckpoint,
    /// The thread owns it. It has the files as they were when the thread had `position` messages.
    ThreadCheckpoint {
        position: u32,
        turn: u32,
    },
    Exit,
}

/// One call of a stored reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallRef {
    pub(crate) reply: u32,
    pub(crate) index: u32,
}

impl CallRef {
    /// Each result has its place from the start, so results are in call order whenever they come.
    pub(crate) fn result_position(self) -> u32 {
        self.reply + 1 + self.index
    }
}

/// A call that can be run, with what decides when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlannedCall {
    pub(crate) call: CallRef,
    pub(crate) sandbox: Access,
    pub(crate) state: Access,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) subagent: Option<SubagentCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SubagentCall {
    pub(crate) name: String,
    pub(crate) start: Option<rules::SandboxSource>,
    /// The thread of an earlier call to go on from.
    pub(crate) thread: Option<ThreadId>,
    /// Whether it goes on in that thread itself, not in a copy.
    pub(crate) in_place: bool,
    /// Whether the parent's hooks have let it pass.
    #[serde(rename = "vetted")]
    pub(crate) checked: bool,
    /// What they put in place of the model's prompt.
    pub(crate) prompt: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SubagentStep {
    pub(crate) call: CallRef,
    pub(crate) subagent: SubagentCall,
    pub(crate) parent_provider: Option<ProviderRef>,
    pub(crate) parent_sandbox: Option<SandboxId>,
    /// What an earlier call with `init: once` set up.
    pub(crate) base: Option<SandboxResource>,
    /// The sandboxes that the child keeps alive for the runs above, which take no step meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) running: Vec<SandboxRef>,
}

/// All that the session learns of a step.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StepResult {
    /// There is nothing more to tell, or the model's request or a checkpoint was cancelled.
    Done,
    Acquired(Acquired),
    /// `stored` is false for a reply that said nothing.
    Replied {
        usage: Usage,
        stored: bool,
        next: Next,
        #[serde(default, skip_serializing_if = "is_default")]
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
    /// A call of a subagent may go ahead, perhaps with another prompt.
    Checked(Option<String>),
    /// The step goes on once one of these is decided.
    Waits(Vec<PendingItem>),
    /// The thread has `length` messages now.
    Hooked {
        length: u32,
        rewritten: bool,
        /// Whether the hooks are known to have left the sandbox as it was.
        #[serde(default)]
        only_read: bool,
    },
    /// The model wrote a summary, and is yet to be asked for its reply.
    Compacted {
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
    },
    /// As `Failed`, but the provider has made a sandbox. It has to go if the step is given up.
    FailedWithSandbox {
        sandbox: SandboxId,
        failure: Failure,
        recoverable: bool,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Acquired {
    /// The index of the origin that was used.
    pub(crate) origin: usize,
    /// None if a hook skipped it.
    pub(crate) sandbox: Option<SandboxId>,
    /// Set if the sandbox exists but could not be prepared, and so has to go.
    pub(crate) failure: Option<Failure>,
    /// A snapshot that only served to copy the sandbox, and so has to go.
    pub(crate) temporary: Option<SandboxSnapshot>,
}

/// The latest replies, as far as each of them stopped at the token limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Overrun {
    pub(crate) replies: u32,
    /// Those that added nothing to the answer.
    pub(crate) fruitless: u32,
    /// Where the first piece of the unfinished answer is.
    pub(crate) answer_start: Option<u32>,
}

/// What a reply leads to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Next {
    /// It made `count` calls. Those that are not `planned` already have an error as their result.
    Calls {
        count: u32,
        planned: Vec<PlannedCall>,
    },
    /// It is not the agent's output, and a message now says why.
    Correction,
    /// It stopped at the token limit, and a message now asks for the rest.
    Continuation,
    Complete,
    Fail(Failure),
}
