//! What a worker remembers of its runs, so that a step reads only the messages that are new.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::execution::step::Scope;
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
}

/// When the run started, and how often its thread had been cut.
type Edition = (SystemTime, u32);

fn edition(state: &RunState) -> Edition {
    (state.started_at, state.session.cuts())
}

impl CachedRun {
    pub(super) fn new(record: RunRecord, scope: Scope, state: &RunState) -> Self {
        Self {
            edition: edition(state),
            record,
            scope,
            committing: Default::default(),
            committed: Default::default(),
        }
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
