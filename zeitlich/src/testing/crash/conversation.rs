//! Playing what happens in a trial: its messages, decisions, waits and redeploys.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::injector::CrashInjector;
use crate::error::Error;
use crate::execution::request::RunRequest;
use crate::runtime::{Embedded, Outcome, RunHandle, Runtime, RuntimeBuilder};
use crate::store::sqlite::Sqlite;
use crate::types::{Clock, Exit, FailureKind, PendingItem, PendingKind};
use crate::util::sync::lock;

pub(super) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type OnItem<T> = Box<dyn Fn(&PendingItem) -> T + Send + Sync>;

pub(super) enum Happening {
    Message(Box<RunRequest>),
    /// With the name of the agent that gets the next messages.
    Redeploy(Box<RuntimeBuilder>, &'static str),
    Decision,
    Wait(Duration),
}

pub(super) struct Decisions {
    pub(super) denies: OnItem<bool>,
    pub(super) answer: Option<OnItem<String>>,
    /// Those that are yet to be sent.
    pub(super) signals: Vec<(String, serde_json::Result<Value>)>,
}

/// Between two happenings its last run stands still.
pub(super) struct Conversation {
    deployment: Deployment,
    decisions: Decisions,
    earlier: Vec<Outcome>,
    last: Outcome,
}

struct Deployment {
    runtime: Runtime,
    agent: &'static str,
    database: Embedded,
    store: Arc<Sqlite>,
    clock: Clock,
    injector: Arc<CrashInjector>,
    was_resumed: bool,
}

impl Conversation {
    pub(super) async fn begin(
        builder: RuntimeBuilder,
        agent: &'static str,
        request: RunRequest,
        decisions: Decisions,
        injector: &Arc<CrashInjector>,
    ) -> Result<Self, BoxError> {
        // A deadline is met when the trial has waited for it, and not in a race with its next step.
        let mut database = Embedded::in_memory().keep_deadlines(false);
        database.interceptor = Some(Arc::clone(injector) as _);
        let (store, clock) =
            (database.open_in_memory().await?, builder.parts.limits.clock.clone().movable());
        let runtime =
            database.runtime_on(Arc::clone(&store), builder.clock(&clock).registries()?)?;
        let workflows =
            runtime.registry().agents.values().filter_map(|it| it.definition.code.as_ref());
        let is_taken = |name: &str| {
            workflows
                .clone()
                .any(|it| it.takes_other_signals || it.signals.iter().any(|(it, _)| *it == name))
        };
        if let Some((name, _)) = decisions.signals.iter().find(|(name, _)| !is_taken(name)) {
            return Err(format!("no workflow takes the signal `{name}` of `Trial::signal`").into());
        }
        let injector = Arc::clone(injector);
        let mut deployment =
            Deployment { runtime, agent, database, store, clock, injector, was_resumed: false };
        let last = deployment.start(request).await?;
        Ok(Self { deployment, decisions, earlier: Vec::new(), last })
    }

    pub(super) async fn go_on(&mut self, next: Happening) -> Result<(), BoxError> {
        match next {
            Happening::Message(message) => {
                while self.decide().await? {}
                // Its thread is still taken, and the comparison will show the stall.
                if self.last.exit.has_ended() {
                    let request = message.continue_thread(&self.last.thread_id);
                    let next = self.deployment.start(request).await?;
                    self.earlier.push(std::mem::replace(&mut self.last, next));
                }
            }
            Happening::Decision => drop(self.decide().await?),
            Happening::Redeploy(builder, agent) => {
                let Deployment { database, store, clock, .. } = &self.deployment;
                let registries = builder.clock(clock).registries()?;
                self.deployment.runtime = database.runtime_on(Arc::clone(store), registries)?;
                self.deployment.agent = agent;
                self.resume().await?;
            }
            Happening::Wait(time) => {
                self.deployment.clock.advance(time);
                self.resume().await?;
            }
        }
        Ok(())
    }

