//! Drives one session.
//!
//! Each round is one commit. It holds the results of the steps that have just finished, and the
//! session that marks the next ones as begun. Only then do those start.
//!
//! A future is as large as its largest state. So large ones that are rare or brief are boxed, here
//! and in the steps, and a run that waits for its model holds little.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Driver;
use crate::engine::{Round, deadline, stopped};
use crate::error::Error;
use crate::execution::step;
use crate::execution::step::subagent::Unopened;
use crate::execution::step::transcript::Transcript;
use crate::execution::step::{Finished, Scope, Subscribers, subagent};
use crate::session::{Command, Input, Start, Step, StepId, SubagentStep};
use crate::store::{Commit, Fence, NewRun, RunRecord, Store, Write};
use crate::types::{EventKind, Exit, StoreError, StoreErrorKind};

/// Each waits up to ten seconds for a lock.
const COMMIT_ATTEMPTS: u32 = 6;

/// Why a driver had to leave a run in the middle.
pub(crate) enum Halt {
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
    lease: Fence,
    mut run: Box<RunRecord>,
    cancel: CancellationToken,
    enqueue: Arc<Notify>,
    subscribers: Subscribers,
) -> BoxFuture<'static, Result<Box<RunRecord>, Halt>> {
    async move {
        let transcript = Transcript::load(driver.store.as_ref(), &run.thread()).await?;
        let scope = Arc::new(Scope::new(
            Arc::clone(&driver.registry),
            Arc::clone(&driver.store) as _,
            &mut run,
            transcript,
            subscribers,
        ));
        scope.fetch_inbox(run.inbox_len).await?;
        run.session.handle(Input::Resume);
        let (running, tokens, writes) = Default::default();
        let mut round =
            Rounds { driver, lease, scope, run, running, tokens, writes, since: Instant::now() };
        let rested = round.until_rest(&cancel, &enqueue).await;
        round.running.shutdown().await;
        let exit = rested?;
        round.scope.trace.rested(&round.run.session);
        round.scope.emit(|| EventKind::Ended(exit));
        Ok(round.run)
    }
    .boxed()
}

struct Rounds {
    driver: Arc<Driver>,
    /// The root's, so that a tree of runs has one driver.
    lease: Fence,
    scope: Arc<Scope>,
    run: Box<RunRecord>,
    running: JoinSet<(StepId, Result<Finished, Halt>, Duration)>,
    tokens: HashMap<StepId, CancellationToken>,
    /// What the next commit has to write.
    writes: Vec<Write>,
    /// Up to when `run.worked` has counted.
    since: Instant,
}

impl Rounds {
    async fn until_rest(
        &mut self,
        cancel: &CancellationToken,
        enqueue: &Notify,
    ) -> Result<Exit, Halt> {
        let limit = self.run.input.time_limit;
        let time_up =
            limit.and_then(|it| self.since.checked_add(it.saturating_sub(self.run.worked)));
        let mut stopping = false;
        loop {
            if cancel.is_cancelled() {
                self.run.session.handle(Input::Cancel);
                stopping = true;
            } else if time_up.is_some_and(|at| at <= Instant::now()) {
                self.run.session.handle(Input::TimeUp(limit.unwrap_or_default()));
                stopping = true;
            }
            let commands = Box::pin(self.commit()).await?;
            if let Some(exit) = self.run.session.stop_reason() {
                return Ok(exit);
            }
            for command in commands {
                match command {
                    Command::Cancel(id) => self.tokens.entry(id).or_default().cancel(),
                    Command::Start(start) => self.launch(start),
                }
            }

            let mut joined = tokio::select! {
                biased;
                () = cancel.cancelled(), if !stopping => None,
                () = enqueue.notified() => None,
                () = sleep_until(time_up), if !stopping => None,
                joined = self.running.join_next() => Some(joined.ok_or_else(|| Halt::Error(stopped()))?),
            };
            while let Some(next) = joined.take().or_else(|| self.running.try_join_next()) {
                let (id, finished, took) = next.map_err(|_| Halt::Error(stopped()))?;
                self.tokens.remove(&id);
                self.round().finish(id, finished?, took);
            }
        }
    }

