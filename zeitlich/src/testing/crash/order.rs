//! Having the parallel steps of a workflow finish in a chosen order.
//!
//! Each step is held once it has done its work. When its run has come to rest, one is let go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::types::RunId;
use crate::util::sync::lock;

/// Long enough for a commit and the start of the steps that follow from it: usually, and on a busy
/// machine.
pub(super) const RESTS: [Duration; 2] = [Duration::from_millis(3), Duration::from_millis(100)];

/// A step may work until it is cancelled, as the loser of a race does.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    /// Its digits, each to the base of the number of steps that are held, say which goes next.
    Numbered(usize),
    /// The last by name goes first.
    Reversed,
}

#[derive(Debug)]
pub(super) struct Turnstile(Mutex<State>);

#[derive(Debug)]
struct State {
    order: Order,
    rest: Duration,
    runs: BTreeMap<RunId, Run>,
    /// The steps that were let go from among several.
    chosen: Vec<String>,
}

#[derive(Debug)]
struct Run {
    working: usize,
    held: BTreeSet<String>,
    changed: Instant,
}

impl Turnstile {
    pub(super) fn new(order: Order, rest: Duration) -> Self {
        Self(Mutex::new(State { order, rest, runs: BTreeMap::new(), chosen: Vec::new() }))
    }

    pub(super) fn begin(&self, run: &RunId) {
        self.change(run, |run| run.working += 1);
    }

    /// Notes that a step has done its work. One with a name then waits for its turn.
    pub(super) async fn end(&self, run: &RunId, name: Option<&str>) {
        self.change(run, |run| {
            run.working -= 1;
            run.held.extend(name.map(str::to_owned));
        });
        while name.is_some_and(|name| lock(&self.0).holds(run, name)) {
            tokio::time::sleep(RESTS[0]).await;
        }
    }

    fn change(&self, run: &RunId, change: impl FnOnce(&mut Run)) {
        let (mut state, changed) = (lock(&self.0), Instant::now());
        let run = state.runs.entry(run.clone()).or_insert(Run {
            working: 0,
            held: BTreeSet::new(),
            changed,
        });
        run.changed = changed;
        change(run);
    }

    /// The order that came about, unless there were too few steps side by side for it.
    pub(super) fn chosen(&self) -> Option<Vec<String>> {
        let state = lock(&self.0);
        let is_used_up = matches!(state.order, Order::Numbered(0) | Order::Reversed);
        (is_used_up && !state.chosen.is_empty()).then(|| state.chosen.clone())
    }
}

impl State {
    fn holds(&mut self, run: &RunId, name: &str) -> bool {
        let Some(Run { working, held, changed }) = self.runs.get_mut(run) else { return false };
        if held.contains(name)
            && changed.elapsed() >= if *working == 0 { self.rest } else { PATIENCE }
        {
            let count = held.len();
            let at = match &mut self.order {
                Order::Numbered(number) => std::mem::replace(number, *number / count) % count,
                Order::Reversed => count - 1,
            };
            let next = held.iter().nth(at).cloned().unwrap_or_default();
            held.remove(&next);
            self.chosen.extend((count > 1).then_some(next));
            *changed = Instant::now();
        }
        held.contains(name)
    }
}
