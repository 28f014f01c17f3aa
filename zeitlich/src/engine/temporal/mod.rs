//! The engine that lets Temporal hand a run's steps to workers.
//!
//! The session stays in the store, where each activity moves it on in the same commit as its own
//! result. The workflow only learns which steps are due, and when to wake the run. So a history
//! holds no message, state or snapshot, and its replay does not depend on the session's logic.

mod action;
pub(super) mod activity;
mod admission;
mod attempt;
mod cache;
mod client;
mod commands;
mod deletion;
mod dispatch;
mod executions;
mod follow;
mod named;
mod options;
mod plain;
pub(super) mod protocol;
#[cfg(test)]
mod replay;
mod requests;
mod route;
pub(super) mod run;
mod sdk;
mod worker;
mod workflow;

use std::sync::Arc;
use std::time::SystemTime;

use client::TemporalClient;
pub(crate) use client::TemporalStore;
use futures_util::{FutureExt, TryFutureExt};
pub(crate) use options::StoreChoice;
pub use options::{StepLimits, StoreSettings, Temporal};
use worker::Worker;

use super::{Deletion, Engine, RunFuture, attached, detach};
use crate::error::Error;
use crate::execution::registry::{Provider, Registries};
use crate::execution::step::Events;
use crate::execution::trace::RunSpan;
use crate::session::ProviderRef;
use crate::store::{DriverState, Intent, NewRun, RunKey, RunRecord};

pub(crate) struct TemporalEngine {
    options: Temporal,
    client: Arc<TemporalClient>,
    store: Arc<dyn TemporalStore>,
    registries: Arc<Registries>,
    worker: Option<Worker>,
}

impl TemporalEngine {
    pub(crate) async fn open(
        options: Temporal,
        store: Arc<dyn TemporalStore>,
        registries: Arc<Registries>,
    ) -> Result<Arc<Self>, Error> {
        let client = Arc::new(
            TemporalClient::connect(&options, Arc::clone(&store), Arc::clone(&registries)).await?,
        );
        let worker = match options.works {
            true => Some(
                Worker::start(
                    &client,
                    options.clone(),
                    Arc::clone(&registries),
                    Arc::clone(&store) as _,
                )
                .await?,
            ),
            false => None,
        };
        Ok(Arc::new(Self { options, client, store, registries, worker }))
    }

    /// Adds to a new run what only its client knows.
    async fn complete(&self, run: &mut RunRecord) -> Result<(), Error> {
        run.session.add_queue(&self.options.task_queue);
        if self.options.machine.starts_here {
            let registry = self.registries.for_run(run).await?;
            let providers = self.options.providers(&registry, run.session.plan());
            if let Some(home) = self.options.machine.preference(&providers) {
                run.session.prefer_home(home);
            }
        }
        Ok(())
    }

    fn now(&self) -> SystemTime {
        self.registries.base().limits.clock.now()
    }
}

#[async_trait::async_trait]
impl Engine for TemporalEngine {
    async fn start(
        self: Arc<Self>,
        mut run: NewRun,
        events: Events,
    ) -> Result<Option<RunFuture>, Error> {
        // Temporal's queue has every run.
        run.record.is_queued = false;
        self.complete(&mut run.record).await?;
        self.client.check_id_is_free(&run.record).await?;
        let span = RunSpan::take(&mut run.record, self.registries.base().limits.trace_content);
        detach(async move {
            if !self.store.create_run(&run).await? {
                return Ok(None);
            }
            let stopped = self.join(run.record, Intent::Resume, events).await?;
            Ok(Some(stopped.inspect_ok(move |run| span.followed(&run.session)).boxed()))
        })
        .await
    }

    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<RunFuture, Error> {
        if !run.need(self.now()).goes_on(intent) {
            return Ok(Box::pin(std::future::ready(Ok(run))));
        }
        let events = match events {
            Some(sender) => Some((sender, self.store.subscribe(&run.key).await?)),
            None => None,
        };
        if intent != Intent::Watch {
            self.client.ensure_workflow(&run).await?;
        }
        let works = self.worker.is_some() && intent != Intent::Watch;
        let stopped = async move {
            tokio::select! {
                biased;
                stopped = follow::until_stop(Arc::clone(&self), run, events) => stopped,
                error = self.failure() => Err(error),
            }
        };
        // The follower keeps this process's worker alive. A mere client has no use for it alone.
        Ok(if works { detach(stopped) } else { attached(stopped) })
    }

    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error> {
        self.store.request_cancel(run).await?;
        match self.store.run(run).await? {
            Some(run) if !run.session.has_ended() => self.client.cancel(&run).await,
            _ => Ok(()),
        }
    }

    async fn driver_state(&self, root: &RunKey) -> Result<DriverState, Error> {
        match self.store.run(root).await? {
            Some(root) => self.client.driver_state(&root).await,
            None => Ok(DriverState::Gone),
        }
    }

    async fn before_delete(&self, namespace: &Arc<str>, what: Deletion<'_>) -> Result<(), Error> {
        self.client.delete(namespace, what).await
    }

    fn check_reach(&self, provider: &ProviderRef, here: Option<&Provider>) -> Result<(), Error> {
        self.options.machine.check_reach(provider, here)
    }

    fn is_exclusive(&self) -> bool {
        false
    }

    async fn failure(&self) -> Error {
        match &self.worker {
            Some(worker) => worker.failure().await,
            None => std::future::pending().await,
        }
    }

    async fn shut_down(&self) {
        if let Some(worker) = &self.worker {
            worker.shut_down().await;
        }
    }
}
