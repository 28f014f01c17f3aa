//! Watching the steps of one run, and crashing it at one point.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Mutex;

use super::inventory::Inventory;
use super::point::{CrashPoint, Moment, StepKind, StepName};
use crate::engine::embedded::interceptor::{Halt, StepInterceptor, Work};
use crate::execution::step::tool::UNKNOWN;
use crate::execution::step::{Finished, Scope};
use crate::session::Start;
use crate::store::Write;
use crate::types::message::Message;
use crate::types::{RunId, StoreError, StoreErrorKind};
use crate::util::sync::lock;

/// A step that streams or polls waits any number of times, and each point costs a run.
const MOST_WAITS: u32 = 8;

#[derive(Debug, Default)]
pub(super) struct CrashInjector {
    target: Option<CrashPoint>,
    pub(super) log: Mutex<Log>,
    pub(super) inventory: Inventory,
}

#[derive(Debug, Default)]
pub(super) struct Log {
    pub(super) points: Vec<CrashPoint>,
    /// The root whose driver has crashed, with that driver's fence.
    pub(super) crashed: Option<(RunId, i64)>,
    /// The tools whose outcome the model was told is unknown.
    pub(super) unknown: BTreeSet<String>,
    steps: Vec<StepName>,
}

impl CrashInjector {
    pub(super) fn new(target: Option<CrashPoint>) -> Self {
        Self { target, ..Self::default() }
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
        let mut waits = if matches!(step.kind, StepKind::Subagent(_)) { MOST_WAITS } else { 0 };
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
        let is_unknown = |write: &Write| matches!(write, Write::Message(_, Message::Tool(result)) if result.text() == UNKNOWN);
        if let StepKind::Call(tool, _) = &step.kind
            && finished.writes.iter().any(is_unknown)
        {
            lock(&self.log).unknown.insert(tool.clone());
        }
        reach(Moment::Worked)?;
        Ok(finished)
    }
}
