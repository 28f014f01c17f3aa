//! What a configuration is told about a run.

use std::collections::BTreeMap;

use crate::store::RunRecord;
use crate::types::{RunId, is_setting};

/// What [`Configuration::choose`](crate::Configuration::choose) knows of a run.
#[derive(Clone, Copy, Debug)]
pub struct RunLabels<'a> {
    namespace: &'a str,
    root: Option<&'a RunId>,
    labels: &'a BTreeMap<String, String>,
    /// The keys that the configuration has declared.
    declared: &'static [&'static str],
    purpose: Purpose,
}

/// What a configuration is needed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// The run is to call models and tools.
    Work,
    /// Only the run's providers and its hooks for the end are used. The run is being cancelled, it
    /// has ended, or its configuration for work could not be made.
    CleanUp,
    /// Nothing is called: a [check](crate::Runtime::check) only looks at what is registered. Leave
    /// out what has an effect, such as starting an MCP server. A missing model key is passed over.
    Check,
}

impl<'a> RunLabels<'a> {
    pub(crate) fn new(
        namespace: &'a str,
        root: Option<&'a RunId>,
        labels: &'a BTreeMap<String, String>,
    ) -> Self {
        Self { namespace, root, labels, declared: &[], purpose: Purpose::Work }
    }

    pub(crate) fn of(run: &'a RunRecord) -> Self {
        Self::new(&run.key.namespace, Some(&run.root), &run.input.context.metadata)
    }

    pub(super) fn for_clean_up(self) -> Self {
        Self { purpose: Purpose::CleanUp, ..self }
    }

    pub(crate) fn for_check(self) -> Self {
        Self { purpose: Purpose::Check, ..self }
    }

    pub(crate) fn declaring(self, declared: &'static [&'static str]) -> Self {
        Self { declared, ..self }
    }

    /// A label of the run. None for a key that is not among the configuration's
    /// [`LABELS`](crate::Configuration::LABELS) and does not start with `zeitlich.`.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.labels.get(key).map(String::as_str).filter(|_| is_setting(self.declared, key))
    }

    /// Each label that [`get`](Self::get) gives, with its key.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let declared = self.declared;
        let labels = self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        labels.filter(move |(key, _)| is_setting(declared, key))
    }

    /// The run's [namespace](crate::Runtime::namespace).
    pub fn namespace(&self) -> &'a str {
        self.namespace
    }

    /// The run, or the run at the top of its tree if it is a subagent's. None for what a run has
    /// kept, which may outlive it, and in [`Runtime::prepare`](crate::Runtime::prepare).
    pub fn root(&self) -> Option<&'a RunId> {
        self.root
    }

    /// What the configuration is needed for.
    pub fn purpose(&self) -> Purpose {
        self.purpose
    }
}
