//! Runs the SDK's worker, whose future cannot move between threads, on a thread of its own.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::activity::Activities;
use super::client::{TemporalClient, root_cause};
use super::commands::Signals;
use super::executions::Execution;
use super::named::Named;
use super::run::{WorkerParts, WorkerStore, Workflows};
use super::sdk::named;
use super::{Temporal, protocol};
use crate::engine::{task_lost, unavailable};
use crate::error::Error;
use crate::execution::registry::Registries;
use crate::session::Lineage;
use crate::store::RunKey;
use crate::util::random::random;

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
        let own_queue = format!("{}@{}", options.task_queue, random());
        let is_needed = CancellationToken::new();
        let workflows = Arc::new(OnServer {
            client: Arc::clone(client),
            own_queue: own_queue.clone(),
            is_needed: is_needed.clone(),
        });
        let parts = WorkerParts::new(options, registries, store, workflows);
        let activities = Arc::new(Activities::new(parts));
        let mut shared = settings(&activities, activities.parts.options.task_queue.clone());
        let agents = activities.parts.registries.base().agents.values();
        for agent in agents.flat_map(|agent| agent.definition.outline.names()) {
            named(agent, || shared.register_workflow::<Signals>().map(drop))
                .map_err(|why| Error::Setup(why.to_string()))?;
        }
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
                let worker = temporalio_sdk::Worker::new(&runtime, client.clone(), shared);
                Ok((worker.map_err(|why| why.to_string())?, runtime))
            });
            let (worker, runtime) = match made {
                Ok(made) => made,
                Err(why) => {
                    let _ = report.send(Err(why));
                    return;
                }
            };
            let _ = report.send(Ok(()));
            let own = async {
                if stop.run_until_cancelled(is_needed.cancelled()).await.is_none() {
                    return Ok(());
                }
                let settings = settings(&activities, own_queue);
                let worker = temporalio_sdk::Worker::new(&runtime, client, settings);
                run(worker.map_err(|why| why.to_string())?, &stop).await
            };
            let both = futures_util::future::try_join(run(worker, &stop), own);
            if let Some(Err(why)) = orphaned.run_until_cancelled(both).await {
                let why = cause.get_or_init(|| why);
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

/// Until it has finished its steps after `stop`.
async fn run(mut worker: temporalio_sdk::Worker, stop: &CancellationToken) -> Result<(), String> {
    let shut_down = worker.shutdown_handle();
    let stopping = async {
        stop.cancelled().await;
        shut_down();
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = stopping => Ok(()),
        result = worker.run() => result.map_err(|why| root_cause(&why)),
    }?;
    // Without a stop, the other queue's worker must not go on alone.
    stop.is_cancelled().then_some(()).ok_or_else(|| "its thread ended".to_owned())
}

struct OnServer {
    client: Arc<TemporalClient>,
    own_queue: String,
    /// Most workers never need their own queue, so it is served only once this is cancelled.
    is_needed: CancellationToken,
}

impl OnServer {
    /// A subagent's id is random, so its type is enough to know its workflow by.
    async fn of_child(&self, child: &RunKey, agent: &str) -> Result<Option<Execution>, Error> {
        let is_its = |it: &Execution| self.client.is_of_agent(&it.workflow_type, agent);
        match self.client.latest(child).await?.map(|latest| latest.execution) {
            Some(other) if !is_its(&other) && other.is_open => {
                Err(other.is_in_the_way("resume the run when it has closed"))
            }
            execution => Ok(execution.filter(is_its)),
        }
    }
}

#[async_trait::async_trait]
impl Workflows for OnServer {
    async fn wake(&self, child: &RunKey, agent: &str) {
        // Without this, the run reads its inbox when its next step ends.
        if let Ok(Some(execution)) = self.of_child(child, agent).await {
            let _ = self.client.wake(&execution).await;
        }
    }

    async fn seen_by_child(&self, child: &RunKey, agent: &str) -> Result<Option<Lineage>, Error> {
        match self.of_child(child, agent).await? {
            Some(execution) => self.client.seen_by(child, &execution).await,
            None => Ok(None),
        }
    }

    async fn seen_earlier(&self, root: &RunKey, agent: &str) -> Result<Option<Lineage>, Error> {
        let is_its = |it: &Execution| {
            self.client.is_of_agent(&it.workflow_type, agent) && it.queue == self.client.task_queue
        };
        self.client.seen_by_any(root, is_its).await
    }

    fn own_queue(&self) -> String {
        self.is_needed.cancel();
        self.own_queue.clone()
    }
}

/// With every activity, and no workflow.
fn settings(activities: &Arc<Activities>, queue: String) -> WorkerOptions {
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
    let mut settings = WorkerOptions::new(queue)
        .tuner(tuner.build())
        .deployment_options(build)
        .sticky_queue_schedule_to_start_timeout(STICKY_WAIT)
        .max_heartbeat_throttle_interval(Duration::from_secs(1))
        .build();
    // Two agents may share a name, as `Coder` and `coder` do, since all names have one handler.
    let mut names = BTreeSet::from(protocol::ACTIVITIES.map(str::to_owned));
    for outline in
        activities.parts.registries.base().agents.values().map(|it| &it.definition.outline)
    {
        if let Some(provider) = outline.provider() {
            names.extend(outline.names().flat_map(|agent| provider.info.activity_names(agent)));
        }
    }
    for name in names {
        named(&name, || settings.register_activity::<Named>(Arc::clone(activities)));
    }
    settings
}
