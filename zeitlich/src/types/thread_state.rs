//! What a thread holds beside its messages. It is a stored format.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::{Home, StoreError, StoreErrorKind};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThreadState {
    #[serde(flatten)]
    pub(crate) current: ToolState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) summary: Option<Summary>,
    /// What a rewind goes back to: a turn's key, and the holdings before its first change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) undo: Option<(String, ToolState)>,
    /// Where its files are, in a store that several machines share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) home: Option<Home>,
    /// Whether it holds a workflow's steps, which no model could read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_of_workflow: bool,
}

/// The part that tools and hooks read and change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ToolState {
    /// Each agent's own type, by the name under which it is stored.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) states: BTreeMap<String, Value>,
    /// A state of format 1 or of an import, which does not say whose it is.
    #[serde(rename = "own", skip_serializing_if = "Option::is_none")]
    pub(crate) unnamed: Option<Value>,
    /// The agent that the conversation was last handed over to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) handed_to: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) jobs: Vec<KnownJob>,
}

impl ToolState {
    /// The agents' states as users see them: one without a name is under `""`.
    pub(crate) fn all_states(&self) -> BTreeMap<String, Value> {
        let unnamed = self.unnamed.clone().map(|state| (String::new(), state));
        self.states.clone().into_iter().chain(unnamed).collect()
    }

    pub(crate) fn set_all_states(&mut self, mut states: BTreeMap<String, Value>) {
        self.unnamed = states.remove("");
        self.states = states;
    }
}

/// A background command whose end the model has not been told of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KnownJob {
    pub(crate) id: String,
    /// The start of its script.
    pub(crate) command: String,
    /// How many bytes of its output the model has been given.
    pub(crate) seen: u64,
    /// How many of them an earlier wait for a line has used up.
    pub(crate) waited: u64,
}

impl fmt::Display for KnownJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.id, self.command)
    }
}

/// What the model reads in place of a thread's first messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// How many messages it stands for.
    pub(crate) covers: usize,
    /// Tells the last of them from one that took its place after the thread was cut.
    pub(crate) anchor: String,
    pub(crate) text: String,
    /// How many of the oldest attachments of those messages the model has had no room for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) attachments_dropped: Option<usize>,
}

impl ThreadState {
    pub(crate) fn read(stored: Option<&Value>) -> Result<Self, StoreError> {
        stored.map_or_else(|| Ok(Self::default()), Self::deserialize).map_err(|why| {
            let message =
                format!("a thread's stored state is damaged ({why}); restore it from a backup");
            StoreError::new(StoreErrorKind::Corrupt, message)
        })
    }
}

/// An entry of the list that an agent keeps with the task tools.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// Its id in the thread.
    pub id: String,
    /// What is to be done, in a few words.
    pub subject: String,
    /// The details.
    pub description: String,
    /// What to show while it is in progress.
    pub active_form: Option<String>,
    /// How far it is.
    pub status: TaskStatus,
    /// Whatever else the model noted.
    pub metadata: BTreeMap<String, Value>,
    /// The tasks that come first.
    pub blocked_by: Vec<String>,
    /// The tasks that wait for it.
    pub blocks: Vec<String>,
}

/// How far a [`Task`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskStatus {
    /// Not begun.
    #[default]
    Pending,
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
}
