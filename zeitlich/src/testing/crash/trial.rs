//! One run of a crash test, in a world of its own.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use super::conversation::{BoxError, Conversation, Decisions, Happening};
use super::injector::{CrashInjector, Disturbance};
use super::inventory::Remains;
use super::order::Turnstile;
use super::point::CrashPoint;
use crate::agent::Agent;
use crate::execution::request::RunRequest;
use crate::runtime::{Outcome, RuntimeBuilder};
use crate::types::PendingItem;
use crate::util::sync::lock;

/// The world of one run or one conversation of a [`crash_test`](super::crash_test).
#[must_use]
pub struct Trial {
    builder: RuntimeBuilder,
    request: RunRequest,
    later: Vec<Happening>,
    effects: Vec<BoxFuture<'static, Vec<String>>>,
    decisions: Decisions,
}

/// What came of a trial.
pub(super) struct Observed {
    pub(super) runs: Vec<Outcome>,
    pub(super) state: Value,
    pub(super) effects: Vec<String>,
    pub(super) remains: Remains,
    pub(super) points: Vec<CrashPoint>,
    pub(super) has_crashed: bool,
    pub(super) has_raced: bool,
    /// The steps that were made to finish before others.
    pub(super) order: Option<Vec<String>>,
    pub(super) unknown: BTreeSet<String>,
}

impl Trial {
    /// A run of `request`, with the model, providers and resources in `builder`.
    ///
    /// They outlive the crash, as services outlive a process. The test adds the agent, and an
    /// embedded engine in memory. It approves every call that waits for that, and moves the clock
    /// past every sleep.
    pub fn new(builder: RuntimeBuilder, request: impl Into<RunRequest>) -> Self {
        let decisions =
            Decisions { denies: Box::new(|_| false), answer: None, signals: Vec::new() };
        Self { builder, request: request.into(), later: Vec::new(), effects: Vec::new(), decisions }
    }

    /// Adds a message, which begins the thread's next run once the one before has ended.
    pub fn then(self, message: impl Into<RunRequest>) -> Self {
        self.followed_by(Happening::Message(Box::new(message.into())))
    }

    /// Adds a redeploy, as soon as the run has ended, has stalled or waits. The agent is `A` from then
    /// on, with what is in `builder`. A run that has stalled is resumed.
    pub fn redeploy<A: Agent>(self, builder: RuntimeBuilder) -> Self {
        self.followed_by(Happening::Redeploy(Box::new(builder.agent::<A>()), A::OUTLINE.name))
    }

    /// Decides the first item that the run waits for. Only a redeploy or a wait that is to come after a
    /// decision needs this, since all are decided before the next message and before the end.
    pub fn decide(self) -> Self {
        self.followed_by(Happening::Decision)
    }

    /// Moves the clock ahead, as soon as the run has ended, has stalled or waits.
    pub fn wait(self, time: Duration) -> Self {
        self.followed_by(Happening::Wait(time))
    }

    fn followed_by(mut self, next: Happening) -> Self {
        self.later.push(next);
        self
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

    /// Sends this signal once a workflow waits for it. A wait that gets none runs to its time-out.
    pub fn signal(mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.decisions.signals.push((name.to_owned(), serde_json::to_value(value)));
        self
    }

    pub(super) async fn run<A: Agent>(
        self,
        disturbance: Disturbance,
    ) -> Result<Observed, BoxError> {
        let injector = Arc::new(CrashInjector::new(disturbance));
        let observed = self.observe::<A>(&injector).await;
        injector.inventory.clear().await;
        observed
    }

    async fn observe<A: Agent>(self, injector: &Arc<CrashInjector>) -> Result<Observed, BoxError> {
        let builder = self.builder.agent::<A>();
        let mut conversation =
            Conversation::begin(builder, A::OUTLINE.name, self.request, self.decisions, injector)
                .await?;
        for next in self.later {
            conversation.go_on(next).await?;
        }
        let (runs, states) = conversation.end().await?;
        let mut effects = Vec::new();
        for list in self.effects {
            effects.extend(list.await);
        }
        let kept = Vec::from_iter(runs.iter().flat_map(|run| run.kept.iter().cloned()));
        let remains = injector.inventory.remains(&kept).await;
        let log = std::mem::take(&mut *lock(&injector.log));
        let state = match states.len() {
            0 | 1 => states.into_values().next().unwrap_or_default(),
            _ => states.into_iter().collect(),
        };
        Ok(Observed {
            runs,
            state,
            effects,
            remains,
            points: log.points,
            has_crashed: log.crashed.is_some(),
            has_raced: log.has_raced,
            order: injector.turnstile.as_ref().and_then(Turnstile::chosen),
            unknown: log.unknown,
        })
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial").finish_non_exhaustive()
    }
}
