//! What a workflow and its activities say to each other. Histories in flight hold this, so it is a
//! stored format: fields can be added with a default, and none can change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::session::{Lineage, StepId};
use crate::store::{Key, RunKey};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::json::is_default;
use crate::util::text::{escaped, unescaped};

/// The signal that wakes a stalled run.
pub(in crate::engine) const RESUME: &str = "resume";

/// The type of the failure of a workflow that has no run to work on.
pub(in crate::engine) const BAD_REQUEST: &str = "BadRequest";

pub(in crate::engine) const CALL_MODEL: &str = "CallModel";
pub(in crate::engine) const CALL_TOOL: &str = "CallTool";
pub(in crate::engine) const CALL_SUBAGENT: &str = "CallSubagent";
/// A sandbox step that is in no provider's table, such as finding a parent's sandbox.
pub(in crate::engine) const USE_SANDBOX: &str = "UseSandbox";
pub(in crate::engine) const START_RUN: &str = "StartRun";
pub(in crate::engine) const UPDATE_RUN: &str = "UpdateRun";

pub(in crate::engine) const ACTIVITIES: [&str; 6] =
    [CALL_MODEL, CALL_TOOL, CALL_SUBAGENT, USE_SANDBOX, START_RUN, UPDATE_RUN];

/// Half of what Temporal allows in a payload.
const MAX_REQUEST_BYTES: usize = 1 << 20;
const UNREADABLE: &str = "the request is missing, is not JSON or is nested too deeply; \
                          send a prompt as a JSON string, or {\"prompt\": \"…\"}";

/// The input of a workflow whose run is in the store already.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) struct WorkflowInput {
    /// This format's version.
    pub(super) zeitlich: u32,
    /// In a history of format 1, after continue-as-new: the moment from which the time limit counts.
    #[serde(default, skip_serializing)]
    pub(in crate::engine) origin_ms: Option<u64>,
    /// The commits that the run's last workflow has seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) seen: Lineage,
    /// The own queue of the worker that the steps last went to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) queue: Option<String>,
    /// Only a plain request has nowhere but the workflow's result to get the answer from.
    #[serde(default)]
    pub(in crate::engine) hides_answer: bool,
}

impl WorkflowInput {
    const VERSION: u32 = 1;

    pub(in crate::engine) fn new() -> Self {
        let seen = Lineage::default();
        Self { zeitlich: Self::VERSION, origin_ms: None, seen, queue: None, hides_answer: true }
    }

    /// Refuses the input of a newer client, whatever its other fields are.
    pub(in crate::engine) fn check_version(input: &Value) -> Result<(), StoreError> {
        if input["zeitlich"].as_u64().is_some_and(|version| version > u64::from(Self::VERSION)) {
            let message = "a newer version of zeitlich started the workflow; upgrade this worker";
            return Err(StoreError::new(StoreErrorKind::TooNew, message));
        }
        Ok(())
    }

    /// None for a plain request.
    pub(in crate::engine) fn read(input: &Value) -> Option<Self> {
        input.get("zeitlich").and_then(|_| Self::deserialize(input).ok())
    }
}

/// In the namespace `""` that is the run's id, and in any other `NAMESPACE::ID`.
pub(in crate::engine) fn workflow_id(run: &RunKey) -> String {
    match run.namespace.is_empty() && !run.id.as_str().contains("::") {
        true => run.id.to_string(),
        false => format!("{}::{}", escaped(&run.namespace), run.id),
    }
}

pub(in crate::engine) fn run_key(workflow_id: &str) -> RunKey {
    let (namespace, id) = workflow_id.split_once("::").unwrap_or(("", workflow_id));
    Key { namespace: unescaped(namespace).into(), id: id.into() }
}

/// The input of every activity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct ActivityInput {
    #[serde(rename = "job")]
    pub(in crate::engine) action: Action,
    /// The workflow already knows of the steps below this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) known: StepId,
    /// Whether the workflow heeds [`Wake`]. One whose history is of format 1 does not.
    #[serde(default)]
    pub(in crate::engine) has_alarm: bool,
    /// The commits that the workflow has seen. A store that lacks one has gone back in time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) seen: Lineage,
    /// The highest version of an output so far.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) version: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) hides_answer: bool,
    /// No other worker was found, so this one cannot leave the step.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) must_take: bool,
}

impl ActivityInput {
    pub(in crate::engine) fn new(action: Action, known: StepId) -> Self {
        Self {
            action,
            known,
            has_alarm: true,
            seen: Lineage::default(),
            version: 0,
            hides_answer: false,
            must_take: false,
        }
    }

