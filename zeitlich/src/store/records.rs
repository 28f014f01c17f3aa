//! What goes into a store and comes out of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::Budget;
use crate::sandbox::SandboxOptions;
use crate::session::Session;
use crate::session::origin::LastSandbox;
use crate::tool::CallerTool;
use crate::types::message::Content;
use crate::types::state_history::{StateChange, StateHistory};
use crate::types::{ForkPoint, RunContext, RunId, RunTrace, ThreadId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// The right to write, for as long as the fence of the run `run` has this value.
#[derive(Clone, Debug)]
pub(crate) struct Fence {
    pub(crate) run: RunKey,
    pub(crate) value: i64,
}

/// The digests of a request's parts, by their names.
pub(crate) type RequestDigests = BTreeMap<String, String>;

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
    /// Empty for a subagent's run, and for one of format 1.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) request: RequestDigests,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) forked_from: Option<ForkPoint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_below_workflow: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) caller_tools: Vec<CallerTool>,
}

#[derive(Clone, Debug)]
pub(crate) struct RunRecord {
    pub(crate) key: RunKey,
    pub(crate) parent: Option<RunId>,
    /// The run at the top of its tree, which may be this one.
    pub(crate) root: RunId,
    pub(crate) fence: i64,
    /// The process that has a root, on the embedded engine.
    pub(crate) driver: Option<String>,
    /// Whether it is a root that waits for a process to take it, on the embedded engine.
    pub(crate) is_queued: bool,
    pub(crate) input: RunInput,
    /// Empty once it is in the thread.
    pub(crate) prompt: Vec<Content>,
    pub(crate) session: Session,
    pub(crate) cancel_requested: bool,
    /// How many entries its inbox has.
    pub(crate) inbox_len: u32,
    pub(crate) started_at: SystemTime,
    /// The last reply's text, once it has ended.
    pub(crate) text: String,
    /// The shortest length that its thread has been truncated to since it ended.
    pub(crate) cut_at: Option<u32>,
}

/// The part of a run that changes while it is open.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "temporal"), allow(dead_code))]
pub(crate) struct RunState {
    /// Tells the run from a deleted one of the same id.
    pub(crate) started_at: SystemTime,
    pub(crate) fence: i64,
    pub(crate) session: Session,
    pub(crate) cancel_requested: bool,
    pub(crate) inbox_len: u32,
}

impl RunRecord {
    /// Where its messages are in its thread.
    pub(crate) fn messages(&self) -> Range<u32> {
        let end = self.session.position().min(self.cut_at.unwrap_or(u32::MAX));
        self.session.plan().first_position.min(end)..end
    }

    pub(crate) fn fence(&self) -> Fence {
        Fence { run: self.key.clone(), value: self.fence }
    }

    pub(crate) fn state(&self) -> RunState {
        RunState {
            started_at: self.started_at,
            fence: self.fence,
            session: self.session.clone(),
            cancel_requested: self.cancel_requested,
            inbox_len: self.inbox_len,
        }
    }

    pub(crate) fn thread(&self) -> ThreadKey {
        self.key.sibling(self.session.plan().thread.clone())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NewRun {
    pub(crate) record: RunRecord,
    pub(crate) thread: ThreadSource,
    /// What a child is created under.
    pub(crate) fence: Option<Fence>,
    /// The key of the inbox entry that its prompt stands for, which its thread must not have yet.
    pub(crate) inbox_key: Option<String>,
    /// A child is not created while its root has this many runs below it.
    pub(crate) most_subagents: u32,
}

/// How a new run gets the thread in its plan.
#[derive(Clone, Debug)]
pub(crate) enum ThreadSource {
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
        /// None for a copy of the messages alone, which gets no checkpoints either.
        state: Option<StateHistory>,
        left: LastSandbox,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadRecord {
    /// The thread whose subagent made this one.
    pub(crate) owner: Option<ThreadId>,
    pub(crate) writer: Option<RunId>,
    /// Rises when a run takes or releases the thread, and when it is truncated.
    pub(crate) version: u64,
    /// How many messages it has, while no run has it.
    pub(crate) length: u32,
    pub(crate) state: Option<Value>,
    pub(crate) state_version: u64,
    pub(crate) left: LastSandbox,
}

/// A thread's new state, from outside its runs.
#[derive(Clone, Debug)]
pub(crate) struct StateRepair {
    pub(crate) thread: ThreadKey,
    pub(crate) version: u64,
    pub(crate) state_version: u64,
    /// Those of its open run and of that run's root, which stand still for as long as these hold.
    pub(crate) fences: Vec<Fence>,
    pub(crate) state: Value,
    pub(crate) change: StateChange,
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

/// What became of an entry for an inbox.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Enqueued {
    Accepted,
    /// The thread already has one under its key.
    Repeated,
    /// The run is ending or has ended.
    Closed,
}
