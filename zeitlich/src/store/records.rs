//! What goes into a store and comes out of it.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::KeptRecord;
use crate::agent::{Budget, Spent};
use crate::sandbox::SandboxOptions;
use crate::session::origin::LastSandbox;
use crate::session::{KeptId, Session};
use crate::types::journal::Entry;
use crate::types::message::{Content, Message};
use crate::types::{Exit, RunContext, RunId, RunTrace, ThreadId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key<Id> {
    pub(crate) namespace: Arc<str>,
    pub(crate) id: Id,
}

pub(crate) type RunKey = Key<RunId>;
pub(crate) type ThreadKey = Key<ThreadId>;

impl<Id> Key<Id> {
    pub(crate) fn new(namespace: &Arc<str>, id: Id) -> Self {
        Self { namespace: Arc::clone(namespace), id }
    }

    /// Another key in the same namespace.
    pub(crate) fn sibling<Other>(&self, id: Other) -> Key<Other> {
        Key::new(&self.namespace, id)
    }
}

/// The right to write, for as long as the fence of the run `holder` has this value.
#[derive(Clone, Debug)]
pub(crate) struct Fence {
    pub(crate) holder: RunKey,
    pub(crate) fence: i64,
}

/// What a run was started with, apart from its prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunInput {
    /// Random, so that step keys differ between stores that use the same run id.
    pub(crate) nonce: String,
    /// The start of the prompt.
    pub(crate) title: String,
    pub(crate) context: RunContext,
    pub(crate) sandbox_options: SandboxOptions,
    pub(crate) time_limit: Option<Duration>,
    /// Its own and those above it, each with the run that counts what is spent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) budgets: Vec<(RunId, Budget)>,
    #[serde(default)]
    pub(crate) trace: RunTrace,
}

#[derive(Clone, Debug)]
pub(crate) struct RunRecord {
    pub(crate) key: RunKey,
    pub(crate) parent: Option<RunId>,
    /// The run at the top of its tree, which may be this one.
    pub(crate) root: RunId,
    pub(crate) fence: i64,
    pub(crate) driver: Option<String>,
    pub(crate) input: RunInput,
    /// Empty once it is in the thread.
    pub(crate) prompt: Vec<Content>,
    pub(crate) session: Session,
    pub(crate) cancel_requested: bool,
    /// How many letters it has been sent.
    pub(crate) inbox_len: u32,
    /// Set while a root is stalled or waits: when it is next to be looked at.
    pub(crate) deadline: Option<SystemTime>,
    /// How long it has been driven.
    pub(crate) worked: Duration,
    pub(crate) started_at: SystemTime,
    /// The last reply's text, once it has ended.
    pub(crate) text: String,
    /// The shortest length that its thread has been truncated to since it ended.
    pub(crate) cut_at: Option<u32>,
}

impl RunRecord {
    /// How it ended or why it stands still, unless a letter is about to move it.
    pub(crate) fn stop_reason(&self) -> Option<Exit> {
        self.session.stop_reason().filter(|_| self.inbox_len == self.session.inbox_read())
    }

    /// Where its messages are in its thread.
    pub(crate) fn messages(&self) -> Range<u32> {
        let end = self.session.position().min(self.cut_at.unwrap_or(u32::MAX));
        self.session.plan().first_position.min(end)..end
    }

    pub(crate) fn lease(&self) -> Fence {
        Fence { holder: self.key.clone(), fence: self.fence }
    }

    pub(crate) fn ids(&self) -> RunIds<'_> {
        RunIds { id: &self.key.id, parent: self.parent.as_ref(), root: &self.root }
    }

    pub(crate) fn thread(&self) -> ThreadKey {
        self.key.sibling(self.session.plan().thread.clone())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NewRun {
    pub(crate) record: RunRecord,
    pub(crate) claim: ThreadClaim,
    /// What a child is created under.
    pub(crate) lease: Option<Fence>,
    /// The key of the letter that its prompt stands for, which its thread must not have yet.
    pub(crate) inbox_key: Option<String>,
}

/// A run's place in its tree.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunIds<'a> {
    pub(crate) id: &'a RunId,
    pub(crate) parent: Option<&'a RunId>,
    pub(crate) root: &'a RunId,
}

/// How a new run gets the thread in its plan.
#[derive(Clone, Debug)]
pub(crate) enum ThreadClaim {
    New {
        owner: Option<ThreadId>,
    },
    Existing {
        version: u64,
    },
    Fork {
        owner: Option<ThreadId>,
        source: ThreadId,
        version: u64,
        with_state: bool,
        left: LastSandbox,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadRecord {
    /// The thread whose subagent made this one.
    pub(crate) owner: Option<ThreadId>,
    pub(crate) writer: Option<RunId>,
    /// Rises when a run claims or releases the thread, and when it is truncated.
    pub(crate) version: u64,
    /// How many messages it has, while no run has it.
    pub(crate) length: u32,
    pub(crate) state: Option<Value>,
    pub(crate) state_version: u64,
    pub(crate) left: LastSandbox,
}

#[derive(Clone, Debug)]
pub(crate) struct RunQuery {
    /// The run whose children to list. Without one, the roots.
    pub(crate) parent: Option<RunId>,
    pub(crate) thread: Option<ThreadId>,
    pub(crate) only_open: bool,
    pub(crate) before: Option<RunId>,
    pub(crate) limit: u32,
}

impl RunQuery {
    /// All open children of `parent`, or all open roots.
    pub(crate) fn open(parent: Option<RunId>) -> Self {
        Self { parent, thread: None, only_open: true, before: None, limit: u32::MAX }
    }
}

/// A step's effect on the store.
#[derive(Clone, Debug)]
pub(crate) enum Write {
    /// Writing a position again changes nothing.
    Message(u32, Message),
    /// Drops the messages from this position on, with the checkpoints behind it.
    Truncate(u32),
    State(Arc<Value>),
    /// Counts against the budget of this run, which is in the same tree.
    Spend(RunId, Spent),
    /// The prompt is in the thread, and the initial files are in the sandbox.
    ForgetPrompt,
    /// From `position` on the thread's files are these, or are unknown.
    Checkpoint {
        position: u32,
        taken: Option<Box<KeptRecord>>,
    },
    Journal(Entry),
    /// Lists something as kept, in place of an earlier entry for it.
    Keep(Box<KeptRecord>),
    Unkeep(KeptId),
    End {
        text: String,
        left: Option<LastSandbox>,
    },
}

#[derive(Debug)]
pub(crate) struct Commit<'a> {
    pub(crate) lease: &'a Fence,
    /// Whether the commit uses the lease up, so that of several who read a run one can write it.
    pub(crate) raises_fence: bool,
    pub(crate) run: RunIds<'a>,
    pub(crate) writes: Vec<Write>,
    pub(crate) session: &'a Session,
    pub(crate) worked: Duration,
    /// Set while a root is stalled or waits, and so has no driver.
    pub(crate) deadline: Option<SystemTime>,
}

/// What became of a letter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Enqueued {
    Accepted,
    /// The thread already has one under its key.
    Repeated,
    /// The run is ending or has ended.
    Closed,
}
