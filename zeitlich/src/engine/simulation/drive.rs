//! An engine that lets the dice choose which step goes on, and what goes into each commit.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

use super::tree::Tree;
use super::world::tick;
use crate::engine::Round;
use crate::execution::step;
use crate::execution::step::subagent::Unopened;
use crate::execution::step::transcript::Transcript;
use crate::execution::step::{Finished, Scope, Subscribers, subagent};
use crate::session::{Command, Input, Session, Start, Step, StepId, StepResult, SubagentStep};
use crate::store::{RunRecord, Write};
use crate::types::{Exit, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

struct Task<'a> {
    id: StepId,
    cancel: CancellationToken,
    work: LocalBoxFuture<'a, Result<Finished>>,
}

struct Driver<'a> {
    tree: &'a Tree,
    run: usize,
    scope: Arc<Scope>,
    session: Session,
    writes: Vec<Write>,
    tasks: Vec<Task<'a>>,
    /// The receipts of steps that are over, which may come again.
    receipts: Vec<(StepId, StepResult)>,
    /// What the next commit adds to the run's tokens.
    tokens: u64,
}

/// Works on a run until it rests. Dropping this is a crash.
pub(super) fn drive<'a>(
    tree: &'a Tree,
    run: usize,
    first: Option<Input>,
    cancel: CancellationToken,
) -> LocalBoxFuture<'a, Result<Exit>> {
    async move {
        let mut record: RunRecord = tree.shared.world().load(run);
        let transcript = Transcript::load(&tree.shared, &record.thread()).await?;
        let (registry, store) = (Arc::clone(&tree.registry), Arc::new(tree.shared.clone()));
        let scope = Scope::new(registry, store, &mut record, transcript, Subscribers::default());
        let (scope, mut session) = (Arc::new(scope), record.session);
        first.into_iter().chain([Input::Resume]).for_each(|input| session.handle(input));
        let (writes, tasks, receipts, tokens) = Default::default();
        let mut driver = Driver { tree, run, scope, session, writes, tasks, receipts, tokens };
        loop {
            driver.interfere(&cancel);
            let commands = driver.commit().await?;
            if let Some(exit) = driver.session.stop_reason() {
                let is_idle = driver.tasks.is_empty() && commands.is_empty();
                let mut world = tree.shared.world();
                world.check(is_idle, "a run that rests holds no task");
                world.check_rest(run, &exit);
                return Ok(exit);
            }
            commands.into_iter().for_each(|command| driver.carry_out(command));
            driver.work().await?;
        }
    }
    .boxed_local()
}

impl<'a> Driver<'a> {
    fn interfere(&mut self, cancel: &CancellationToken) {
        let mut world = self.tree.shared.world();
        let odds = world.odds.time_out;
        if cancel.is_cancelled() {
            self.session.handle(Input::Cancel);
        } else if self.session.plan().depth > 0 && world.one_in(odds) {
            world.meet("time-out");
            self.session.handle(Input::TimeUp(Duration::ZERO));
        }
        if world.one_in(6)
            && let Some((id, result)) = world.dice.choice(&self.receipts).cloned()
        {
            world.meet("duplicate");
            self.session.handle(Input::Done(id, result));
        }
    }

    /// A letter that arrives while the commit is on its way has the session decide again.
    async fn commit(&mut self) -> Result<Vec<Command>> {
        let shared = &self.tree.shared;
        loop {
            let inbox_len = shared.world().runs[self.run].record.inbox_len;
            self.scope.fetch_inbox(inbox_len).await?;
            let (mut session, mut decided) = (self.session.clone(), Vec::new());
            let scope = &self.scope.draft();
            let commands = Round { session: &mut session, scope, writes: &mut decided }.settle();
            tick().await;
            {
                let mut world = shared.world();
                if world.runs[self.run].record.inbox_len > session.inbox_read() {
                    continue;
                }
                self.scope.apply(&decided);
                self.writes.append(&mut decided);
                world.runs[self.run].tokens += std::mem::take(&mut self.tokens);
                world.commit(self.run, session.clone(), std::mem::take(&mut self.writes));
                world.check_commands(self.run, &commands);
            }
            self.session = session;
            tick().await;
            return Ok(commands);
        }
    }

    fn carry_out(&mut self, command: Command) {
        let start = match command {
            Command::Start(start) => start,
            Command::Cancel(id) => {
                return self
                    .tasks
                    .iter()
                    .filter(|it| it.id == id)
                    .for_each(|it| it.cancel.cancel());
            }
        };
        let (tree, run, scope) = (self.tree, self.run, Arc::clone(&self.scope));
        let (id, cancel) = (start.id, CancellationToken::new());
        if start.cancelled {
            cancel.cancel();
        }
        let is_new = self.tasks.iter().all(|it| it.id != id);
        tree.shared.world().check(is_new, "a step has one attempt at a time");
        let token = cancel.clone();
        let work = async move {
            let is_spent = tree.shared.world().is_over_budget(run);
            let finished = match &start.step {
                Step::Subagent(step) => call_subagent(tree, &scope, &start, step, token).await?,
                _ => step::perform(&scope, &start, Vec::new(), &token).await,
            };
            tree.shared.world().check_receipt(run, &start, &finished.result, is_spent);
            Ok(finished)
        };
        self.tasks.push(Task { id, cancel, work: work.boxed_local() });
    }

    /// Moves random steps on, until there is something to commit or to look up.
    async fn work(&mut self) -> Result<()> {
        let (shared, mut has_news) = (&self.tree.shared, false);
        let is_busy = !self.tasks.is_empty();
        shared.world().check(is_busy, "a run that does not rest has a step under way");
        while !self.tasks.is_empty() {
            let at = shared.world().dice.usize(..self.tasks.len());
            let polled = self.tasks[at].work.poll_unpin(&mut Context::from_waker(Waker::noop()));
            if let Poll::Ready(finished) = polled {
                let id = self.tasks.remove(at).id;
                self.finish(id, finished?);
                has_news = true;
            }
            tick().await;
            if shared.world().one_in(if has_news { 2 } else { 40 }) {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, id: StepId, finished: Finished) {
        let result = finished.result.clone();
        if let StepResult::Replied { usage, .. } | StepResult::Compacted { usage } = result {
            self.tokens += usage.total_tokens();
        }
        let Self { session, scope, writes, .. } = self;
        Round { session, scope, writes }.finish(id, finished, Duration::ZERO);
        if self.session.step(id).is_none() {
            self.receipts.push((id, result));
        }
    }
}

async fn call_subagent(
    tree: &Tree,
    scope: &Scope,
    start: &Start,
    step: &SubagentStep,
    cancel: CancellationToken,
) -> Result<Finished> {
    let (shared, key) = (&tree.shared, subagent::child_key(scope, start.id));
    let known = shared.world().find_run(&key.id);
    let run = match known {
        Some(run) => run,
        None => match subagent::open(scope, shared, key, step, cancel.is_cancelled()).await {
            Ok(new) => shared.slowly(|world| world.create(new)).await,
            Err(Unopened::Finished(finished)) => return Ok(*finished),
            Err(Unopened::Store(error)) => return Err(error),
        },
    };
    let read = || shared.world().runs[run].record.clone();
    let mut child = read();
    shared.world().meet(if child.session.plan().depth > 1 { "grandchild" } else { "child" });
    if !child.session.has_ended() {
        subagent::forward(scope, start, &mut child).await?;
        drive(tree, run, None, cancel).await?;
        child = read();
    }
    let exit = child.session.stop_reason().unwrap();
    Ok(subagent::conclude(scope, start, step, &child, exit).await)
}
