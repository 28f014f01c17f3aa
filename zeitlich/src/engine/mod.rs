//! What drives sessions.

#[cfg(feature = "sqlite")]
pub(crate) mod embedded;
#[cfg(test)]
mod simulation;
#[cfg(feature = "temporal")]
pub(crate) mod temporal;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::journal::Fact;
use crate::pending::Letter;
use crate::registry::Registry;
use crate::session::{Command, Event, Session, StepId};
use crate::step::{self, Events, Finished, Scope, journal};
use crate::store::{NewRun, RunKey, RunRecord, Store, Write};
use crate::{Error, Exit, StoreError, StoreErrorKind};

/// Longer than anybody waits, and short enough for every clock and timer.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 365 * 86_400);

/// The record of a run once it has ended or stalled. Dropping this leaves the run working.
pub(crate) type Rest = BoxFuture<'static, Result<RunRecord, Error>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Intent {
    /// Sets it going if it was interrupted, has stalled or has a letter.
    Resume,
    /// The same, but a stall is left until its deadline.
    #[cfg(feature = "server")]
    Tend,
    Watch,
}

#[async_trait::async_trait]
pub(crate) trait Engine: Send + Sync {
    /// Stores a run and sets it going. None if its id or its thread was taken meanwhile.
    async fn start(self: Arc<Self>, run: NewRun, events: Events) -> Result<Option<Rest>, Error>;

    /// Waits for a root run, as it was just read.
    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<Rest, Error>;

    /// Records the wish, and sees to it that a driver acts on it.
    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error>;

    /// Whether an open root run goes on without being resumed.
    async fn is_driven(&self, run: &RunKey) -> Result<bool, Error>;

    /// The roots of every namespace that have work to do and nobody to do it.
    #[cfg(feature = "server")]
    async fn neglected(&self) -> Result<Vec<RunKey>, Error> {
        Ok(Vec::new())
    }

    /// Whether a run belongs to one process, so that no other can join in the work.
    fn is_exclusive(&self) -> bool;

    /// Waits until an error keeps this process from taking steps.
    async fn failure(&self) -> Error {
        std::future::pending().await
    }

    /// Waits until this process has no step under way.
    async fn shut_down(&self);
}

/// A session, with what its next commit has to write.
struct Round<'a> {
    session: &'a mut Session,
    scope: &'a Scope,
    writes: &'a mut Vec<Write>,
}

impl Round<'_> {
    fn finish(&mut self, id: StepId, finished: Finished, took: Duration) {
        let facts = self.session.step(id).map(|step| journal::finished(step, &finished));
        self.scope.apply(&finished.writes);
        self.writes.extend(finished.writes);
        self.note(facts.unwrap_or_default(), took);
        self.session.handle(Event::Done(id, finished.receipt));
    }

    fn note(&mut self, facts: impl IntoIterator<Item = Fact>, took: Duration) {
        self.writes.extend(facts.into_iter().map(|fact| journal::entry(self.scope, fact, took)));
    }

    /// Does the steps that only write to the store, and returns the session's other commands.
    fn settle(&mut self) -> Vec<Command> {
        self.scope.show_letters(self.session);
        let mut others = Vec::new();
        loop {
            let commands = self.session.poll();
            if commands.is_empty() {
                self.note(
                    self.session.resting().map(|exit| Fact::Stopped { exit }),
                    Duration::ZERO,
                );
                return others;
            }
            for command in commands {
                if let Command::Start(start) = &command {
                    if let Some(done) = step::bookkeeping(self.scope, &start.step) {
                        self.finish(start.id, done, Duration::ZERO);
                        continue;
                    }
                    self.note(journal::started(self.scope, start), Duration::ZERO);
                }
                others.push(command);
            }
        }
    }
}

/// When a root that stands still is next to be looked at. A stall keeps its `earlier` deadline.
fn deadline(
    session: &Session,
    registry: &Registry,
    earlier: Option<SystemTime>,
) -> Option<SystemTime> {
    let after = |wait: Duration| SystemTime::now() + wait.min(LONGEST_WAIT);
    match session.resting().filter(|_| session.plan().depth == 0)? {
        Exit::Stalled(_) => {
            Some(earlier.unwrap_or(after(LONGEST_WAIT)).min(after(registry.limits.stall_deadline)))
        }
        Exit::WaitingForInput => {
            session.items().filter_map(|it| it.deadline).chain([after(LONGEST_WAIT)]).min()
        }
        _ => None,
    }
}

/// Denies what a root has waited for past its deadline.
async fn deny_overdue(
    store: &dyn Store,
    run: &RunKey,
    session: &Session,
) -> Result<(), StoreError> {
    let denials: Vec<_> = session.items().filter_map(Letter::if_overdue).collect();
    for denial in denials {
        store.post(run, &session.plan().thread, &denial).await?;
    }
    Ok(())
}

/// Runs `work` to its end, whether or not the caller keeps waiting.
fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> BoxFuture<'static, Result<T, Error>> {
    tokio::spawn(work).map(|joined| joined.unwrap_or_else(|_| Err(stopped()))).boxed()
}

/// Runs `work` for as long as the caller keeps the result.
fn attached(work: impl Future<Output = Result<RunRecord, Error>> + Send + 'static) -> Rest {
    let task = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(work));
    task.map(|joined| joined.unwrap_or_else(|_| Err(stopped()))).boxed()
}

fn stopped() -> Error {
    unavailable("the task that drove the run has stopped; resume the run")
}

fn unavailable(message: impl std::fmt::Display) -> Error {
    StoreError::new(StoreErrorKind::Unavailable, message).into()
}
