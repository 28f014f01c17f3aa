//! What a session asks of its driver.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::note::Note;
use super::origin::{LastSandbox, Origin};
use super::{Fork, KeptResource, ProviderRef, SandboxRef, SandboxResource};
use crate::agent::rules;
use crate::types::{Access, Exit, Failure, PendingItem, SandboxId, ThreadId};
use crate::util::json::is_default;

/// Numbers the steps of a run. Every attempt at a step has the same one.
pub(crate) type StepId = u64;

/// The time, with the limits that it is measured against.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tick {
    pub(crate) now: SystemTime,
    /// How long a stalled root waits to be resumed.
    pub(crate) stall_wait: Duration,
    /// How long the run may work.
    pub(crate) time_limit: Option<Duration>,
}

#[derive(Debug)]
pub(crate) enum Command {
    Start(Start),
    /// Asks a step to end soon. It still gives a result.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Cancel(StepId),
    /// Passes new decisions on to a subagent that is at work. If that is lost in a crash, they reach
    /// it when it next stops.
    #[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
    Forward(Start),
}

#[derive(Debug)]
pub(crate) struct Start {
    pub(crate) id: StepId,
    pub(crate) step: Step,
    /// An earlier attempt began and gave no result.
    pub(crate) interrupted: bool,
    /// Its tool has begun, and has then made it wait with a question.
    pub(crate) is_halfway: bool,
    /// The step is cancelled from its outset.
    pub(crate) cancelled: bool,
    /// What it waited for, each with the number of the inbox entry that decides it.
    pub(crate) decided: Vec<(PendingItem, u32)>,
    /// The numbers of the inbox entries with signals for its child, or for a run below that.
    pub(crate) signals: Vec<u32>,
    /// The agent that the run has been handed over to.
    pub(crate) handed_to: Option<String>,
    /// For a tool's step, what its call was planned with.
    pub(crate) planned: Option<Box<PlannedCall>>,
}

/// A unit of work, whose effects on the store commit together with its [`StepResult`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    /// Waits until the run is to start.
    Delay(SystemTime),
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
    /// Appends a note for the model.
    Note {
        position: u32,
        note: Note,
    },
    /// Appends the message in an inbox entry.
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
    /// Asks for the reply that goes to `position`.
    Model {
        position: u32,
        turn: u32,
        may_correct_output: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        overrun: Overrun,
        /// Where to look for the jobs that the thread tells of.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sandbox: Option<SandboxRef>,
        /// The calls that wait meanwhile.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        set_aside: Vec<CallRef>,
    },
    /// Tells the hooks of an item.
    Notify(Box<PendingItem>),
    /// Gives calls that wait a result that says so, which lets the model be asked.
    SetAside(Vec<CallRef>),
    /// Runs a call, or the hooks before a call of a subagent.
    Tool {
        call: CallRef,
        sandbox: Option<SandboxRef>,
    },
    /// Drives a child until it stops.
    Subagent(Box<SubagentStep>),
    /// Runs a workflow's code as far as its results reach, and says what that wants next.
    Flow,
    /// A workflow's sleep or signal. [`Self::Flow`] gives it its result, so it starts only to be cancelled.
    Wait(CallRef),
    /// Has a workflow work in the fork that a child has left, if there is one that it may have.
    Adopt {
        call: CallRef,
        fork: Result<Fork, Unadoptable>,
    },
    /// Gives the calls that never started their results.
    Abandon(Vec<CallRef>),
    Snapshot {
        sandbox: SandboxRef,
        purpose: Purpose,
    },
    /// Pauses the sandbox for good, at the end of the run.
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
            Self::Model { .. }
            | Self::Tool { .. }
            | Self::Subagent(_)
            | Self::Delay(_)
            | Self::Flow
            | Self::Notify(_)
            | Self::Wait(_) => true,
            Self::Acquire { .. }
            | Self::Adopt { .. }
            | Self::Begin { .. }
            | Self::Note { .. }
            | Self::Deliver { .. }
            | Self::Rewind(_)
            | Self::Abandon(_)
            | Self::SetAside(_)
            | Self::Snapshot { .. }
            | Self::Pause(_)
            | Self::PauseForWait(_)
            | Self::ResumeAfterWait(_)
            | Self::Remove(_)
            | Self::Close { .. } => false,
        }
    }

    /// Whether it only writes to the store, and so is done within a round.
    pub(crate) fn only_writes(&self) -> bool {
        use Step::{Abandon, Begin, Close, Delay, Deliver, Note, SetAside, Wait};
        matches!(
            self,
            Begin { .. }
                | Note { .. }
                | Deliver { .. }
                | Abandon(_)
                | SetAside(_)
                | Close { .. }
                | Delay(_)
                | Wait(_)
        )
    }

    /// The one call that it gives a result.
    pub(crate) fn call(&self) -> Option<CallRef> {
        match self {
            Self::Tool { call, .. } | Self::Wait(call) | Self::Adopt { call, .. } => Some(*call),
            Self::Subagent(step) => Some(step.call),
            _ => None,
        }
    }

    /// Whether it pauses the sandbox for a wait, or resumes it after one.
    pub(crate) fn serves_a_wait(&self) -> bool {
        matches!(self, Self::PauseForWait(_) | Self::ResumeAfterWait(_))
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
    /// Without an inbox entry, the message is the prompt.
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
    /// To the agent of this name.
    HandOver(String),
    /// The run works in this sandbox from now on.
    Adopt(SandboxId),
    Fail(Failure),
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
    /// A workflow's are [placed](super::Session::place) anew.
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
    /// Whether its tool took these arguments when the model sent them. Version 1 did not note this.
    #[serde(default, rename = "valid", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) was_valid: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) subagent: Option<SubagentCall>,
    /// The call of the child whose sandbox a workflow adopts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) adopts: Option<CallRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SubagentCall {
    pub(crate) name: String,
    /// Earlier calls of this run may have had one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) former_names: Vec<String>,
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

impl SubagentCall {
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.former_names)
    }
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unadoptable {
    NoFork,
    /// The workflow's sandbox is somebody else's.
    NotOwn,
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
