//! What must hold of each commit, of each stop and end, and at each moment.
//!
//! The model, the tools and the provider check what only they can see.

mod commits;
mod ends;
mod flows;
mod leaks;
mod timers;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use timers::Work;

/// The simulation's own account of a run, which what the library stores is held against.
#[derive(Default)]
pub(super) struct Observed {
    /// How long its thread was when the model last saw it.
    pub(super) asked_up_to: usize,
    /// How many replies the model has given it.
    pub(super) replies: usize,
    pub(super) empty_replies: usize,
    /// Whether its budget was spent when its newest request was begun.
    was_over_budget: bool,
    /// Whether its stored session has a step under way.
    has_steps: bool,
    /// The time in which it had not stopped, and a process may have been at work on it.
    worked_at_most: Duration,
    /// When a run of its tree last committed, was sent something, was taken over or was at work.
    pub(super) active_at: Duration,
    pub(super) parked_at: Duration,
    pub(super) cancelled_at: Option<Duration>,
    /// When it first stalled after its newest reply.
    stalled_at: Option<Duration>,
    /// The items that it has had, by their ids.
    items: BTreeMap<String, Item>,
}

#[derive(Clone, Copy)]
struct Item {
    /// None for what only a workflow waits for.
    call: Option<usize>,
    deadline: Option<Duration>,
}
