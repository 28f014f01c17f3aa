//! Watching the steps of one run, and crashing it at one point.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Mutex;

use super::inventory::Inventory;
use super::order::{Order, Turnstile};
use super::point::{CrashPoint, Moment, StepKind, StepName};
use crate::agent::ledger::own;
use crate::engine::embedded::interceptor::{Halt, StepInterceptor, Work};
use crate::execution::step::tool::UNKNOWN;
use crate::execution::step::{Finished, Scope};
use crate::session::{Start, Step};
use crate::store::Write;
use crate::types::message::Message;
use crate::types::{RunId, StoreError, StoreErrorKind};
use crate::util::sync::lock;

/// A step that streams or polls waits any number of times, and each point costs a run.
const MOST_WAITS: u32 = 8;

pub(super) enum Disturbance {
    None,
    Crash(CrashPoint),
    Order(Order, std::time::Duration),
}

#[derive(Debug, Default)]
pub(super) struct CrashInjector {
    target: Option<CrashPoint>,
    pub(super) turnstile: Option<Turnstile>,
    pub(super) log: Mutex<Log>,
    pub(super) inventory: Inventory,
}

#[derive(Debug, Default)]
pub(super) struct Log {
    pub(super) points: Vec<CrashPoint>,
    /// The root whose driver has crashed, with that driver's fence.
    pub(super) crashed: Option<(RunId, i64)>,
    /// The tools whose outcome a model or a workflow was told is unknown.
    pub(super) unknown: BTreeSet<String>,
    /// Whether a workflow had a race, which may rightly end in more than one way.
    pub(super) has_raced: bool,
    steps: Vec<StepName>,
}

impl Log {
    fn note(&mut self, scope: &Scope, step: &Step, writes: &[Write]) {
        for write in writes {
            match write {
                Write::Message(_, Message::Tool(result)) if result.text() == UNKNOWN => {
                    self.unknown.extend(
                        step.call().and_then(|at| scope.call(at).ok()).map(|call| call.name),
                    );
                }
                Write::Message(_, Message::Assistant(reply)) => {
                    self.has_raced |= reply.calls().any(|call| call.name == own::RACE);
                }
                _ => {}
            }
        }
    }
}

impl CrashInjector {
    pub(super) fn new(disturbance: Disturbance) -> Self {
        match disturbance {
            Disturbance::None => Self::default(),
            Disturbance::Crash(point) => Self { target: Some(point), ..Self::default() },
            Disturbance::Order(order, rest) => {
                Self { turnstile: Some(Turnstile::new(order, rest)), ..Self::default() }
            }
        }
    }

    /// No step of a driver that has crashed moves again, as none would in a dead process.
    fn check_alive(&self, root: &RunId, fence: i64) -> Result<(), Halt> {
        if lock(&self.log)
            .crashed
            .as_ref()
            .is_some_and(|(run, crashed)| run == root && fence <= *crashed)
        {
            Err(StoreError::new(StoreErrorKind::Unavailable, "a staged crash").into())
        } else {
            Ok(())
        }
    }

    fn reach(&self, point: CrashPoint, root: &RunId, fence: i64) -> Result<(), Halt> {
        {
            let mut log = lock(&self.log);
            if self.target.as_ref() == Some(&point) {
                log.crashed.get_or_insert((root.clone(), fence));
            }
            log.points.push(point);
        }
        self.check_alive(root, fence)
    }
}

#[async_trait::async_trait]
impl StepInterceptor for CrashInjector {
    async fn watch(
        &self,
        scope: &Scope,
        start: &Start,
        fence: i64,
        mut work: Work<'_>,
    ) -> Result<Finished, Halt> {
        let step = StepName::of(scope, start);
        let repeat = {
            let steps = &mut lock(&self.log).steps;
            steps.push(step.clone());
            steps.iter().filter(|it| **it == step).count() - 1
        };
        let reach = |moment| {
            self.reach(CrashPoint { step: step.clone(), repeat, moment }, &scope.root, fence)
        };
        reach(Moment::Begun)?;
        self.inventory.before(&start.step).await;

        // A subagent's step waits for that run's steps, which have points of their own.
        let mut waits = if matches!(start.step, Step::Subagent(_)) { MOST_WAITS } else { 0 };
        let turnstile = self.turnstile.as_ref().filter(|_| scope.is_workflow);
        turnstile.inspect(|it| it.begin(&scope.key.id));
        let finished = poll_fn(|context| {
            self.check_alive(&scope.root, fence)?;
            let polled = work.as_mut().poll(context);
            if polled.is_pending() && waits < MOST_WAITS {
                waits += 1;
                reach(Moment::Waiting(waits))?;
            }
            polled
        })
        .await?;

        self.inventory.after(scope, &start.step, &finished.result);
        lock(&self.log).note(scope, &start.step, &finished.writes);
        if let Some(turnstile) = turnstile {
            let name = if let StepKind::Named(name) = &step.kind { Some(&**name) } else { None };
            turnstile.end(&scope.key.id, name).await;
        }
        reach(Moment::Worked)?;
        Ok(finished)
    }
}
