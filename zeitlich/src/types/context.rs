//! What hooks, tools and prompts know about their run.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::{RunId, ThreadId};

/// Whether a label can choose a run's configuration. `declared` are the keys that a program's
/// configurations read. The command line's all have one prefix, so that every program keeps them.
pub(crate) fn is_setting(declared: &[&str], key: &str) -> bool {
    key.starts_with("zeitlich.") || declared.contains(&key)
}

/// The run on whose behalf a hook, a tool or a computed prompt is working.
///
/// A subagent's run has its own ids, and its parent's metadata and context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunContext {
    /// A store has it in the run's key, from which it is set.
    #[serde(skip)]
    pub(crate) namespace: String,
    pub(crate) run_id: RunId,
    pub(crate) thread_id: ThreadId,
    pub(crate) agent: String,
    pub(crate) metadata: BTreeMap<String, String>,
    pub(crate) context: Value,
}

impl RunContext {
    /// A context that belongs to no stored run, for calling a manager or a tool by hand.
    pub fn detached() -> Self {
        Self {
            namespace: String::new(),
            run_id: "detached".into(),
            thread_id: "detached".into(),
            agent: String::new(),
            metadata: BTreeMap::new(),
            context: Value::Null,
        }
    }

    /// The run's [namespace](crate::Runtime::namespace), such as its tenant. Empty if it has none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The run's id.
    pub fn run_id(&self) -> &RunId {
        &self.run_id
    }

    /// The id of the thread that the run works on.
    pub fn thread_id(&self) -> &ThreadId {
        &self.thread_id
    }

    /// The name of the agent that is at work, which after a hand-over is the new one.
    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// A label that the run was started with.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.get(key).map(String::as_str)
    }

    /// The typed context that the run was started with, such as a tenant or a user.
    ///
    /// # Errors
    ///
    /// If the run has no context, or one that is not a `T`. `Option<T>` accepts a missing one.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        T::deserialize(&self.context)
    }
}
