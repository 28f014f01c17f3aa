//! Drives one session.
//!
//! Each round is one commit. It holds the results of the steps that have just finished, and the
//! session that marks the next ones as begun. Only then do those start.
//!
//! A future is as large as its largest state. So large ones that are rare or brief are boxed, here
//! and in the steps, and a run that waits for its model holds little.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::interceptor::{Halt, StepInterceptor};
use crate::engine::shared::home::Move;
use crate::engine::shared::{
    ChildStep, RoundEnd, Writer, advance_child, commit_round, forward_decisions, machine,
};
use crate::engine::{Machine, task_lost};
use crate::execution::registry::Registry;
use crate::execution::step::{self, Finished, Scope, Subscribers};
use crate::session::{Command, Input, Start, Step, StepId, SubagentStep};
use crate::store::{
    Fence, FenceWatch, RunRecord, RunState, RunStore, Stopwatch, StoreRetry, Write,
};
use crate::types::{EventKind, Exit};

/// What a root and the runs below it share while they are driven.
pub(super) struct Tree {
    pub(super) registry: Arc<Registry>,
    pub(super) store: Arc<dyn RunStore>,
    pub(super) store_retry: StoreRetry,
    /// The root's, so that the tree has one driver.
    pub(super) fence: Fence,
    pub(super) fence_watch: Arc<FenceWatch>,
    pub(super) subscribers: Subscribers,
    pub(super) draining: CancellationToken,
    /// Where runs without a home get theirs.
    pub(super) machine: Option<Machine>,
    pub(super) interceptor: Option<Arc<dyn StepInterceptor>>,
}

/// How a run or a step is told of what comes from outside.
#[derive(Clone, Default)]
pub(super) struct Signals {
    pub(super) cancel: CancellationToken,
    /// Tells that the inbox has grown.
    pub(super) inbox: Arc<Notify>,
}

/// Works on a run until it stops, and returns its record as it is then. `inputs` come first.
pub(super) fn drive(
    tree: Arc<Tree>,
    mut run: Box<RunRecord>,
    inputs: Vec<Input>,
    signals: Signals,
) -> BoxFuture<'static, Result<Box<RunRecord>, Halt>> {
    async move {
        let scope = Scope::new(
            Arc::clone(&tree.registry),
            Arc::clone(&tree.store),
            tree.store_retry.clone(),
            &mut run,
            tree.subscribers.clone(),
        );
        let scope = Arc::new(scope.with_fence_watch(Arc::clone(&tree.fence_watch)));
        Box::pin(scope.load_transcript(&run.thread())).await?;
        let moves =
            tree.machine.as_ref().filter(|_| run.session.home().is_none()).and_then(|here| {
                let providers = machine::providers(&tree.registry, run.session.plan(), |_| false);
                Move::to_here(here, &scope, &run.session, &providers, true).map(Box::new)
            });
        let mut rounds = Box::new(Rounds {
            tree,
            scope,
            state: run.state(),
            moves,
            inputs,
            finished: Vec::new(),
            attempts: BTreeMap::new(),
            tasks: JoinSet::new(),
            text: String::new(),
        });
        let stopped = rounds.until_stop(&signals).await;
        rounds.tasks.shutdown().await;
        let exit = stopped?;
        // A parent tells of its child's end.
        if run.parent.is_none() {
            rounds.scope.emit(|| EventKind::Ended(exit));
        }
        run.session = rounds.state.session;
        run.inbox_len = rounds.state.inbox_len;
        run.text = rounds.text;
        run.driver = None;
        Ok(run)
    }
    .boxed()
}

struct Rounds {
    tree: Arc<Tree>,
    scope: Arc<Scope>,
    state: RunState,
    /// These three go into the next round.
    moves: Option<Box<Move>>,
    inputs: Vec<Input>,
    finished: Vec<(StepId, Finished, Duration)>,
    attempts: BTreeMap<StepId, Attempt>,
    tasks: JoinSet<(StepId, Result<Finished, Halt>, Duration)>,
    /// The run's answer, once it has ended.
    text: String,
}

/// A step that is at work.
struct Attempt {
    signals: Signals,
    stopwatch: Stopwatch,
}

impl Rounds {
    async fn until_stop(&mut self, signals: &Signals) -> Result<Exit, Halt> {
        loop {
            self.state.cancel_requested |= signals.cancel.is_cancelled();
            let is_draining = self.tree.draining.is_cancelled();
            self.inputs.extend(is_draining.then_some(Input::Drain));
            let commands = Box::pin(self.commit()).await?;
            if let Some(exit) = self.state.session.stop_reason() {
                return Ok(exit);
            }
            for command in commands {
                match command {
                    Command::Start(start) => self.launch(start),
                    Command::Cancel(id) => {
                        if let Some(attempt) = self.attempts.get(&id) {
                            attempt.signals.cancel.cancel();
                        }
                    }
                    Command::Forward(start) => Box::pin(self.forward(start)).await?,
                }
            }
            if is_draining && self.attempts.is_empty() {
                return Err(Halt::Drained);
            }
            self.wait(signals).await?;
        }
    }

