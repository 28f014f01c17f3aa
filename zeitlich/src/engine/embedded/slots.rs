//! Which runs a process works on, when it has no room for all.
//!
//! A free slot goes to the namespace that has the fewest runs at work here, and among those to the
//! one whose turn is longest ago. Within a namespace the oldest run comes first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::sync::oneshot;

use crate::store::RunRecord;
use crate::types::RunId;
use crate::util::sync::lock;

/// Without a limit, a process takes queued runs until it has this many at work.
const DEFAULT_FROM_QUEUE: u32 = 100;
/// How long a namespace is passed over after other processes were found to fill it.
const FULL_PAUSE: Duration = Duration::from_millis(250);

/// How many roots may be at work.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RunLimits {
    pub(crate) in_process: Option<u32>,
    /// In all processes together.
    pub(crate) in_namespace: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Slots {
    pub(super) limits: RunLimits,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    taken: u32,
    turns: u64,
    namespaces: BTreeMap<Arc<str>, Namespace>,
}

#[derive(Default)]
struct Namespace {
    taken: u32,
    last_turn: u64,
    is_full: bool,
    /// The last part tells apart those who wait for one run.
    waiting: BTreeMap<(SystemTime, RunId, u64), oneshot::Sender<Slot>>,
}

/// The right to work on one root, until it is dropped.
pub(super) struct Slot {
    slots: Slots,
    namespace: Arc<str>,
}

impl Slots {
    pub(super) fn new(limits: RunLimits) -> Self {
        Self { limits, state: Arc::default() }
    }

    /// A slot for a run that need not wait.
    pub(super) fn try_take(&self, run: &RunRecord) -> Option<Slot> {
        let (namespace, mut state) = (&run.key.namespace, lock(&self.state));
        let most =
            if run.is_queued { Some(self.most_from_queue()) } else { self.limits.in_process };
        let has_room = most.is_none_or(|most| state.taken < most)
            && state.namespaces.get(namespace).is_none_or(|it| self.has_room(it));
        has_room.then(|| self.take(&mut state, namespace))
    }

    /// Waits for the run's turn.
    pub(super) fn wait(&self, run: &RunRecord) -> oneshot::Receiver<Slot> {
        let (sender, slot) = oneshot::channel();
        self.change(|state| {
            state.turns += 1;
            let place = (run.started_at, run.key.id.clone(), state.turns);
            let namespace = state.namespaces.entry(Arc::clone(&run.key.namespace)).or_default();
            namespace.waiting.insert(place, sender);
        });
        slot
    }

    /// Forgets those who no longer wait, also where no slot ever comes free.
    pub(super) fn tidy(&self, run: &RunRecord) {
        let of_run = |number| (run.started_at, run.key.id.clone(), number);
        self.change(|state| {
            if let Some(namespace) = state.namespaces.get_mut(&run.key.namespace) {
                let gone = namespace
                    .waiting
                    .extract_if(of_run(0)..=of_run(u64::MAX), |_, it| it.is_closed());
                gone.for_each(drop);
            }
        });
    }

    fn most_from_queue(&self) -> u32 {
        self.limits.in_process.unwrap_or(DEFAULT_FROM_QUEUE)
    }

    fn has_room(&self, namespace: &Namespace) -> bool {
        !namespace.is_full && self.limits.in_namespace.is_none_or(|most| namespace.taken < most)
    }

    fn take(&self, state: &mut State, name: &Arc<str>) -> Slot {
        state.taken += 1;
        state.turns += 1;
        let namespace = state.namespaces.entry(Arc::clone(name)).or_default();
        namespace.taken += 1;
        namespace.last_turn = state.turns;
        Slot { slots: self.clone(), namespace: Arc::clone(name) }
    }

    /// Makes a change, and hands out the slots that are free then.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        let mut granted = Vec::new();
        while state.taken < self.most_from_queue() {
            let ready = state.namespaces.iter_mut();
            let ready = ready.filter(|(_, it)| !it.waiting.is_empty() && self.has_room(it));
            let Some((name, next)) = ready.min_by_key(|(_, it)| (it.taken, it.last_turn)) else {
                break;
            };
            let (name, first) = (Arc::clone(name), next.waiting.pop_first());
            if let Some((_, waiter)) = first.filter(|(_, waiter)| !waiter.is_closed()) {
                granted.push((waiter, self.take(&mut state, &name)));
            }
        }
        // A slot that nobody takes is dropped, which needs the lock.
        drop(state);
        for (waiter, slot) in granted {
            let _ = waiter.send(slot);
        }
    }

    fn change_namespace(&self, name: &Arc<str>, change: impl FnOnce(&mut u32, &mut Namespace)) {
        self.change(|state| {
            let namespace = state.namespaces.entry(Arc::clone(name)).or_default();
            change(&mut state.taken, namespace);
            if namespace.taken == 0 && namespace.waiting.is_empty() && !namespace.is_full {
                state.namespaces.remove(name);
            }
        });
    }
}

impl Slot {
    /// Gives it back, since other processes have all the slots of its namespace.
    pub(super) fn namespace_is_full(self) {
        let (slots, name) = (self.slots.clone(), Arc::clone(&self.namespace));
        slots.change_namespace(&name, |_, namespace| namespace.is_full = true);
        tokio::spawn(async move {
            tokio::time::sleep(FULL_PAUSE).await;
            slots.change_namespace(&name, |_, namespace| namespace.is_full = false);
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.change_namespace(&self.namespace, |in_all, namespace| {
            *in_all -= 1;
            namespace.taken -= 1;
        });
    }
}
