//! Runs the SDK's worker, whose future cannot move between threads, on a thread of its own.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::activity::Activities;
use super::client::{TemporalClient, root_cause};
use super::commands::Signals;
use super::named::Named;
use super::run::{WorkerParts, WorkerStore};
use super::sdk::named;
use super::{Temporal, protocol};
use crate::engine::{task_lost, unavailable};
use crate::error::Error;
use crate::execution::registry::Registries;

/// How long a dead worker can hold up a workflow that it had in its cache.
const STICKY_WAIT: Duration = Duration::from_secs(1);

/// Dropping this has the worker finish its steps and take no more.
pub(super) struct Worker {
    stop: CancellationToken,
    stopped: CancellationToken,
    /// Why it stopped, if that was an error.
    cause: Arc<OnceLock<String>>,
}

impl Worker {
    pub(super) async fn start(
        client: &Arc<TemporalClient>,
        options: Temporal,
        registries: Arc<Registries>,
        store: Arc<dyn WorkerStore>,
    ) -> Result<Self, Error> {
        options.check(registries.base())?;
        let waker = Arc::clone(client);
        let wake_workflow = Box::new(move |run| {
            let client = Arc::clone(&waker);
            async move { client.wake(&run).await }.boxed()
        });
        let parts = WorkerParts { options, registries, store, wake_workflow };
        let settings = settings(Arc::new(Activities::new(parts)))?;
        let cause = Arc::new(OnceLock::new());
        let worker = Self {
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
            cause: Arc::clone(&cause),
        };
        let (client, stop, done) =
            (client.client.clone(), worker.stop.clone(), worker.stopped.clone());
        let (report, started) = oneshot::channel();
        // The thread must not outlive the async runtime, which drops this task when it stops.
        let orphaned = CancellationToken::new();
        let (guard, until) = (orphaned.clone().drop_guard(), done.clone());
        tokio::spawn(async move {
            let _guard = guard;
            until.cancelled().await;
        });

        let work = async move || {
            let _done = done.drop_guard();
            let runtime =
                Runtime::from_current_tokio(Default::default()).map_err(|why| why.to_string());
            let made = runtime.and_then(|runtime| {
                let worker = temporalio_sdk::Worker::new(&runtime, client, settings);
                Ok((worker.map_err(|why| why.to_string())?, runtime))
            });
            let (mut worker, _runtime) = match made {
                Ok(made) => made,
                Err(why) => {
                    let _ = report.send(Err(why));
                    return;
                }
            };
            let _ = report.send(Ok(()));
            let shut_down = worker.shutdown_handle();
            let stopping = async {
                stop.cancelled().await;
                shut_down();
                std::future::pending().await
            };
            let result = tokio::select! {
                biased;
                () = orphaned.cancelled() => Ok(()),
                () = stopping => Ok(()),
                result = worker.run() => result,
            };
            if let Err(why) = result {
                let why = cause.get_or_init(|| root_cause(&why));
                tracing::error!("the Temporal worker has stopped: {why}");
            }
        };
        let handle = tokio::runtime::Handle::current();
        let thread = std::thread::Builder::new().name("zeitlich-temporal".to_owned());
        thread.spawn(move || handle.block_on(work())).map_err(|_| task_lost())?;
        let started = started.await.map_err(|_| task_lost())?;
        started
            .map(|()| worker)
            .map_err(|why| Error::Setup(format!("the Temporal worker cannot start: {why}")))
    }

    /// Waits until the worker has stopped although nobody asked it to.
    pub(super) async fn failure(&self) -> Error {
        self.stopped.cancelled().await;
        if self.stop.is_cancelled() {
            return std::future::pending().await;
        }
        let cause = self.cause.get().map_or("its thread ended", String::as_str);
        unavailable(format_args!(
            "this process's Temporal worker has stopped ({cause}); its runs go on at any other"
        ))
    }

    pub(super) async fn shut_down(&self) {
        self.stop.cancel();
        self.stopped.cancelled().await;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

fn settings(activities: Arc<Activities>) -> Result<WorkerOptions, Error> {
    let slots = FixedSizeSlotSupplier::new;
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots(activities.parts.options.parallel_steps))
        .workflow_task_slot_supplier(slots(100))
        .local_activity_task_slot_supplier(slots(1))
        .nexus_task_slot_supplier(slots(1));
    // The SDK's own build id is a hash of the whole executable, made at every start.
    let build = WorkerDeploymentOptions::from_build_id(
        concat!("zeitlich-", env!("CARGO_PKG_VERSION")).to_owned(),
    );
    let mut settings = WorkerOptions::new(activities.parts.options.task_queue.clone())
        .tuner(tuner.build())
        .deployment_options(build)
        .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
        .max_heartbeat_throttle_interval(Duration::from_secs(1))
        .build();
    // Two agents may share a name, as `Coder` and `coder` do, since all names have one handler.
    let mut names = BTreeSet::from(protocol::ACTIVITIES.map(str::to_owned));
    for (agent, registered) in &activities.parts.registries.base().agents {
        if let Some(provider) = registered.definition.outline.provider() {
            names.extend(provider.info.activity_names(agent));
        }
        named(agent, || settings.register_workflow::<Signals>().map(drop))
            .map_err(|why| Error::Setup(why.to_string()))?;
    }
    for name in names {
        named(&name, || settings.register_activity::<Named>(Arc::clone(&activities)));
    }
    Ok(settings)
}
