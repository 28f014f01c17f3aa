//! The engine of a runtime on the simulated Temporal.

use std::sync::Arc;

use futures_util::FutureExt;

use super::Server;
use crate::engine::simulation::store::Connection;
use crate::engine::{Engine, RunFuture};
use crate::error::Error;
use crate::execution::step::Events;
use crate::store::{Changes, DriverState, Intent, NewRun, RunKey, RunRecord, RunStore};

pub(super) struct Client {
    pub(super) server: Arc<Server>,
    pub(super) store: Arc<Connection>,
}

impl Client {
    fn goes_on(&self, run: &RunRecord, intent: Intent) -> bool {
        run.need(self.store.shared.world().clock()).goes_on(intent)
    }

    async fn until_stop(self: Arc<Self>, key: RunKey) -> Result<RunRecord, Error> {
        let mut watch = Arc::clone(&self.store).watch(&key);
        loop {
            let run = self.store.run(&key).await?.unwrap();
            if !self.goes_on(&run, Intent::Watch) {
                return Ok(run);
            }
            watch.changed().await;
        }
    }
}

#[async_trait::async_trait]
impl Engine for Client {
    async fn start(self: Arc<Self>, run: NewRun, _: Events) -> Result<Option<RunFuture>, Error> {
        if !self.store.create_run(&run).await? {
            return Ok(None);
        }
        self.join(run.record, Intent::Resume, None).await.map(Some)
    }

    async fn join(
        self: Arc<Self>,
        run: RunRecord,
        intent: Intent,
        _: Events,
    ) -> Result<RunFuture, Error> {
        if intent != Intent::Watch && self.goes_on(&run, intent) {
            self.server.ensure_workflow(&run);
        }
        Ok(self.until_stop(run.key).boxed())
    }

    async fn cancel(self: Arc<Self>, key: &RunKey) -> Result<(), Error> {
        self.store.request_cancel(key).await?;
        if let Some(run) = self.store.run(key).await?.filter(|run| !run.session.has_ended()) {
            self.server.ensure_workflow(&run).cancel.cancel();
        }
        Ok(())
    }

    async fn driver_state(&self, _: &RunKey) -> Result<DriverState, Error> {
        unreachable!("nothing in the simulation reads a run's status")
    }

    fn is_exclusive(&self) -> bool {
        false
    }

    async fn shut_down(&self) {}
}
