//! The engine that lets Temporal hand a run's steps to workers.
//!
//! The session stays in the store, where each activity moves it on in the same commit as its own
//! result. The workflow only learns which steps are due, and when to wake the run. So a history
//! holds no message, state or snapshot, and its replay does not depend on the session's logic.

mod action;
pub(super) mod activity;
mod attempt;
mod cache;
mod client;
mod commands;
mod dispatch;
mod follow;
mod named;
mod options;
mod plain;
pub(super) mod protocol;
#[cfg(test)]
mod replay;
pub(super) mod run;
mod sdk;
mod worker;
mod workflow;

use std::sync::Arc;
use std::time::SystemTime;

use client::TemporalClient;
use futures_util::{FutureExt, TryFutureExt};
pub use options::{StepLimits, Temporal};
use run::WorkerStore;
use worker::Worker;

use super::{Engine, RunFuture, attached, detach};
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::execution::step::Events;
use crate::execution::trace::RunSpan;
use crate::store::{Changes, DriverState, Intent, NewRun, RunKey, RunRecord};

/// What this engine needs of a store.
pub(crate) trait TemporalStore: WorkerStore + Changes {}

impl<S: WorkerStore + Changes> TemporalStore for S {}

pub(crate) struct TemporalEngine {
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
        let client = Arc::new(TemporalClient::connect(&options).await?);
        let worker = match options.works {
            true => Some(
                Worker::start(&client, options, Arc::clone(&registries), Arc::clone(&store) as _)
                    .await?,
            ),
            false => None,
        };
        Ok(Arc::new(Self { client, store, registries, worker }))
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
        self.client.driver_state(root).await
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
