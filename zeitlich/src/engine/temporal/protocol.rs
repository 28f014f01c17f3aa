//! What a workflow and its activities say to each other. Histories in flight hold this, so it is a
//! stored format: fields can be added with a default, and none can change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::session::StepId;
use crate::store::{Key, RunKey};
use crate::types::{StoreError, StoreErrorKind};
use crate::util::json::is_default;
use crate::util::text::{escaped, unescaped};

/// The signal that wakes a stalled run.
pub(super) const RESUME: &str = "resume";

/// The type of the failure of a workflow that has no run to work on.
pub(super) const BAD_REQUEST: &str = "BadRequest";

pub(super) const CALL_MODEL: &str = "CallModel";
pub(super) const CALL_TOOL: &str = "CallTool";
pub(super) const CALL_SUBAGENT: &str = "CallSubagent";
/// A sandbox step that is in no provider's table, such as finding a parent's sandbox.
pub(super) const USE_SANDBOX: &str = "UseSandbox";
pub(super) const START_RUN: &str = "StartRun";
pub(super) const UPDATE_RUN: &str = "UpdateRun";

pub(super) const ACTIVITIES: [&str; 6] =
    [CALL_MODEL, CALL_TOOL, CALL_SUBAGENT, USE_SANDBOX, START_RUN, UPDATE_RUN];

/// Half of what Temporal allows in a payload.
const MAX_REQUEST_BYTES: usize = 1 << 20;
const UNREADABLE: &str = "the request is missing, is not JSON or is nested too deeply; \
                          send a prompt as a JSON string, or {\"prompt\": \"…\"}";

/// The input of a workflow whose run is in the store already.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    /// This format's version.
    zeitlich: u32,
    /// After continue-as-new: the moment from which the run's time limit counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) origin_ms: Option<u64>,
}

impl Stored {
    const VERSION: u32 = 1;

    pub(super) fn new(origin_ms: Option<u64>) -> Self {
        Self { zeitlich: Self::VERSION, origin_ms }
    }

    /// Refuses the input of a newer client, whatever its other fields are.
    pub(super) fn check_version(input: &Value) -> Result<(), StoreError> {
        if input["zeitlich"].as_u64().is_some_and(|version| version > u64::from(Self::VERSION)) {
            let message = "a newer version of zeitlich started the workflow; upgrade this worker";
            return Err(StoreError::new(StoreErrorKind::TooNew, message));
        }
        Ok(())
    }

    /// None for a plain request.
    pub(super) fn read(input: &Value) -> Option<Self> {
        input.get("zeitlich").and_then(|_| Self::deserialize(input).ok())
    }
}

/// In the namespace `""` that is the run's id, and in any other `NAMESPACE::ID`.
pub(super) fn workflow_id(run: &RunKey) -> String {
    match run.namespace.is_empty() && !run.id.as_str().contains("::") {
        true => run.id.to_string(),
        false => format!("{}::{}", escaped(&run.namespace), run.id),
    }
}

pub(super) fn run_key(workflow_id: &str) -> RunKey {
    let (namespace, id) = workflow_id.split_once("::").unwrap_or(("", workflow_id));
    Key { namespace: unescaped(namespace).into(), id: id.into() }
}

/// The input of every activity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) job: Job,
    /// The workflow already knows of the steps below this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) known: StepId,
    /// How long a run with a time limit has worked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) worked_ms: u64,
}

impl Order {
    /// Passes a workflow's input on. One that no activity could be given would hang the workflow.
    pub(super) fn start(input: &[u8]) -> Result<Self, &'static str> {
        let request = serde_json::from_slice(input).map_err(|_| UNREADABLE)?;
        let order = json!(Self { job: Job::Start(request), known: 0, worked_ms: 0 }).to_string();
        if order.len() > MAX_REQUEST_BYTES {
            return Err("a plain request may take at most 1 MiB; start the run with a client");
        }
        serde_json::from_str(&order).map_err(|_| UNREADABLE)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Job {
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
    Look,
    Resume,
    Cancel,
    TimeUp,
    /// A stalled run has reached its deadline.
    Expire,
}

/// The result of every activity: the run as that left it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct View {
    /// Of two views, the one with the higher version is the newer.
    pub(super) version: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) due: Vec<Due>,
    /// The steps whose child workflows are to be cancelled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) cancel: Vec<StepId>,
    /// For [`Job::Subagent`], while the step is not over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) child: Option<Child>,
    /// For [`Job::Start`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) terms: Option<Terms>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rest: Option<Resting>,
}

/// A step to hand out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Due {
    pub(super) id: StepId,
    pub(super) activity: String,
    pub(super) summary: String,
    pub(super) heartbeat_ms: u64,
    pub(super) timeout_ms: u64,
    pub(super) attempts: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Child {
    pub(super) agent: String,
    pub(super) workflow_id: String,
    pub(super) task_queue: Option<String>,
    pub(super) searchable: bool,
}

/// What a workflow takes from a worker's settings, which may differ when it is replayed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    pub(super) history_limit: u32,
    pub(super) worked_ms: u64,
    pub(super) time_limit_ms: Option<u64>,
}

/// A run that has ended or stalled. It is also the workflow's result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Resting {
    pub(super) exit_reason: String,
    pub(super) thread_id: String,
    /// The ends of the answer, or the cause of a stall or a failure.
    pub(super) text: String,
    pub(super) turns: u32,
    pub(super) usage: crate::types::Usage,
    /// How long a stalled root waits to be resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) wait_ms: Option<u64>,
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
        let check = |input| Stored::check_version(&input).map_err(|error| error.kind());
        assert_eq!(check(json!({"zeitlich": 2, "origin_ms": []})), Err(StoreErrorKind::TooNew));
        for input in [json!(Stored::new(None)), json!("a prompt"), json!({"prompt": "a"})] {
            assert_eq!(check(input), Ok(()));
        }
    }
}
