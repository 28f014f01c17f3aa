//! Drives one session.
//!
//! Each round is one commit. It holds the results of the steps that have just finished, and the
//! session that marks the next ones as begun. Only then do those start.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Driver;
use crate::engine::{CENTURY, Round, stopped};
use crate::session::{Command, Event, Start, Step, StepId, SubagentStep};
use crate::step::subagent::{self, Unopened};
use crate::step::transcript::Transcript;
use crate::step::{self, Events, Finished, Scope};
use crate::store::{Commit, Lease, NewRun, RunRecord, Store, Write};
use crate::{Error, EventKind, Exit, StoreError, StoreErrorKind};

/// Each waits up to ten seconds for a lock.
const COMMIT_ATTEMPTS: u32 = 6;

/// Why a driver had to leave a run in the middle.
pub(super) enum Halt {
    LeaseLost,
    Error(Error),
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Error(error.into())
    }
}

/// Works on a run until it has ended or stalled, and returns its record as it is then.
pub(super) fn drive(
    driver: Arc<Driver>,
    lease: Lease,
    mut run: RunRecord,
    cancel: CancellationToken,
    events: Events,
) -> BoxFuture<'static, Result<RunRecord, Halt>> {
    async move {
        let transcript = Transcript::load(driver.store.as_ref(), &run.thread()).await?;
        let scope =
            Arc::new(Scope::new(Arc::clone(&driver.registry), &mut run, transcript, events));
        run.session.handle(Event::Resume);
        let (running, tokens, writes) = Default::default();
        let mut round =
            Rounds { driver, lease, scope, run, running, tokens, writes, since: Instant::now() };
        let rested = round.until_rest(&cancel).await;
        round.running.shutdown().await;
        let exit = rested?;
        round.scope.emit(|| EventKind::Ended(exit));
        Ok(round.run)
    }
    .boxed()
}

struct Rounds {
    driver: Arc<Driver>,
    /// The root's, so that a tree of runs has one driver.
    lease: Lease,
    scope: Arc<Scope>,
    run: RunRecord,
    running: JoinSet<(StepId, Result<Finished, Halt>)>,
    tokens: HashMap<StepId, CancellationToken>,
    /// What the next commit has to write.
    writes: Vec<Write>,
    /// Up to when `run.worked` has counted.
    since: Instant,
}

impl Rounds {
    async fn until_rest(&mut self, cancel: &CancellationToken) -> Result<Exit, Halt> {
        let limit = self.run.input.time_limit;
        let time_up =
            limit.and_then(|it| self.since.checked_add(it.saturating_sub(self.run.worked)));
        let mut stopping = false;
        loop {
            if cancel.is_cancelled() {
                self.run.session.handle(Event::Cancel);
                stopping = true;
            } else if time_up.is_some_and(|at| at <= Instant::now()) {
                self.run.session.handle(Event::TimeUp(limit.unwrap_or_default()));
                stopping = true;
            }
            let starts = self.decide();
            let exit = self.run.session.resting();
            self.commit(matches!(exit, Some(Exit::Stalled(_)))).await?;
            if let Some(exit) = exit {
                return Ok(exit);
            }
            starts.into_iter().for_each(|(start, token)| self.launch(start, token));

            let mut joined = tokio::select! {
                biased;
                () = cancel.cancelled(), if !stopping => None,
                () = sleep_until(time_up), if !stopping => None,
                joined = self.running.join_next() => Some(joined.ok_or_else(|| Halt::Error(stopped()))?),
            };
            while let Some(next) = joined.take().or_else(|| self.running.try_join_next()) {
                let (id, finished) = next.map_err(|_| Halt::Error(stopped()))?;
                self.tokens.remove(&id);
                self.round().finish(id, finished?);
            }
        }
    }

    /// Carries out the session's commands, apart from the steps that must be marked as begun first.
    fn decide(&mut self) -> Vec<(Start, CancellationToken)> {
        let mut starts = Vec::new();
        for command in self.round().settle() {
            match command {
                Command::Cancel(id) => self.tokens.entry(id).or_default().cancel(),
                Command::Start(start) => {
                    let token = self.tokens.entry(start.id).or_default().clone();
                    if start.cancelled {
                        token.cancel();
                    }
                    starts.push((start, token));
                }
            }
        }
        starts
    }

    fn round(&mut self) -> Round<'_> {
        Round { session: &mut self.run.session, scope: &self.scope, writes: &mut self.writes }
    }

    async fn commit(&mut self, stalled: bool) -> Result<(), Halt> {
        let (run, now) = (&mut self.run, Instant::now());
        run.worked += now - std::mem::replace(&mut self.since, now);
        run.deadline = (stalled && run.parent.is_none())
            .then(|| SystemTime::now() + self.driver.registry.limits.stall_deadline.min(CENTURY));
        if let Some(Write::End { text, .. }) = self.writes.last() {
            run.text.clone_from(text);
        }
        let mut attempts = 1;
        loop {
            let commit = Commit {
                lease: &self.lease,
                raises_fence: false,
                run: run.ids(),
                writes: self.writes.clone(),
                session: &run.session,
                worked: run.worked,
                deadline: run.deadline,
            };
            match self.driver.store.commit(commit).await {
                // Giving up drops results that were paid for, and a lock may pass.
                Err(error)
                    if error.kind() == StoreErrorKind::Unavailable
                        && attempts < COMMIT_ATTEMPTS =>
                {
                    attempts += 1
                }
                committed => {
                    self.writes.clear();
                    return committed?.then_some(()).ok_or(Halt::LeaseLost);
                }
            }
        }
    }

    fn launch(&mut self, start: Start, cancel: CancellationToken) {
        let scope = Arc::clone(&self.scope);
        if let Step::Subagent(step) = start.step {
            let (driver, lease) = (Arc::clone(&self.driver), self.lease.clone());
            let call =
                async move { call_subagent(driver, lease, &scope, start.id, &step, cancel).await };
            self.running.spawn(call.map(move |finished| (start.id, finished)));
        } else {
            self.running
                .spawn(async move { (start.id, Ok(step::perform(&scope, &start, &cancel).await)) });
        }
    }
}

/// Runs a child under its root's lease, from wherever an earlier attempt left it.
async fn call_subagent(
    driver: Arc<Driver>,
    lease: Lease,
    scope: &Scope,
    id: StepId,
    step: &SubagentStep,
    cancel: CancellationToken,
) -> Result<Finished, Halt> {
    let (store, key) = (driver.store.as_ref(), subagent::child_key(scope, id));
    let mut child = loop {
        if let Some(child) = store.run(&key).await? {
            break child;
        }
        match subagent::open(scope, store, key.clone(), step, cancel.is_cancelled()).await {
            Ok(new) => {
                let new = NewRun { lease: Some(lease.clone()), ..new };
                if store.create_run(&new).await? {
                    break new.record;
                }
            }
            Err(Unopened::Finished(finished)) => return Ok(*finished),
            Err(Unopened::Store(error)) => return Err(error.into()),
        }
        let root = store.run(&lease.holder).await?;
        if root.is_none_or(|root| root.fence != lease.fence) {
            return Err(Halt::LeaseLost);
        }
    };
    if !child.session.has_ended() {
        child = drive(driver, lease, child, cancel, scope.events.clone()).await?;
    }
    let exit = child.session.resting().ok_or_else(|| Halt::Error(stopped()))?;
    Ok(subagent::conclude(scope, step, &child, exit))
}

async fn sleep_until(instant: Option<Instant>) {
    match instant {
        Some(instant) => tokio::time::sleep_until(instant).await,
        None => std::future::pending().await,
    }
}
