//! The key layout.
//!
//! Every key of a namespace starts with the same hash tag. A cluster therefore keeps a namespace on
//! one node, where one batch can span its runs, threads and indexes.

use std::fmt::Display;
use std::sync::Arc;

use crate::util::text::{escaped, unescaped};

#[derive(Clone)]
pub(super) struct Keys {
    tag: Arc<str>,
    namespace: Arc<str>,
    is_for_set_up: bool,
}

impl Keys {
    pub(super) fn new(prefix: &str, namespace: &str) -> Self {
        let tag = format!("{{{}:{}}}", escaped(prefix), escaped(namespace)).into();
        Self { tag, namespace: namespace.into(), is_for_set_up: false }
    }

    /// The same keys, for the batches that set the namespace up and so cannot wait for that.
    pub(super) fn for_set_up(&self) -> Self {
        Self { is_for_set_up: true, ..self.clone() }
    }

    pub(super) fn is_for_set_up(&self) -> bool {
        self.is_for_set_up
    }

    pub(super) fn namespace(&self) -> &Arc<str> {
        &self.namespace
    }

    /// The pattern of the [`format`](Self::format) keys of all namespaces.
    pub(super) fn all_formats(prefix: &str) -> String {
        format!("{{{}:*}}:format:", escaped(prefix))
    }

    /// The namespace of a key.
    pub(super) fn namespace_of(key: &str) -> Option<String> {
        Some(unescaped(key.split_once(':')?.1.split_once('}')?.0))
    }

    /// Exists in the namespace `""` once all namespaces of the prefix have been migrated.
    pub(super) fn migrated(&self) -> String {
        self.key("migrated", "")
    }

    /// A hash of what all processes must agree on.
    pub(super) fn settings(&self) -> String {
        self.key("settings", "")
    }

    /// The version of the format.
    pub(super) fn format(&self) -> String {
        self.key("format", "")
    }

    /// The last number that a run was given.
    pub(super) fn counter(&self) -> String {
        self.key("counter", "")
    }

    /// A hash.
    pub(super) fn run(&self, run: impl Display) -> String {
        self.key("run", run)
    }

    /// The children of a run, or for `""` the roots, sorted by their numbers.
    pub(super) fn runs(&self, parent: impl Display, only_open: bool) -> String {
        self.key(if only_open { "open-runs" } else { "runs" }, parent)
    }

    /// A list of all runs below a root, which only format 1 wrote.
    fn descendants(&self, root: impl Display) -> String {
        self.key("descendants", root)
    }

    /// A list of what was sent to a run.
    pub(super) fn inbox(&self, run: impl Display) -> String {
        self.key("letters", run)
    }

    /// A hash from the keys of a thread's inbox entries to the runs that got them.
    pub(super) fn inbox_keys(&self, thread: impl Display) -> String {
        self.key("thread-letters", thread)
    }

    /// A list of the entries of a root and all runs below it.
    pub(super) fn journal(&self, root: impl Display) -> String {
        self.key("journal", root)
    }

    /// A stream of the recent events of a root and all runs below it.
    pub(super) fn events(&self, root: impl Display) -> String {
        self.key("events", root)
    }

    /// A hash that exists while some worker is doing a step.
    pub(super) fn step(&self, run: impl Display, step: u64) -> String {
        self.key("step", format_args!("{step}:{run}"))
    }

    /// Everything that belongs to a run. It expires together, and is deleted together.
    pub(super) fn of_run(&self, id: &str) -> Vec<String> {
        vec![
            self.run(id),
            self.runs(id, false),
            self.runs(id, true),
            self.descendants(id),
            self.inbox(id),
            self.journal(id),
            self.events(id),
            self.snapshots_by(id),
        ]
    }

    /// A hash, with each message under its position.
    pub(super) fn thread(&self, thread: impl Display) -> String {
        self.key("thread", thread)
    }

    /// A list of the runs that have worked on a thread.
    pub(super) fn thread_runs(&self, thread: impl Display) -> String {
        self.key("thread-runs", thread)
    }

    /// The set of the threads of a thread's subagents, with those that it knows as a fork.
    pub(super) fn thread_children(&self, thread: impl Display) -> String {
        self.key("thread-children", thread)
    }

    /// The set of the forks whose messages name a subagent's thread.
    pub(super) fn thread_holders(&self, thread: impl Display) -> String {
        self.key("thread-holders", thread)
    }

    /// A list of positions, each with the number of a snapshot or none.
    pub(super) fn thread_checkpoints(&self, thread: impl Display) -> String {
        self.key("thread-checkpoints", thread)
    }

    /// A list of the changes to its state.
    pub(super) fn thread_states(&self, thread: impl Display) -> String {
        self.key("thread-states", thread)
    }

    /// The keys that expire together. The hash is first, so that it outlives none of the others.
    pub(super) fn of_thread(&self, id: &str) -> [String; 7] {
        [
            self.thread(id),
            self.thread_runs(id),
            self.thread_children(id),
            self.thread_holders(id),
            self.thread_checkpoints(id),
            self.thread_states(id),
            self.inbox_keys(id),
        ]
    }

    /// The threads that no subagent owns, sorted by id.
    pub(super) fn threads(&self) -> String {
        self.key("threads", "")
    }

    /// A hash from the ids of expired threads to when they left [`threads`](Self::threads).
    pub(super) fn expired(&self) -> String {
        self.key("expired", "")
    }

    /// The set of deleted threads whose archives may still exist.
    pub(super) fn deleted(&self) -> String {
        self.key("deleted", "")
    }

    /// A hash with the last version of a thread that was deleted lately.
    pub(super) fn tombstone(&self, thread: impl Display) -> String {
        self.key("grave", thread)
    }

    /// The executions that Temporal was lately asked to delete, sorted by when.
    #[cfg(feature = "temporal")]
    pub(super) fn deleted_workflows(&self) -> String {
        self.key("deleted-workflows", "")
    }

    /// A hash of the snapshots of `checkpoint: every_turn`, by number.
    pub(super) fn snapshots(&self) -> String {
        self.key("snapshots", "")
    }

    /// A list of the snapshots that a run took; for a root, those of its whole tree.
    pub(super) fn snapshots_by(&self, run: impl Display) -> String {
        self.key("snapshots-by", run)
    }

    /// The set of threads that need a snapshot.
    pub(super) fn snapshot_users(&self, number: i64) -> String {
        self.key("snapshot-users", number)
    }

    /// A hash of the other sandboxes and snapshots that runs have left, by their short ids.
    pub(super) fn kept(&self) -> String {
        self.key("kept", "")
    }

    /// A hash from threads to the short ids of what their last runs left.
    pub(super) fn last_sandboxes(&self) -> String {
        self.key("leftovers", "")
    }

    /// A hash from schedules to the times up to which they have started their runs.
    #[cfg(any(all(feature = "postgres", feature = "temporal"), feature = "schedules"))]
    pub(super) fn schedules(&self) -> String {
        self.key("schedules", "")
    }

    /// A hash of what was spent on a day, with the fields `COUNT:MODEL`.
    pub(super) fn spending(&self, day: i64) -> String {
        self.key("spending", day)
    }

    /// The days that have such a hash, sorted.
    pub(super) fn spending_days(&self) -> String {
        self.key("spending-days", "")
    }

    fn key(&self, kind: &str, id: impl Display) -> String {
        format!("{}:{kind}:{id}", self.tag)
    }
}