    /// The outcome of each run, and the thread's states.
    pub(super) async fn end(mut self) -> Result<(Vec<Outcome>, BTreeMap<String, Value>), BoxError> {
        while self.decide().await? {}
        let states = self.deployment.runtime.thread(&self.last.thread_id).await?.states();
        self.earlier.push(self.last);
        Ok((self.earlier, states))
    }

    async fn resume(&mut self) -> Result<(), Error> {
        if !self.last.exit.has_ended() {
            let handle = self.deployment.runtime.resume(&self.last.run_id).await?;
            self.last = self.deployment.until_still(handle).await?;
        }
        Ok(())
    }

    /// False if the run waits for nothing.
    async fn decide(&mut self) -> Result<bool, BoxError> {
        let (runtime, run) = (&self.deployment.runtime, &self.last.run_id);
        let has_unknown = !lock(&self.deployment.injector.log).unknown.is_empty();
        match &self.last.exit {
            Exit::WaitingForInput | Exit::Sleeping => {}
            // Only a person could say how it goes on. It must still be able to clean up.
            Exit::Stalled(why) if why.kind() == FailureKind::UnknownOutcome && has_unknown => {
                self.last = runtime.cancel(run).await?;
                return Ok(false);
            }
            _ => return Ok(false),
        }
        let is_for_person =
            |it: &&PendingItem| !matches!(it.kind, PendingKind::Signal | PendingKind::Sleep);
        let Some(item) = self.last.pending.iter().find(is_for_person) else {
            return self.signal_or_wait().await.map(|()| true);
        };
        let handle = match (item.kind, &self.decisions.answer) {
            _ if (self.decisions.denies)(item) => runtime.deny(run, &item.id, "").await?,
            (PendingKind::Approval | PendingKind::SignIn | PendingKind::Visit, _) => {
                runtime.approve(run, &item.id).await?
            }
            (PendingKind::Answer | PendingKind::Form, Some(answer)) => {
                let text = answer(item);
                runtime.answer(run, &item.id, &text).await?
            }
            _ => {
                let tool = &item.tool;
                return Err(format!("`{tool}` waits for an answer; add `Trial::answer`").into());
            }
        };
        self.last = self.deployment.until_still(handle).await?;
        Ok(true)
    }

    async fn signal_or_wait(&mut self) -> Result<(), BoxError> {
        let (items, signals) = (&self.last.pending, &mut self.decisions.signals);
        for item in items.iter().filter(|item| item.kind == PendingKind::Signal) {
            if let Some(at) = signals.iter().position(|(name, _)| *name == item.tool) {
                let (name, value) = signals.remove(at);
                let handle = self.deployment.runtime.signal(&item.run_id, &name, &value?).await?;
                self.last = self.deployment.until_still(handle).await?;
                return Ok(());
            }
        }
        let Some(deadline) = items.iter().filter_map(|item| item.deadline).min() else {
            let name = items.first().map_or("", |item| &item.tool);
            return Err(format!("it waits for the signal `{name}`; add `Trial::signal`").into());
        };
        let clock = &self.deployment.clock;
        clock.advance(deadline.duration_since(clock.now()).unwrap_or_default());
        Ok(self.resume().await?)
    }
}

impl Deployment {
    async fn start(&mut self, request: RunRequest) -> Result<Outcome, Error> {
        let handle = self.runtime.start_named(self.agent, request).await?;
        self.until_still(handle).await
    }

    /// Resumes the run if the crash comes on the way.
    async fn until_still(&mut self, handle: RunHandle) -> Result<Outcome, Error> {
        let run = handle.run_id().clone();
        let outcome = handle.outcome().await;
        if self.was_resumed || lock(&self.injector.log).crashed.is_none() {
            return outcome;
        }
        self.was_resumed = true;
        self.runtime.resume(run).await?.outcome().await
    }
}
