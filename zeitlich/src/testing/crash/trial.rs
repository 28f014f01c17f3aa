//! One run of a crash test, in a world of its own.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::inventory::Stock;
use super::point::Point;
use super::saboteur::Saboteur;
use crate::agent::Agent;
use crate::execution::request::RunRequest;
use crate::runtime::{Embedded, Outcome, Runtime, RuntimeBuilder};
use crate::types::{Exit, PendingItem, PendingKind};
use crate::util::sync::lock;

type Trouble = Box<dyn std::error::Error + Send + Sync>;
type OnItem<T> = Box<dyn Fn(&PendingItem) -> T + Send + Sync>;

/// The world of one run of a [`crash_test`](super::crash_test).
#[must_use]
pub struct Trial {
    builder: RuntimeBuilder,
    request: RunRequest,
    effects: Vec<BoxFuture<'static, Vec<String>>>,
    person: Person,
}

struct Person {
    denies: OnItem<bool>,
    answer: Option<OnItem<String>>,
}

/// What came of a trial.
pub(super) struct Observed {
    pub(super) exit: Exit,
    pub(super) text: String,
    pub(super) state: Value,
    pub(super) effects: Vec<String>,
    pub(super) stock: Stock,
    pub(super) points: Vec<Point>,
    pub(super) has_crashed: bool,
    pub(super) unknown: BTreeSet<String>,
}

impl Trial {
    /// A run of `request`, with the model, providers and resources in `builder`.
    ///
    /// They outlive the crash, as services outlive a process. The test adds the agent, and an
    /// embedded engine in memory. It approves every call that waits for that.
    pub fn new(builder: RuntimeBuilder, request: impl Into<RunRequest>) -> Self {
        let person = Person { denies: Box::new(|_| false), answer: None };
        Self { builder, request: request.into(), effects: Vec::new(), person }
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
        self.person.denies = Box::new(denies);
        self
    }

    /// Answers the run's questions, and the calls that the application runs itself.
    pub fn answer(
        mut self,
        answer: impl Fn(&PendingItem) -> String + Send + Sync + 'static,
    ) -> Self {
        self.person.answer = Some(Box::new(answer));
        self
    }

    pub(super) async fn run<A: Agent>(self, crash_at: Option<Point>) -> Result<Observed, Trouble> {
        let saboteur = Arc::new(Saboteur::new(crash_at));
        let observed = self.observe::<A>(&saboteur).await;
        saboteur.inventory.clear().await;
        observed
    }

    async fn observe<A: Agent>(self, saboteur: &Arc<Saboteur>) -> Result<Observed, Trouble> {
        let mut database = Embedded::in_memory();
        database.interceptor = Some(Arc::clone(saboteur) as _);
        let runtime = self.builder.agent::<A>().embedded(database).await?;
        let outcome = see_through::<A>(&runtime, self.request, &self.person, saboteur).await?;

        let mut effects = Vec::new();
        for list in self.effects {
            effects.extend(list.await);
        }
        let state = runtime.thread(&outcome.thread_id).await?.state()?;
        let stock = saboteur.inventory.take_stock(&outcome.kept).await;
        let log = std::mem::take(&mut *lock(&saboteur.log));
        Ok(Observed {
            exit: outcome.exit,
            text: outcome.text,
            state,
            effects,
            stock,
            points: log.points,
            has_crashed: log.crashed.is_some(),
            unknown: log.unknown,
        })
    }
}

/// Resumes the run after its crash and decides what it waits for, until it ends or stalls.
async fn see_through<A: Agent>(
    runtime: &Runtime,
    request: RunRequest,
    person: &Person,
    saboteur: &Saboteur,
) -> Result<Outcome, Trouble> {
    let mut handle = runtime.start_named(A::OUTLINE.name, request).await?;
    let (run, mut was_resumed) = (handle.run_id().clone(), false);
    loop {
        let outcome = handle.outcome().await;
        if !was_resumed && lock(&saboteur.log).crashed.is_some() {
            (handle, was_resumed) = (runtime.resume(&run).await?, true);
            continue;
        }
        let outcome = outcome?;
        let item = outcome.pending.first().filter(|_| outcome.exit == Exit::WaitingForInput);
        let Some(item) = item else { return Ok(outcome) };
        handle = match (item.kind, &person.answer) {
            _ if (person.denies)(item) => runtime.deny(&run, &item.id, "").await?,
            (PendingKind::Approval, _) => runtime.approve(&run, &item.id).await?,
            (PendingKind::Answer, Some(answer)) => {
                let text = answer(item);
                runtime.answer(&run, &item.id, &text).await?
            }
            (PendingKind::Answer, None) => {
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
