//! The engine that lets Temporal hand a run's steps to workers.
//!
//! The session stays in the store, where each activity moves it on in the same commit as its own
//! result. The workflow only learns which steps are due. So a history holds no message, state or
//! snapshot, and its replay does not depend on the session's logic.

mod activity;
mod attempt;
mod client;
mod commands;
mod dispatch;
mod follow;
mod job;
mod options;
mod plain;
mod protocol;
#[cfg(test)]
mod replay;
mod sdk;
mod worker;
mod workflow;

use std::sync::Arc;

use client::Server;
use futures_util::{FutureExt, TryFutureExt};
pub use options::{StepLimits, Temporal};
use worker::Worker;

use super::{Engine, Intent, RunFuture, attached, detach};
use crate::error::Error;
use crate::execution::registry::Registry;
use crate::execution::step::Events;
use crate::execution::trace::RunSpan;
use crate::store::redis::RedisStore;
use crate::store::{NewRun, RunKey, RunRecord, Store};
use crate::types::Exit;

pub(crate) struct Client {
    server: Server,
    pub(crate) store: Arc<RedisStore>,
    worker: Option<Worker>,
    traces_content: bool,
}

impl Client {
    pub(crate) async fn open(
        options: Temporal,
        registry: Arc<Registry>,
    ) -> Result<Arc<Self>, Error> {
        let store = Arc::new(RedisStore::open(options.redis.clone()).await?);
        let server = Server::connect(&options).await?;
        let traces_content = registry.limits.trace_content;
        let worker = match options.works {
            true => Some(Worker::start(&server, options, registry, Arc::clone(&store)).await?),
            false => None,
        };
        Ok(Arc::new(Self { server, store, worker, traces_content }))
    }
}

#[async_trait::async_trait]
impl Engine for Client {
    async fn start(
        self: Arc<Self>,
        mut run: NewRun,
        events: Events,
    ) -> Result<Option<RunFuture>, Error> {
        let span = RunSpan::take(&mut run.record, self.traces_content);
        detach(async move {
            if !self.store.create_run(&run).await? {
                return Ok(None);
            }
            let rest = self.join(run.record, Intent::Resume, events).await?;
            Ok(Some(rest.inspect_ok(move |run| span.followed(&run.session)).boxed()))
        })
        .await
    }

    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        events: Events,
    ) -> Result<RunFuture, Error> {
        let stands_still =
            match run.stop_reason().filter(|_| run.deadline.is_some() && !run.cancel_requested) {
                Some(Exit::Stalled(_)) => intent == Intent::Watch,
                rest => rest.is_some(),
            };
        if run.session.has_ended() || stands_still {
            return Ok(Box::pin(std::future::ready(Ok(run))));
        }
        let events = match events {
            Some(sender) => Some((sender, self.store.end_of_events(&run.key).await?)),
            None => None,
        };
        if intent == Intent::Resume {
            self.server.ensure_workflow(&run).await?;
        }
        let works = self.worker.is_some() && intent == Intent::Resume;
        let rest = async move {
            tokio::select! {
                biased;
                rest = follow::until_rest(Arc::clone(&self), run, events) => rest,
                error = self.failure() => Err(error),
            }
        };
        // The follower keeps this process's worker alive. A mere client has no use for it alone.
        Ok(if works { detach(rest) } else { attached(rest) })
    }

    async fn cancel(self: Arc<Self>, run: &RunKey) -> Result<(), Error> {
        self.store.request_cancel(run).await?;
        match self.store.run(run).await? {
            Some(run) if !run.session.has_ended() => self.server.cancel(&run).await,
            _ => Ok(()),
        }
    }

    async fn is_driven(&self, run: &RunKey) -> Result<bool, Error> {
        self.server.is_open(run).await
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
