//! Whether a run's files are on this machine, where several machines share the store.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::Driver;
use crate::engine::shared::home::Ties;
use crate::engine::shared::machine::{self, Machine};
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::store::{NewRun, RunKey, RunRecord, ThreadKey, ThreadSource};
use crate::types::thread_state::ThreadState;
use crate::types::{Home, StoreError};
use crate::util::sync::lock;

/// How long a run that only has to clean up waits for its machine.
const CLEAN_UP_WAIT: Duration = Duration::from_secs(5);
/// A run that nobody has asked about for this long has gone on at its machine.
const FORGET_AFTER: Duration = Duration::from_secs(300);

pub(super) enum Place {
    Here,
    /// A process on another machine has to take it.
    Elsewhere(Error),
    /// That machine has been away for too long.
    OutOfReach(Error),
}

/// The runs that were found to be elsewhere, with their fences, and when that was first and last so.
#[derive(Default)]
pub(super) struct Absences(Mutex<HashMap<RunKey, (i64, Instant, Instant)>>);

impl Absences {
    /// For how long nobody has taken the run.
    fn of(&self, run: &RunRecord) -> Duration {
        let (mut all, now) = (lock(&self.0), Instant::now());
        if all.len() == all.capacity() {
            all.retain(|_, (.., last)| last.elapsed() < FORGET_AFTER);
        }
        let (fence, first, last) = all.entry(run.key.clone()).or_insert((run.fence, now, now));
        if *fence != run.fence {
            (*fence, *first) = (run.fence, now);
        }
        *last = now;
        now - *first
    }
}

impl Driver {
    pub(super) async fn place(
        &self,
        registry: &Registry,
        run: &RunRecord,
    ) -> Result<Place, StoreError> {
        let Some(machine) = &self.settings.machine else { return Ok(Place::Here) };
        let Some((home, cause)) = self.foreign_home(machine, registry, run, &run.thread()).await?
        else {
            return Ok(Place::Here);
        };
        let patience =
            if run.cancel_requested { CLEAN_UP_WAIT.min(machine.wait) } else { machine.wait };
        // A process with this machine's name but another directory proves nothing by being there.
        let other = home.machine.as_deref().filter(|name| *name != machine.name());
        let is_awaited = self.absences.of(run) < patience
            || match other {
                Some(name) => self.store.has_seen_machine(name, patience).await?,
                None => false,
            };
        Ok(if is_awaited { Place::Elsewhere(cause) } else { Place::OutOfReach(cause) })
    }

    /// Gives a new run the home that this machine asks for, and says whether it can begin here.
    pub(super) async fn place_new(
        &self,
        registry: &Registry,
        run: &mut NewRun,
    ) -> Result<bool, StoreError> {
        let (Some(machine), record) = (&self.settings.machine, &mut run.record) else {
            return Ok(true);
        };
        if let Some(home) =
            machine.preference(&machine::providers(registry, record.session.plan(), |_| false))
        {
            record.session.prefer_home(home);
        }
        let thread = match &run.thread {
            ThreadSource::Fork { source, .. } => record.key.sibling(source.clone()),
            ThreadSource::New { .. } | ThreadSource::Existing { .. } => record.thread(),
        };
        Ok(self.foreign_home(machine, registry, record, &thread).await?.is_none())
    }

    /// The run's home, if this machine cannot reach it, with the reason.
    async fn foreign_home(
        &self,
        machine: &Machine,
        registry: &Registry,
        run: &RunRecord,
        thread: &ThreadKey,
    ) -> Result<Option<(Home, Error)>, StoreError> {
        let session = &run.session;
        let providers = machine::providers(registry, session.plan(), |_| false);
        let localities = machine::localities(&providers);
        let mut home = session.home().cloned();
        if home.is_none() && !localities.is_empty() {
            let state = self.store.thread(thread).await?.and_then(|thread| thread.state);
            let mut ties = Ties {
                thread: ThreadState::read(state.as_ref())?.home,
                kept: Vec::new(),
                preferred: session.preferred_home().cloned(),
            };
            if session.starts_from_named() {
                ties.kept = self.store.kept(&run.key.namespace).await?;
            }
            home = ties.first_home(registry, session, &localities);
        }
        Ok(home.and_then(|home| machine.check_disk(&home, &providers).err().map(|why| (home, why))))
    }
}