    /// Waits until another round is due, and collects the steps that have finished by then.
    async fn wait(&mut self, signals: &Signals) -> Result<(), Halt> {
        let (clock, wake) = (&self.tree.registry.limits.clock, self.state.session.next_wake());
        let mut joined = tokio::select! {
            biased;
            () = signals.cancel.cancelled(), if !self.state.cancel_requested => None,
            () = signals.inbox.notified() => None,
            joined = self.tasks.join_next() => Some(joined.ok_or_else(|| Halt::Error(task_lost()))?),
            () = async { Box::pin(clock.sleep_until(wake)).await }, if wake.is_some() => None,
        };
        while let Some(next) = joined.take().or_else(|| self.tasks.try_join_next()) {
            let (id, finished, took) = next.map_err(|_| Halt::Error(task_lost()))?;
            self.attempts.remove(&id);
            // The next driver finds a child where it was left.
            if !matches!(finished, Err(Halt::Drained)) {
                self.finished.push((id, finished?, took));
            }
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<Vec<Command>, Halt> {
        let (mut inputs, finished) =
            (std::mem::take(&mut self.inputs), std::mem::take(&mut self.finished));
        for (id, attempt) in &self.attempts {
            inputs.push(Input::Worked(*id, attempt.stopwatch.elapsed()));
        }
        let (writer, moves) = (Writer::Sole(&self.tree.fence), self.moves.take());
        let ended = commit_round(&self.scope, &mut self.state, writer, |round| {
            if let Some(moves) = &moves {
                moves.apply(round);
            }
            for input in &inputs {
                round.session.handle(input.clone());
            }
            for (id, finished, took) in &finished {
                round.finish(*id, finished.clone(), *took);
            }
            true
        });
        match ended.await? {
            RoundEnd::Committed { commands, commit } => {
                for write in &commit.writes {
                    if let Write::End { text, .. } = write {
                        self.text.clone_from(text);
                    }
                }
                Ok(commands)
            }
            RoundEnd::Declined | RoundEnd::Conflict => Err(Halt::FenceMoved),
        }
    }

    async fn forward(&self, start: Start) -> Result<(), Halt> {
        if forward_decisions(&self.scope, &start).await?.is_some()
            && let Some(attempt) = self.attempts.get(&start.id)
        {
            attempt.signals.inbox.notify_one();
        }
        Ok(())
    }

    fn launch(&mut self, start: Start) {
        // A tool may have work that outlives its future, and that watches for a cancel.
        let cancel = self.tree.fence_watch.moved.child_token();
        let signals = Signals { cancel, inbox: Arc::default() };
        let stopwatch = self.tree.store_retry.waits.stopwatch();
        if start.cancelled {
            signals.cancel.cancel();
        }
        self.attempts
            .insert(start.id, Attempt { signals: signals.clone(), stopwatch: stopwatch.clone() });
        let (tree, scope) = (Arc::clone(&self.tree), Arc::clone(&self.scope));
        let alive = self.state.session.kept_alive_by(&start.step);
        self.tasks.spawn(async move {
            let mut child_worked = None;
            let finished = {
                let work = pin!(async {
                    let Step::Subagent(step) = &start.step else {
                        return Ok(step::perform(&scope, &start, alive, &signals.cancel).await);
                    };
                    let (finished, worked) =
                        Box::pin(call_subagent(&tree, &scope, &start, step, &signals)).await?;
                    child_worked = Some(worked);
                    Ok(finished)
                });
                let work = pin!(async {
                    tree.fence_watch.during(work).await?.unwrap_or(Err(Halt::FenceMoved))
                });
                match &tree.interceptor {
                    Some(interceptor) => {
                        interceptor.watch(&scope, &start, tree.fence.value, work).await
                    }
                    None => work.await,
                }
            };
            (start.id, finished, child_worked.unwrap_or_else(|| stopwatch.elapsed()))
        });
    }
}

/// Drives a child under its root's fence. Gives the step's end, and how long the child worked.
async fn call_subagent(
    tree: &Arc<Tree>,
    scope: &Scope,
    start: &Start,
    step: &SubagentStep,
    signals: &Signals,
) -> Result<(Finished, Duration), Halt> {
    let mut was_driven = false;
    loop {
        match advance_child(scope, start, step, &tree.fence, was_driven).await? {
            ChildStep::Finished(finished, worked) => return Ok((*finished, worked)),
            ChildStep::Conflict => return Err(Halt::FenceMoved),
            ChildStep::Drive(child) => {
                let inputs = vec![Input::Interrupted, Input::Retry];
                drive(Arc::clone(tree), child, inputs, signals.clone()).await?;
                was_driven = true;
            }
        }
    }
}