    fn round(&mut self) -> Round<'_> {
        Round { session: &mut self.run.session, scope: &self.scope, writes: &mut self.writes }
    }

    /// Commits what has finished with what the session decides from it. A letter that arrives
    /// meanwhile has it decide again.
    async fn commit(&mut self) -> Result<Vec<Command>, Halt> {
        let (run, store, now) = (&mut self.run, &self.driver.store, Instant::now());
        run.worked += now - std::mem::replace(&mut self.since, now);
        let mut attempts = 1;
        loop {
            let (mut session, mut decided) = (run.session.clone(), Vec::new());
            let commands =
                Round { session: &mut session, scope: &self.scope.draft(), writes: &mut decided }
                    .settle();
            let deadline = deadline(&session, &self.driver.registry, None);
            let (lease, writes) = (&self.lease, [&self.writes[..], &decided].concat());
            let commit = Commit {
                lease,
                raises_fence: false,
                run: run.ids(),
                writes,
                session: &session,
                worked: run.worked,
                deadline,
            };
            let committed = if only_asks_the_model(&commands) {
                store.commit_ahead(commit).await
            } else {
                store.commit(commit).await
            };
            match committed {
                Ok(true) => {
                    self.writes.clear();
                    self.scope.apply(&decided);
                    for write in decided {
                        if let Write::End { text, .. } = write {
                            run.text = text;
                        }
                    }
                    (run.inbox_len, run.session, run.deadline) =
                        (session.inbox_read(), session, deadline);
                    return Ok(commands);
                }
                Ok(false) => match store.run(&run.key).await? {
                    Some(now) if now.inbox_len > session.inbox_read() => {
                        self.scope.fetch_inbox(now.inbox_len).await?
                    }
                    _ => return Err(Halt::LeaseLost),
                },
                // Giving up drops results that were paid for, and a lock may pass.
                Err(error)
                    if error.kind() == StoreErrorKind::Unavailable
                        && attempts < COMMIT_ATTEMPTS =>
                {
                    attempts += 1
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn launch(&mut self, start: Start) {
        let (scope, cancel) =
            (Arc::clone(&self.scope), self.tokens.entry(start.id).or_default().clone());
        if start.cancelled {
            cancel.cancel();
        }
        let (began, alive) = (Instant::now(), self.run.session.kept_alive_by(&start.step));
        let (driver, lease) = (Arc::clone(&self.driver), self.lease.clone());
        self.running.spawn(async move {
            let (interceptor, fence) = (driver.interceptor.clone(), lease.fence);
            let work = pin!(async {
                match &start.step {
                    Step::Subagent(step) => {
                        Box::pin(call_subagent(driver, lease, &scope, &start, step, cancel)).await
                    }
                    _ => Ok(step::perform(&scope, &start, alive, &cancel).await),
                }
            });
            let finished = match interceptor {
                Some(interceptor) => Box::pin(interceptor.watch(&scope, &start, fence, work)).await,
                None => work.await,
            };
            (start.id, finished, began.elapsed())
        });
    }
}

/// A request that a power cut interrupts is made again, so it need not wait for the disk.
fn only_asks_the_model(commands: &[Command]) -> bool {
    matches!(commands, [Command::Start(Start { step: Step::Model { .. }, .. })])
}

/// Runs a child under its root's lease, from wherever an earlier attempt left it.
async fn call_subagent(
    driver: Arc<Driver>,
    lease: Fence,
    scope: &Scope,
    start: &Start,
    step: &SubagentStep,
    cancel: CancellationToken,
) -> Result<Finished, Halt> {
    let (store, key) = (driver.store.as_ref(), subagent::child_key(scope, start.id));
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
        subagent::forward(scope, start, &mut child).await?;
        let subscribers = scope.subscribers.clone();
        child = *drive(driver, lease, Box::new(child), cancel, Arc::default(), subscribers).await?;
    }
    let exit = child.session.stop_reason().ok_or_else(|| Halt::Error(stopped()))?;
    Ok(subagent::conclude(scope, start, step, &child, exit).await)
}

async fn sleep_until(instant: Option<Instant>) {
    match instant {
        Some(instant) => tokio::time::sleep_until(instant).await,
        None => std::future::pending().await,
    }
}
