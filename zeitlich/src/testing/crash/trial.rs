//! One run of a crash test, in a world of its own.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::injector::CrashInjector;
use super::inventory::Remains;
use super::point::CrashPoint;
use crate::agent::Agent;
use crate::execution::request::RunRequest;
use crate::runtime::{Embedded, Outcome, Runtime, RuntimeBuilder};
use crate::types::{Exit, PendingItem, PendingKind};
use crate::util::sync::lock;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type OnItem<T> = Box<dyn Fn(&PendingItem) -> T + Send + Sync>;

/// The world of one run of a [`crash_test`](super::crash_test).
#[must_use]
pub struct Trial {
    builder: RuntimeBuilder,
    request: RunRequest,
    effects: Vec<BoxFuture<'static, Vec<String>>>,
    decisions: Decisions,
}

struct Decisions {
    denies: OnItem<bool>,
    answer: Option<OnItem<String>>,
}

/// What came of a trial.
pub(super) struct Observed {
    pub(super) exit: Exit,
    pub(super) text: String,
    pub(super) state: Value,
    pub(super) effects: Vec<String>,
    pub(super) remains: Remains,
    pub(super) points: Vec<CrashPoint>,
    pub(super) has_crashed: bool,
    pub(super) unknown: BTreeSet<String>,
}

impl Trial {
    /// A run of `request`, with the model, providers and resources in `builder`.
    ///
    /// They outlive the crash, as services outlive a process. The test adds the agent, and an
    /// embedded engine in memory. It approves every call that waits for that.
    pub fn new(builder: RuntimeBuilder, request: impl Into<RunRequest>) -> Self {
        let decisions = Decisions { denies: Box::new(|_| false), answer: None };
        Self { builder, request: request.into(), effects: Vec::new(), decisions }
    }

    /// Adds something to compare: a future that lists what the run did to the world, such as the
    /// rows of a table or the mails in an outbox. It is awaited once the run has ended.
    ///
    /// Entries are compared by their `Debug` text. How often each occurs counts, and their order
    /// does not, since parallel calls have none.
    pub fn effects(
        mut self,
        list: impl Future<Output: IntoIterator<Item: fmt::Debug>> + Send + 'static,
    ) -> Self {
        let lines = async { list.await.into_iter().map(|it| format!("{it:?}")).collect() };
        self.effects.push(lines.boxed());
        self
    }

    /// Denies the pending items for which `denies` is true.
    pub fn deny(mut self, denies: impl Fn(&PendingItem) -> bool + Send + Sync + 'static) -> Self {
        self.decisions.denies = Box::new(denies);
        self
    }

    /// Answers the run's questions, and the calls that the application runs itself.
    pub fn answer(
        mut self,
        answer: impl Fn(&PendingItem) -> String + Send + Sync + 'static,
    ) -> Self {
        self.decisions.answer = Some(Box::new(answer));
        self
    }

    pub(super) async fn run<A: Agent>(
        self,
        crash_at: Option<CrashPoint>,
    ) -> Result<Observed, BoxError> {
        let injector = Arc::new(CrashInjector::new(crash_at));
        let observed = self.observe::<A>(&injector).await;
        injector.inventory.clear().await;
        observed
    }

    async fn observe<A: Agent>(self, injector: &Arc<CrashInjector>) -> Result<Observed, BoxError> {
        let mut database = Embedded::in_memory();
        database.interceptor = Some(Arc::clone(injector) as _);
        let runtime = self.builder.agent::<A>().embedded(database).await?;
        let outcome = run_to_end::<A>(&runtime, self.request, &self.decisions, injector).await?;

        let mut effects = Vec::new();
        for list in self.effects {
            effects.extend(list.await);
        }
        let state = runtime.thread(&outcome.thread_id).await?.state()?;
        let remains = injector.inventory.remains(&outcome.kept).await;
        let log = std::mem::take(&mut *lock(&injector.log));
        Ok(Observed {
            exit: outcome.exit,
            text: outcome.text,
            state,
            effects,
            remains,
            points: log.points,
            has_crashed: log.crashed.is_some(),
            unknown: log.unknown,
        })
    }
}

/// Resumes the run after its crash and decides what it waits for, until it ends or stalls.
async fn run_to_end<A: Agent>(
    runtime: &Runtime,
    request: RunRequest,
    decisions: &Decisions,
    injector: &CrashInjector,
) -> Result<Outcome, BoxError> {
    let mut handle = runtime.start_named(A::OUTLINE.name, request).await?;
    let run = handle.run_id().clone();
    let mut was_resumed = false;
    loop {
        let outcome = handle.outcome().await;
        if !was_resumed && lock(&injector.log).crashed.is_some() {
            handle = runtime.resume(&run).await?;
            was_resumed = true;
            continue;
        }
        let outcome = outcome?;
        let item = outcome.pending.first().filter(|_| outcome.exit == Exit::WaitingForInput);
        let Some(item) = item else { return Ok(outcome) };
        handle = match (item.kind, &decisions.answer) {
            _ if (decisions.denies)(item) => runtime.deny(&run, &item.id, "").await?,
            (PendingKind::Approval | PendingKind::SignIn | PendingKind::Visit, _) => {
                runtime.approve(&run, &item.id).await?
            }
            (PendingKind::Answer | PendingKind::Form, Some(answer)) => {
                let text = answer(item);
                runtime.answer(&run, &item.id, &text).await?
            }
            (PendingKind::Answer | PendingKind::Form, None) => {
                let tool = &item.tool;
                return Err(format!("`{tool}` waits for an answer; add `Trial::answer`").into());
            }
        };
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial").finish_non_exhaustive()
    }
}