    /// Passes a workflow's input on. One that no activity could be given would hang the workflow.
    pub(in crate::engine) fn start(input: &[u8], has_alarm: bool) -> Result<Self, &'static str> {
        let request = serde_json::from_slice(input).map_err(|_| UNREADABLE)?;
        let input = json!(Self { has_alarm, ..Self::new(Action::Start(request), 0) }).to_string();
        if input.len() > MAX_REQUEST_BYTES {
            return Err("a plain request may take at most 1 MiB; start the run with a client");
        }
        serde_json::from_str(&input).map_err(|_| UNREADABLE)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::engine) enum Action {
    /// Wakes a stored run, or stores the one that a plain request describes.
    Start(Value),
    Step {
        id: StepId,
        timeout_ms: u64,
    },
    /// Opens a subagent's run; or, once its workflow has `returned`, makes a result of it.
    Subagent {
        id: StepId,
        returned: bool,
    },
    /// The attempts at a step are spent.
    GiveUp {
        id: StepId,
        cause: String,
    },
    /// Asks whether this worker may take a step. With `waits`, a no comes only after some time.
    Find {
        id: StepId,
        waits: bool,
    },
    Look,
    Resume,
    Cancel,
    /// The time that the run asked to be woken at has come.
    #[serde(alias = "time_up", alias = "expire")]
    Wake,
}

/// The result of every activity: the run as that left it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::engine) struct ActivityOutput {
    /// Of two outputs, the one with the higher version is the newer.
    pub(in crate::engine) version: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(in crate::engine) due: Vec<DueStep>,
    /// The steps whose child workflows are to be cancelled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(in crate::engine) cancel: Vec<StepId>,
    /// For [`Action::Subagent`], while the step is not over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) child: Option<Child>,
    /// For [`Action::Start`].
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "terms")]
    pub(in crate::engine) limits: Option<WorkflowLimits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "rest")]
    pub(in crate::engine) stopped: Option<Stopped>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) wake: Option<Wake>,
    /// The run's newest commit.
    #[serde(skip_serializing_if = "is_default")]
    pub(in crate::engine) seen: Lineage,
    /// The worker that leaves the step to another. Nothing else is set then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) left_by: Option<u32>,
    /// For [`Action::Find`]: the own queue of a worker that may take the step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(in crate::engine) queue: Option<String>,
}

/// When the run has to be told the time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Wake {
    /// By the worker's clock. It only tells which of two is the earlier.
    pub(in crate::engine) at_ms: i64,
    pub(in crate::engine) in_ms: u64,
}

/// A step to hand out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct DueStep {
    pub(in crate::engine) id: StepId,
    pub(in crate::engine) activity: String,
    pub(in crate::engine) summary: String,
    pub(in crate::engine) heartbeat_ms: u64,
    pub(in crate::engine) timeout_ms: u64,
    pub(in crate::engine) attempts: u32,
    /// Whether it may go on after a wait, and so is due although the workflow has known it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) has_waited: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Child {
    pub(in crate::engine) agent: String,
    pub(in crate::engine) workflow_id: String,
    pub(in crate::engine) task_queue: Option<String>,
    pub(in crate::engine) searchable: bool,
    /// The commits that its last workflow has seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) seen: Lineage,
}

/// What a workflow takes from a worker's settings, which may differ when it is replayed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(in crate::engine) struct WorkflowLimits {
    pub(in crate::engine) history_limit: u32,
    /// These two are set only in a history of format 1, whose workflow kept the time limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) worked_ms: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) time_limit_ms: Option<u64>,
}

/// A run that has stopped. It is also the workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::engine) struct Stopped {
    pub(in crate::engine) exit_reason: String,
    pub(in crate::engine) thread_id: String,
    /// The ends of the answer, unless the workflow hides that; or the cause of a stall or a failure.
    pub(in crate::engine) text: String,
    pub(in crate::engine) turns: u32,
    pub(in crate::engine) usage: crate::types::Usage,
    /// Whether it is a parked root, whose workflow stays open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) is_parked: bool,
    /// Set only in a history of format 1: the run is parked, and is to be woken after this long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(in crate::engine) wait_ms: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workflow_id_gives_its_run_back() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut word = || -> String {
            (0..random.usize(..6))
                .map(|_| [':', ':', '~', '3', 'A', 'é'][random.usize(..6)])
                .collect()
        };
        for _ in 0..2000 {
            let run = Key { namespace: word().into(), id: word().into() };
            assert_eq!(run_key(&workflow_id(&run)), run);
        }
        assert_eq!(workflow_id(&run_key("order-17")), "order-17");
    }

    #[test]
    fn only_the_input_of_a_newer_client_is_too_new() {
        let check = |input| WorkflowInput::check_version(&input).map_err(|error| error.kind());
        assert_eq!(check(json!({"zeitlich": 2, "origin_ms": []})), Err(StoreErrorKind::TooNew));
        for input in [json!(WorkflowInput::new()), json!("a prompt"), json!({"prompt": "a"})] {
            assert_eq!(check(input), Ok(()));
        }
    }
}
