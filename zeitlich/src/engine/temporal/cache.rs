//! What a worker remembers of its runs, so that a step reads only the messages that are new.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::execution::step::Scope;
use crate::session::{Lineage, WriterId};
use crate::store::{RunKey, RunRecord, RunState};
use crate::util::sync::lock;

/// How long a worker keeps the thread of a run that it has had no step of.
const LIFE: Duration = Duration::from_secs(60);

pub(super) struct CachedRun {
    edition: Edition,
    /// As it was first read. Only what never changes is of use.
    pub(super) record: RunRecord,
    pub(super) scope: Scope,
    /// Keeps this worker's own steps from racing each other for a commit.
    pub(super) committing: tokio::sync::Mutex<()>,
    /// What this worker last committed, so that its other steps need not each read that back.
    pub(super) committed: Mutex<Option<RunState>>,
    pub(super) writer: WriterId,
    /// The commits that all of this rests on.
    seen: Mutex<Lineage>,
}

/// When the run started, how often its thread had been cut, and whether its store had gone back.
type Edition = (SystemTime, u32, bool);

fn edition(state: &RunState) -> Edition {
    (state.started_at, state.session.cuts(), state.session.has_gone_back())
}

impl CachedRun {
    pub(super) fn new(record: RunRecord, scope: Scope, state: &RunState) -> Self {
        Self {
            edition: edition(state),
            record,
            scope,
            committing: Default::default(),
            committed: Default::default(),
            writer: random_number(),
            seen: Default::default(),
        }
    }

    /// A state that is read after this call must include them.
    pub(super) fn seen(&self) -> Lineage {
        lock(&self.seen).clone()
    }

    pub(super) fn see(&self, state: &RunState) {
        lock(&self.seen).see(&state.session.lineage().newest());
    }

    pub(super) fn fits(&self, state: &RunState) -> bool {
        self.edition == edition(state)
    }
}

pub(super) struct Cache(Mutex<Runs>);

struct Runs {
    /// Each with the time of its last use.
    runs: HashMap<RunKey, (Arc<CachedRun>, Instant)>,
    swept: Instant,
}

impl Cache {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Runs { runs: HashMap::new(), swept: Instant::now() }))
    }

    /// Whatever its edition.
    pub(super) fn peek(&self, key: &RunKey) -> Option<Arc<CachedRun>> {
        lock(&self.0).runs.get(key).map(|(run, _)| Arc::clone(run))
    }

    pub(super) fn get(&self, key: &RunKey, state: &RunState) -> Option<Arc<CachedRun>> {
        let mut cache = lock(&self.0);
        let (run, used) = cache.runs.get_mut(key).filter(|(run, _)| run.fits(state))?;
        *used = Instant::now();
        Some(Arc::clone(run))
    }

    pub(super) fn insert(&self, key: RunKey, run: Arc<CachedRun>) {
        let (mut cache, now) = (lock(&self.0), Instant::now());
        if now - cache.swept > LIFE {
            cache.runs.retain(|_, (_, used)| now - *used < LIFE);
            cache.swept = now;
        }
        cache.runs.insert(key, (run, now));
    }

    pub(super) fn remove(&self, key: &RunKey) {
        lock(&self.0).runs.remove(key);
    }
}

/// Not from `fastrand`, which a program may have seeded.
pub(super) fn random_number() -> u32 {
    uuid::Uuid::new_v4().as_fields().0
}
